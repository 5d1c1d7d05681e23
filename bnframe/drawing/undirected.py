"""The graphs on which the junction tree algorithm works: the moral graph, and the tree itself."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from bnframe.core.errors import TooLargeError, counted
from bnframe.core.limits import MAX_PARENTS
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Query
from bnframe.core.variables import Variable
from bnframe.drawing import cards
from bnframe.drawing.graphviz import Diagram, check_fits_picture
from bnframe.hooks.options import Settings
from bnframe.inference.dispatch import Dispatcher

Clusters: TypeAlias = Sequence[tuple[Sequence[int], int | None]]
"""Each cluster's variables, and the place of the next cluster on the way to its root."""

_MARRIAGE = {"dir": "none", "style": "dashed", "color": "#d55e00", "constraint": "false"}
_CAPTION: dict[str, Any] = {"fontname": cards.FONT, "fontsize": 10}


def moral_graph(network: Network, nodes: Mapping[str, Mapping[str, Any]]) -> Diagram:
    """Some variables' nodes, with an edge for each arc and a dashed one for each marriage."""
    arcs = [arc for arc in network.arcs if arc[0] in nodes and arc[1] in nodes]
    edges: dict[tuple[str, str], Mapping[str, Any]] = {arc: {"dir": "none"} for arc in arcs}
    for variable in network.values():
        parents = [parent for parent in variable.parents if parent in nodes]
        for first, second in itertools.combinations(parents, 2):
            if (second, first) not in edges:
                edges.setdefault((first, second), _MARRIAGE)
            check_fits_picture(len(nodes), len(edges))
    caption = "dashed edges marry the parents of a child" if len(edges) > len(arcs) else ""
    return Diagram(network, nodes, edges, label=caption, **_CAPTION)


def junction_tree(
    network: Network, shown: Collection[str], backend: str, settings: Settings
) -> Diagram:
    """The clusters that hold any of the variables `shown`, with a separator on each edge."""
    model = _model_of_graph(network)
    clusters: Clusters = Dispatcher(model, backend, settings).run(
        "clusters", Query(range(len(model)))
    )[0]
    members = [[model.names[each] for each in sorted(variables)] for variables, _ in clusters]

    tree, nodes, edges = [], {}, {}
    for place, (_, parent) in enumerate(clusters):
        tree.append(Variable(str(place), ["cluster"], [] if parent is None else [str(parent)]))
        if any(name in shown for name in members[place]):
            nodes[str(place)] = cards.cluster_node(place + 1, [network[n] for n in members[place]])
    for place, (_, parent) in enumerate(clusters):
        if str(place) in nodes and str(parent) in nodes:
            shared = [network[name] for name in members[place] if name in members[parent or 0]]
            edges[str(parent), str(place)] = cards.separator_edge(shared)

    caption = f"{counted(len(clusters), 'cluster')}, of up to {max(map(len, members))} variables"
    certain = {each.name: np.ones([1] * (len(each.parents) + 1)) for each in tree}
    return Diagram(Network(tree, certain), nodes, edges, label=caption, **_CAPTION)


def _model_of_graph(network: Network) -> Model:
    """A model of tables with the network's graph, whatever its kinds. Its numbers mean nothing.

    A variable with fewer than two states gets two, so that it is in the tree like any other.
    """
    model = compact_model(network)
    sizes = [max(size, 2) for size in model.cardinalities]
    tables = []
    for variable, name in enumerate(model.names):
        shape = [sizes[member] for member in model.family(variable)]
        if np.log2(shape).sum() >= MAX_PARENTS:  # past which not even a view can be made
            raise TooLargeError(
                f"{name} and its {len(shape) - 1} parents are too many for one cluster; "
                '`style="moral"` shows how they are joined'
            )
        tables.append(np.broadcast_to(1 / shape[-1], shape))
    return Model(model.names, model.parents, tables)
