"""What the graph says about an effect, against brute force on small networks."""

import itertools
import math
import re

import networkx as nx
import numpy as np
import pytest

import bnframe as bf
from support import joint, posterior, quietly, random_network

SHAPES = {
    "bow": {"U": [], "X": ["U"], "Y": ["X", "U"]},
    "instrument": {"U": [], "Z": [], "X": ["Z", "U"], "Y": ["X", "U"]},
    "front door": {"U": [], "X": ["U"], "M": ["X"], "Y": ["M", "U"]},
    "napkin": {"U": [], "U2": [], "W": ["U", "U2"], "Z": ["W"], "X": ["Z", "U"], "Y": ["X", "U2"]},
    "M": {"U": [], "U2": [], "Z": ["U", "U2"], "X": ["U"], "Y": ["X", "U2"]},
}


def shaped(name):
    return random_network(SHAPES[name], dict.fromkeys(SHAPES[name], 2))


def hidden_in(network):
    return [name for name in network if name.startswith("U")]


def confounded(seed, size=5, hidden_states=2):
    """Hidden common causes, some with parents, and a question with or without evidence."""
    generator = np.random.default_rng(seed)
    names = [f"V{number}" for number in range(size)]
    parents = {
        name: [other for other in names[:place] if generator.random() < 0.5]
        for place, name in enumerate(names)
    }
    for number in range(generator.integers(1, 4)):
        first, second = sorted(generator.choice(size, 2, replace=False))
        parents[f"U{number}"] = [names[0]] if first and generator.random() < 0.2 else []
        parents[names[first]].append(f"U{number}")
        parents[names[second]].append(f"U{number}")
    sizes = {name: hidden_states if name[0] == "U" else 2 for name in parents}
    shuffled = {str(name): parents[name] for name in generator.permutation(list(parents))}
    cause, outcome = (names[place] for place in sorted(generator.choice(size, 2, replace=False)))
    others = [name for name in names if name not in (cause, outcome)]
    evidence = {name: "s1" for name in others if generator.random() < 0.2}
    return random_network(shuffled, sizes, seed), cause, outcome, evidence


def observed_joint(network):
    names = [name for name in network if name not in hidden_in(network)]
    return names, joint(network, names)


def value_of(formula, network, values):
    """Work out a formula's plain text on the observed distribution, as a reader would."""
    names, distribution = observed_joint(network)

    def chance(labels, values):
        places = [(names.index(label.rstrip("'")), values[label]) for label in labels]
        return sum(p for row, p in distribution.items() if all(row[at] == v for at, v in places))

    def product(tokens, values):
        result, is_below = 1.0, False
        while tokens and (token := tokens.pop(0)) != "]":
            if token == "/":
                is_below = True
                continue
            term = 1.0 if token == "1" else term_of(token, tokens, values)
            result = result / term if is_below else result * term
        return result

    def term_of(token, tokens, values):
        if token.startswith("P("):
            left, _, right = (re.findall(r"[\w']+", part) for part in token[2:].partition("|"))
            return chance(left + right, values) / chance(right, values)
        over = re.findall(r"[\w']+", token[4:])
        start, total = list(tokens), 0.0
        for states in itertools.product(*(network[name.rstrip("'")].states for name in over)):
            tokens[:] = start
            total += product(tokens, values | dict(zip(over, states)))
        return total

    right = formula.split(" = ")[1]
    return product(re.findall(r"sum_\{[^}]*\} \[|P\([^)]*\)|[\[\]/1]", right), values)


@pytest.mark.parametrize("seed", range(150))
def test_a_formula_on_the_observed_distribution_equals_the_true_intervention(seed):
    network, cause, outcome, evidence = confounded(seed)
    found = bf.effect(network, cause, outcome, unobserved=hidden_in(network), evidence=evidence)
    if not found.identifiable:
        assert (found.outcomes, found.observed, found.formula) == (None, None, None)
        return
    assert "U" not in found.formula

    names, distribution = observed_joint(network)
    rows = dict(zip(names, map(list, zip(*distribution))))
    rows["n"] = [1000 * p for p in distribution.values()]
    keywords = {"evidence": evidence, "data": rows, "weights": "n", "bootstrap": 0}
    estimated = quietly(bf.effect, network, cause, outcome, **keywords)
    for state in network[cause].states:
        truth = posterior(network, outcome, evidence=evidence, do={cause: state})
        by_text = value_of(found.formula, network, evidence | {cause: state, outcome: "s0"})
        assert by_text == pytest.approx(truth["s0"], abs=1e-9)
        assert found.outcomes[state] == pytest.approx(truth, abs=1e-9)
        assert estimated.outcomes[state] == pytest.approx(truth, abs=1e-9)
        seen = posterior(network, outcome, evidence=evidence | {cause: state})
        assert found.observed[state] == pytest.approx(seen, abs=1e-9)
        assert estimated.observed[state] == pytest.approx(seen, abs=1e-9)


def can_move_unseen(network, cause, outcome, evidence):
    """Whether some change of the tables moves the effect, and not the observed distribution."""
    names = list(network)
    shapes = [network.table(name).shape for name in names]
    scopes = [[names.index(each) for each in (*network[name].parents, name)] for name in names]
    observed = [place for place, name in enumerate(names) if name[0] != "U"]

    def figures(numbers):
        operands = []
        pieces = np.split(numbers, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
        for piece, shape, scope in zip(pieces, shapes, scopes):
            operands.append((piece.reshape(shape) / piece.reshape(shape).sum(-1)[..., None], scope))
        seen = np.einsum(*itertools.chain(*operands), observed).ravel()
        operands[names.index(cause)] = np.eye(2)[0], [names.index(cause)]
        operands += [(np.eye(2)[1], [names.index(name)]) for name in evidence]
        effect = np.einsum(*itertools.chain(*operands), [names.index(outcome)])
        return np.append(seen, effect[0] / effect.sum())

    numbers = np.concatenate([network.table(name).ravel() for name in names])
    steps = 1e-30j * np.eye(len(numbers))  # whose imaginary parts give exact derivatives
    jacobian = np.array([figures(numbers + step).imag * 1e30 for step in steps])
    best = np.linalg.lstsq(jacobian[:, :-1], jacobian[:, -1], rcond=1e-12)[0]
    return bool(np.abs(jacobian[:, :-1] @ best - jacobian[:, -1]).max() > 1e-10)


def test_an_effect_is_called_not_identifiable_only_if_it_can_move_unseen():
    verdicts = []
    for seed in range(40):
        network, cause, outcome, evidence = confounded(seed, size=4, hidden_states=4)
        found = bf.effect(network, cause, outcome, unobserved=hidden_in(network), evidence=evidence)
        assert found.identifiable != can_move_unseen(network, cause, outcome, evidence), seed
        verdicts.append(found.identifiable)
    assert 8 < sum(verdicts) < 32


@pytest.mark.parametrize("shape", ["bow", "instrument"])
def test_the_bow_and_the_instrument_get_no_number(shape, cli):
    bf.save(shaped(shape), "net.json")
    run = cli("effect", "net.json", "X", "Y", "--unobserved", "U")
    assert (run.status, re.findall(r"\d", run.out)) == (0, [])
    assert "not identifiable" in run.out
    assert "unobserved U" in run.out
    content = cli("effect", "net.json", "X", "Y", "--unobserved", "U", "--json").json
    assert (content["identifiable"], content["adjustment_sets"]) == (False, [])
    assert content["outcomes"] is content["slope"] is None


@pytest.mark.parametrize(
    ("shape", "sets", "formula"),
    [
        ("front door", [], "sum_{M} [P(M | X) sum_{X'} [P(Y | X', M) P(X')]]"),
        ("M", [[]], "P(Y | X)"),
        (
            "napkin",
            [],
            "sum_{Z} [P(Z) sum_{W} [P(Y | W, Z, X) P(X | W, Z) P(W)] / sum_{W} [P(X | W, Z) P(W)]]",
        ),
    ],
)
def test_the_textbooks_formulas(shape, sets, formula):
    found = bf.effect(shaped(shape), "X", "Y", unobserved=hidden_in(SHAPES[shape]))
    assert (found.adjustment_sets, found.formula) == (sets, f"P(Y | do(X)) = {formula}")


@pytest.mark.parametrize("seed", range(100))
def test_adjustment_sets_equal_brute_force(seed):
    network, cause, outcome, evidence = confounded(seed, size=8)
    if seed % 5 == 0:
        cause, outcome = outcome, cause
    hidden = hidden_in(network)[: seed % 3]
    graph = network.to_networkx()
    consequences = nx.descendants(graph, cause)
    graph.remove_edges_from(list(graph.out_edges(cause)))
    usable = sorted(set(network) - consequences - {cause, outcome, *hidden, *evidence})
    valid = []
    for size in range(len(usable) + 1) if consequences.isdisjoint(evidence) else ():
        for chosen in map(set, itertools.combinations(usable, size)):
            is_minimal = not any(smaller < chosen for smaller in valid)
            if is_minimal and nx.is_d_separator(graph, cause, outcome, chosen | set(evidence)):
                valid.append(chosen)

    found = bf.effect(network, cause, outcome, unobserved=hidden, evidence=evidence)
    assert sorted(map(sorted, found.adjustment_sets)) == sorted(map(sorted, valid))


def test_very_many_adjustment_sets_are_cut_short_and_it_says_so():
    parents = {"X": [], "Y": ["X"]}
    for path in range(11):  # Each back-door path can be blocked in two places.
        parents |= {f"A{path}": [], f"B{path}": [f"A{path}"]}
        parents["X"].append(f"A{path}")
        parents["Y"].append(f"B{path}")
    found = bf.effect(random_network(parents, dict.fromkeys(parents, 2)), "X", "Y")
    assert len(found.adjustment_sets) == 1000
    assert "ended at 1,000 sets" in found.sentences[-1]
