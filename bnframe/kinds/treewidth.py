"""Shows quickly that a question about gates is too wide for exact inference.

A planner would find that out too, but only after many seconds among the accumulators.
"""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable

from bnframe.core.errors import TooLargeError
from bnframe.core.limits import format_bytes
from bnframe.core.model import Model
from bnframe.core.queries import Query
from bnframe.kinds.chains import gates_of

_ALWAYS_TRIED_WIDTH = 24

_Graph = dict[int, set[int]]


def check_treewidth(model: Model, query: Query, max_memory: int) -> None:
    """Refuse a question for which every junction tree has a cluster past the memory budget."""
    width = least_cluster_width(model, gates_of(model), query.evidence)
    # Conditioning needs little memory, so a small budget alone must not rule a question out.
    if width > _ALWAYS_TRIED_WIDTH and 8 * 2**width > max_memory:
        raise TooLargeError(
            f"exact inference on these gates needs a cluster of at least {width} variables, and "
            f"the budget is {format_bytes(max_memory)}; give fewer positive findings, ask about "
            "fewer variables, or for posteriors use a sampler"
        )


def least_cluster_width(model: Model, gates: Iterable[int], observed: Collection[int] = ()) -> int:
    """A number of variables that some cluster of any junction tree for these gates must have.

    The graph of gates and their causes is what remains of the chains when each is contracted to a
    point. Contraction never raises the treewidth, so a bound for that graph holds for the chains.
    """
    graph: _Graph = {}
    sizes = model.cardinalities
    for gate in gates:
        for cause in model.parents[gate]:
            if cause not in observed and min(sizes[cause], sizes[gate]) > 1:
                graph.setdefault(gate, set()).add(cause)
                graph.setdefault(cause, set()).add(gate)
    return _minor_min_width(graph) + 1


def _minor_min_width(graph: _Graph) -> int:
    """A lower bound on the treewidth of a graph, which is used up.

    The treewidth is at least the least degree. So the vertex of least degree is merged into its
    neighbour of least degree, again and again, and the largest of those least degrees is a bound.
    """
    heap = sorted((len(neighbours), vertex) for vertex, neighbours in graph.items())
    bound = 0
    while heap:
        degree, vertex = heapq.heappop(heap)
        is_current = vertex in graph and len(graph[vertex]) == degree
        if not is_current or degree == 0:
            continue
        bound = max(bound, degree)
        neighbours = graph.pop(vertex)
        _, host = min((len(graph[other]), other) for other in neighbours)
        graph[host] |= neighbours - {host}
        for other in neighbours:
            graph[other].remove(vertex)
            if other != host:
                graph[other].add(host)
            heapq.heappush(heap, (len(graph[other]), other))
    return bound
