"""Counterfactuals, against every value of the noise."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

import bnframe as bf
from bnframe.plugin import NoisyMax
from support import BURGLARY, EXACT, EXAMPLES, assert_marginals, posterior, told

YES_NO = ["yes", "no"]


def functional(seed):
    """A network of gates and deterministic tables, its noise, and how noise makes a world."""
    generator = np.random.default_rng(seed)
    network, noise, functions = bf.Network(), {}, {}
    for number in range(5):
        name, size = f"V{number}", 3 if number == 4 else 2
        parents = [str(each) for each in generator.permutation(list(network))[:2]]
        if number < 1 + seed % 2:
            parents, table = [], generator.dirichlet([2] * size)
            noise[name, None] = table
            functions[name] = lambda world, drawn, name=name: drawn[name, None]
        elif generator.random() < 0.35:
            values = generator.integers(size, size=[2] * len(parents))
            table = np.eye(size)[values]
            functions[name] = lambda world, _, p=parents, v=values: v[tuple(world[e] for e in p)]
        else:  # State 0 is the strongest, and a cause acts only in its own state 0.
            rows = []
            for cause in [*parents, None]:
                noise[name, cause] = generator.dirichlet([1] * (size - 1) + [2])
                rows += [noise[name, cause], np.eye(size)[-1]]
            table = NoisyMax(np.array(rows[:-1]), (2,) * len(parents), tuple(range(size)))
            functions[name] = lambda world, drawn, name=name, p=parents: min(
                drawn[name, cause] for cause in [*p, None] if cause is None or world[cause] == 0
            )
        network = network.add(name, [str(state) for state in range(size)], table, parents=parents)

    def world_of(drawn, do):
        world = {}
        for name, function in functions.items():
            world[name] = int(do[name]) if name in do else int(function(world, drawn))
        return world

    return network, noise, world_of


@pytest.mark.parametrize("seed", range(60))
def test_counterfactuals_equal_enumeration_of_the_noise(seed):
    network, noise, world_of = functional(seed)
    generator = np.random.default_rng(seed)
    [happened] = bf.sample(network, 1, seed=seed).to_pylist()
    evidence = {name: state for name, state in happened.items() if generator.random() < 0.5}
    do = {f"V{n}": str(generator.integers(2)) for n in generator.choice(4, 1 + seed % 3 // 2)}

    sums = Counter()
    for values in itertools.product(*(range(len(each)) for each in noise.values())):
        drawn = dict(zip(noise, values))
        actual = world_of(drawn, {})
        if all(actual[name] == int(state) for name, state in evidence.items()):
            weight = math.prod(noise[key][value] for key, value in drawn.items())
            sums["all"] += weight
            for pair in world_of(drawn, do).items():
                sums[pair] += weight

    backend = [each for each in EXACT if each != "polytree"][seed % 4]
    answer = bf.query(network, evidence=evidence, do=do, counterfactual=True, backend=backend)
    expected = {n: {s: sums[n, int(s)] / sums["all"] for s in network[n].states} for n in network}
    assert_marginals(answer, expected)
    assert answer.log_evidence == pytest.approx(math.log(sums["all"]), abs=1e-9)


def test_gaussians_keep_their_noise(cli):
    """Sales were 10 above their mean at a price of 15, and so would have been at any other."""
    findings = ["-e", "Price=15", "-e", "Sales=90", "--do", "Price=12", "--counterfactual"]
    content = cli("query", EXAMPLES / "crop.net", "Sales", *findings, "--json").json
    assert content["moments"]["Sales"] == pytest.approx({"mean": 200 - 8 * 12 + 10, "sd": 0})

    # With M unseen, Y's excess of 5 is shared out as the variances are: 4 to 2M, and 1 to Y.
    network = bf.Network().add("X", (), bf.gaussian(0, sd=1))
    network = network.add("M", (), bf.gaussian(0, {"X": 1}, sd=1), parents=["X"])
    network = network.add("Y", (), bf.equation("Normal(2 * M, 1)"), parents=["M"])
    answer = bf.query(network, evidence={"X": 0, "Y": 5}, do={"X": 1}, counterfactual=True)
    assert answer.moments["M"] == pytest.approx({"mean": 1 + 2, "sd": math.sqrt(1 / 5)})
    assert answer.moments["Y"] == pytest.approx({"mean": 7, "sd": 0}, abs=1e-7)


def test_noise_is_counted_in_standard_deviations_where_a_state_changes_them():
    sizes = {"yes": bf.gaussian(10, sd=3), "no": bf.gaussian(0, sd=1)}
    network = bf.Network().add("A", YES_NO, [0.5, 0.5]).add("Y", (), sizes, parents=["A"])
    answer = bf.query(network, evidence={"A": "no", "Y": 2}, do={"A": "yes"}, counterfactual=True)
    assert answer["Y"].mean == pytest.approx(16)


def test_an_equation_with_no_noise_of_its_own():
    network = bf.Network().add("U", (), bf.gaussian(0, sd=1)).add("X", (), bf.gaussian(0, sd=1))
    network = network.add("High", YES_NO, bf.equation("X + U > 0"), parents=["X", "U"])
    findings = {"evidence": {"X": 0, "High": "yes"}, "do": {"X": -1}}
    answer, _ = told(bf.query, network, "High", counterfactual=True, **findings)
    assert answer["High"]["yes"] == pytest.approx(math.erfc(1 / math.sqrt(2)), abs=0.01)

    noisy = network.add("Y", (), bf.equation("Normal(X^2, 1)"), parents=["X"])
    with pytest.raises(bf.DeclinedError, match="equation of Y draws its own noise"):
        bf.query(noisy, "Y", evidence={"Y": 1}, do={"X": 2}, counterfactual=True)


def test_a_sampler_answers_with_gaussians_too():
    network = bf.Network().add("X", (), bf.gaussian(0, sd=1))
    network = network.add("Y", (), bf.gaussian(0, {"X": 1}, sd=1), parents=["X"])
    network = network.add("High", YES_NO, bf.equation("Y > 2.5"), parents=["Y"])
    findings = {"evidence": {"X": 1, "Y": 3}, "do": {"X": 0}, "counterfactual": True}
    answer, _ = told(bf.query, network, **findings)
    assert (answer["Y"].mean, answer["High"]["yes"]) == (pytest.approx(2), 0)


@pytest.mark.parametrize(
    ("equation", "warns"),
    [
        ('If(T == "yes", 1, -1) * Normal(0, 1)', True),
        ('Normal(0, 1) + If(T == "yes", 1, 0) * Normal(0, 1)', True),
        ('If(T == "yes", 1, 0) + Normal(0, 1)', False),
    ],
)
def test_an_equation_whose_draws_depend_on_the_action_gets_a_warning(equation, warns):
    network = (
        bf.Network().add("T", YES_NO, [0.5, 0.5]).add("Y", (), bf.equation(equation), parents=["T"])
    )
    findings = {"evidence": {"T": "yes", "Y": 2}, "do": {"T": "no"}, "counterfactual": True}
    assert ("whatever its equation does" in told(bf.query, network, **findings)[1]) == warns


def test_a_plain_table_is_refused_by_name_only_where_its_noise_matters(burglary, cli):
    findings = ["-e", "JohnCalls=yes", "--do", "Burglary=no", "--counterfactual"]
    run = cli("query", BURGLARY, "MaryCalls", *findings)
    assert (run.status, "the plain table of Alarm does not settle" in run.err) == (1, True)

    def ask(target, evidence, do):
        return bf.query(burglary, target, evidence=evidence, do=do, counterfactual=True)[target]

    quake, call, quiet = {"Earthquake": "yes"}, {"JohnCalls": "yes"}, {"Alarm": "no"}
    assert ask("Alarm", quake, {"Burglary": "no"}) == pytest.approx({"yes": 0.29, "no": 0.71})
    assert ask("MaryCalls", call, quiet) == pytest.approx({"yes": 0.01, "no": 0.99})
    assert ask("Burglary", call, quiet) == pytest.approx(
        posterior(burglary, "Burglary", evidence=call)
    )
    assert ask("JohnCalls", call | quiet, quiet) == {"yes": 1, "no": 0}


def test_a_cause_with_several_active_states_gets_a_warning():
    gate = NoisyMax(np.array([[0.9, 0.1], [0.4, 0.6], [0, 1], [0, 1]]), (3,), (0, 1))
    network = bf.Network().add("Dose", ["high", "low", "none"], [0.2, 0.3, 0.5])
    network = network.add("Cured", YES_NO, gate, parents=["Dose"])
    findings = {"evidence": {"Dose": "low", "Cured": "yes"}, "do": {"Dose": "high"}}
    answer, said = told(bf.query, network, counterfactual=True, **findings)
    assert (answer["Cured"]["yes"], "taken to be independent" in said) == (pytest.approx(0.9), True)


def test_over_time_and_jointly():
    network = bf.Network().add("X[0]", (), bf.gaussian(0, sd=1))
    network = network.add("X[1]", (), bf.gaussian(0, {"X[0]": 0.5}, sd=1), parents=["X[0]"])
    findings = {"evidence": {"X[1]": 1, "X[4]": 3}, "do": {"X[1]": 9}}
    answer = bf.query(network.as_dynamic(), "X", counterfactual=True, **findings)
    assert (len(answer), answer["X[4]"].mean) == (5, pytest.approx(3 + 8 * 0.5**3))

    gated, _, _ = functional(1)
    findings = {"evidence": {"V0": "0"}, "do": {"V0": "1"}, "counterfactual": True}
    together = bf.query(gated, "V0", "V4", joint=True, **findings).joint
    alone = bf.query(gated, "V4", do={"V0": "1"})["V4"]
    assert {state: together["1", state] for state in alone} == pytest.approx(alone)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([BURGLARY, "-e", "Alarm=yes"], "needs --do"),
        ([BURGLARY, "--do", "Alarm=yes", "--interval"], "cannot go with --counterfactual"),
        ([BURGLARY, "--scenarios", "any.csv"], "cannot go with --scenarios"),
        ([EXAMPLES / "oil.xdsl", "--do", "Test=yes"], "decide --out FILE"),
    ],
)
def test_bad_counterfactuals_are_refused(cli, arguments, complaint):
    run = cli("query", *arguments, "--counterfactual")
    assert (run.status > 0, complaint in run.err) == (True, True), run.err
