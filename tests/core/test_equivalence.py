import itertools

import networkx as nx
from hypothesis import given

import bnframe as bf
from bnframe.plugin import Pattern
from support import networks, random_network


def colliders(arcs):
    linked = {frozenset(arc) for arc in arcs}
    return {
        (a, b, c)
        for (a, c), (b, d) in itertools.permutations(arcs, 2)
        if c == d and {a, b} not in linked
    }


@given(networks(most=6))
def test_an_arc_is_directed_only_if_every_equivalent_graph_has_it(network):
    arcs = [(parent, child) for child, own in enumerate(network.model.parents) for parent in own]
    turned = (set(choice) for choice in itertools.product(*((arc, arc[::-1]) for arc in arcs)))
    same = [
        g
        for g in turned
        if colliders(g) == colliders(arcs) and nx.is_directed_acyclic_graph(nx.DiGraph(list(g)))
    ]
    pattern = Pattern.of(network.model.parents)
    assert {(p, c) for c, own in enumerate(pattern.parents) for p in own} == set.intersection(*same)


def test_diff_ignores_every_order(burglary):
    variables = [
        bf.Variable(v.name, v.states[::-1], v.parents[::-1])
        for v in reversed(list(burglary.values()))
    ]
    tables = {
        name: burglary.table(name)[(slice(None, None, -1),) * burglary.table(name).ndim]
        for name in burglary
    }
    tables["Alarm"] = tables["Alarm"].swapaxes(0, 1)
    assert not bf.diff(burglary, bf.Network(variables, tables))
    tables["Alarm"] = tables["Alarm"].swapaxes(0, 1)
    [found] = bf.diff(burglary, bf.Network(variables, tables)).differences
    assert (found.kind, found.variable, round(found.size, 9)) == ("table", "Alarm", 0.65)


def test_the_hamming_distance_is_between_equivalence_classes():
    chain, fork, collider = (
        random_network(parents, dict.fromkeys("ABC", 2))
        for parents in (
            {"A": [], "B": ["A"], "C": ["B"]},
            {"A": ["B"], "B": [], "C": ["B"]},
            {"A": [], "B": ["A", "C"], "C": []},
        )
    )
    assert bf.diff(chain, fork).structural_hamming_distance == 0
    assert bf.diff(chain, fork).differences[0].description == "A -> B is reversed in the second"
    assert bf.diff(chain, collider).structural_hamming_distance == 2
