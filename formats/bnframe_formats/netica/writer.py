"""Writes Netica's DNET-1 text format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from bnframe import Variable
from bnframe.plugin import Export
from bnframe_formats.netica import levels
from bnframe_formats.netica.syntax import EXTENSIONS
from bnframe_formats.shared import decisions, numbers
from bnframe_formats.shared.adapting import AdaptedNetwork, Capabilities, adapt
from bnframe_formats.shared.blocks import quoted
from bnframe_formats.shared.naming import IDENTIFIER, LINES, NameRules

_ID = NameRules(IDENTIFIER, max_length=30)
_CAPABILITIES = Capabilities(
    names=_ID,
    states=_ID,
    fields=("label", "description", "position", "edges", "properties"),
    text_pattern=LINES,
    property_keys=_ID,
    network_name=_ID,
    parents_first=True,
    position_step=1,
    assumes_memory=True,
    can_bar=True,
)


class Writer:
    """Netica DNE."""

    extensions = EXTENSIONS
    kinds = frozenset({"dense"}) | decisions.KINDS

    def write(self, export: Export) -> str:
        network = adapt(export, _CAPABILITIES)
        lines = ["// ~->[DNET-1]->~", "", f"bnet {network.name or 'unknown'} {{"]
        lines += [*_annotation_lines(network), "visual V1 {", "\t};"]
        for variable in network.variables.values():
            body = "\n\t".join(_node_lines(variable, network))
            lines += ["", f"node {variable.name} {{\n\t{body}\n\t}};"]
        return "\n".join(lines) + "\n};\n"


def _node_lines(variable: Variable, network: AdaptedNetwork) -> Iterator[str]:
    name = variable.name
    is_nature = name in network.tables
    yield f"kind = {'NATURE' if is_nature else 'DECISION' if variable.states else 'UTILITY'};"
    yield f"discrete = {'FALSE' if variable.edges or not variable.states else 'TRUE'};"
    if not is_nature:
        yield "chance = DETERMIN;"
    if variable.states:
        yield f"states = {_list_text(variable.states)};"
    if variable.edges:
        texts = map(numbers.number_text, levels.from_edges(variable.edges))
        yield f"levels = {_list_text(texts).replace('inf', 'INFINITY')};"
    yield f"parents = {_list_text(variable.parents)};"
    if is_nature:
        yield (
            "probs =\n\t\t" + ",\n\t\t".join(numbers.nested_rows(network.tables[name], ", ")) + ";"
        )
    elif name in network.utilities:
        rows = numbers.nested_rows(np.atleast_1d(network.utilities[name]), ", ")
        yield "functable =\n\t\t" + ",\n\t\t".join(rows).replace("-inf", "@imposs") + ";"
    if variable.label:
        yield f"title = {quoted(variable.label)};"
    yield from _annotation_lines(variable)
    if variable.position:
        x, y = variable.position
        yield f"visual V1 {{center = ({int(x)}, {int(y)});}};"


def _annotation_lines(owner: AdaptedNetwork | Variable) -> Iterator[str]:
    if owner.description:
        yield f"comment = {quoted(owner.description)};"
    if owner.properties:
        yield "user U1 {"
        for key, value in owner.properties.items():
            yield f"\t{key} = {quoted(value)};"
        yield "\t};"


def _list_text(items: Iterable[str]) -> str:
    return f"({', '.join(items)})"
