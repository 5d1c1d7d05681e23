"""Every number in a trace is compared with enumeration, or with a textbook's."""

import itertools
import math
import pickle

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import bnframe as bf
from gate_networks import gated_situations, two_layers
from hybrid_networks import random_findings, random_hybrid
from support import BURGLARY, EXAMPLES, grid, joint, posterior, quietly, situations

SPRINKLER = EXAMPLES / "sprinkler.bif"
CALLS = {"JohnCalls": "yes", "MaryCalls": "yes"}
WET = {"WetGrass": "yes"}


def rows_of(answer, title):
    [stage] = [stage for stage in answer.trace if stage.title == title]
    return [dict(zip(stage.columns, row)) for row in stage.rows]


def traced(network, *targets, **keywords):
    return quietly(bf.query, network, *targets, trace=True, **keywords)


def test_pearls_messages_on_the_burglary(burglary):
    answer = traced(burglary, evidence=CALLS, backend="polytree")
    sent = {
        (r["message"], r["from"], r["to"]): r["values"] for r in rows_of(answer, "The messages")
    }
    if_burglary = 0.002 * (0.95 * 0.63 + 0.05 * 0.0005) + 0.998 * (0.94 * 0.63 + 0.06 * 0.0005)
    assert sent["λ", "JohnCalls", "Alarm"] == pytest.approx({"yes": 0.9, "no": 0.05})
    assert sent["λ", "MaryCalls", "Alarm"] == pytest.approx({"yes": 0.7, "no": 0.01})
    assert sent["π", "Earthquake", "Alarm"] == pytest.approx({"yes": 0.002, "no": 0.998})
    assert sent["π", "Burglary", "Alarm"] == pytest.approx({"yes": 0.001, "no": 0.999})
    assert sent["λ", "Alarm", "Burglary"]["yes"] == pytest.approx(if_burglary)
    [alarm] = [r for r in rows_of(answer, "The beliefs") if r["variable"] == "Alarm"][:1]
    assert (alarm["π(x)"], alarm["λ(x)"]) == pytest.approx((0.002516442, 0.63))


@given(situations(kinds=("evidence", "likelihood")))
def test_a_belief_is_the_product_of_its_supports(situation):
    network, findings = situation
    try:
        answer = traced(network, backend="polytree", **findings)
    except (bf.DeclinedError, bf.ImpossibleEvidenceError):
        assume(False)
    for name, rows in itertools.groupby(rows_of(answer, "The beliefs"), lambda r: r["variable"]):
        products = {row["state"]: row["π(x)"] * row["λ(x)"] for row in rows}
        scaled = {state: product / sum(products.values()) for state, product in products.items()}
        assert scaled == pytest.approx(posterior(network, name, **findings))


def test_the_clusters_of_the_sprinkler():
    answer = traced(bf.load(SPRINKLER), "Rain", evidence=WET, backend="clustering")
    married = [r["between"] for r in rows_of(answer, "The moral graph") if r["because"] != "an arc"]
    assert married == [["Sprinkler", "Rain"]]
    clusters = rows_of(answer, "The clusters and their tree")
    assert [(r["variables"], r["separator"]) for r in clusters] == [
        (["Cloudy", "Sprinkler", "Rain"], ["Sprinkler", "Rain"]),
        (["Sprinkler", "Rain", "WetGrass"], []),
    ]
    collected = [r["value"] for r in rows_of(answer, "The messages") if r["pass"] == "collect"]
    assert collected == pytest.approx([0.09, 0.21, 0.41, 0.29])


@given(situations(kinds=("evidence", "likelihood")))
def test_the_clusters_are_maximal_cliques_with_their_true_posteriors(situation):
    network, findings = situation
    total = sum(joint(network, [], **findings).values())
    assume(total)
    answer = traced(network, backend="clustering", **findings)
    clusters = [set(row["variables"]) for row in rows_of(answer, "The clusters and their tree")]
    assert not any(first <= second for first, second in itertools.permutations(clusters, 2))

    edges = {frozenset(row["between"]) for row in rows_of(answer, "The moral graph")}
    for row in rows_of(answer, "The elimination order"):
        edges.update(frozenset(edge.split(" - ")) for edge in row["fill-in"])
    within = {frozenset(pair) for each in clusters for pair in itertools.combinations(each, 2)}
    assert edges == within

    sent_back = [r for r in rows_of(answer, "The messages") if r["pass"] == "distribute"]
    cells = [(row["separator"], row["value"]) for row in sent_back]
    cells += [(row["states"], row["posterior"]) for row in rows_of(answer, "The potentials")]
    for states, shown in cells[:: len(cells) // 8 + 1]:
        weight = joint(network, list(states), **findings).get(tuple(states.values()), 0)
        assert shown == pytest.approx(weight / total)


@pytest.mark.parametrize("max_memory", ["4GiB", 3000])
def test_each_instantiation_has_its_true_weight_and_posterior(max_memory):
    network, evidence = grid(3), {"G2_2": "s0"}
    answer = traced(network, "G0_2", evidence=evidence, backend="cutset", max_memory=max_memory)
    rows = rows_of(answer, "The instantiations")
    assert len(rows) == answer.diagnostics["instantiations"] > 2
    assert sum(row["share"] for row in rows) == pytest.approx(1)
    for row in rows:
        known = evidence | row["instantiation"]
        assert row["weight"] == pytest.approx(joint(network, [], evidence=known)[()])
        assert row["G0_2"] == pytest.approx(posterior(network, "G0_2", evidence=known))


def test_the_first_samples_have_their_weights_and_make_the_first_estimate():
    network = bf.load(SPRINKLER)
    keywords = {"evidence": WET, "backend": "sampling", "options": {"samples": 25_000}}
    answer = traced(network, "Rain", **keywords)
    samples = rows_of(answer, "The first samples")
    wet = network.table("WetGrass").to_pandas()["yes"]
    assert [row["weight"] for row in samples] == pytest.approx(
        [wet[row["Sprinkler"], row["Rain"]] for row in samples]
    )
    estimates = rows_of(answer, "The estimate as it settles")
    assert [row["samples"] for row in estimates] == [10, 100, 1000, 10_000, 25_000]
    rainy = sum(row["weight"] for row in samples if row["Rain"] == "yes")
    assert estimates[0]["Rain"]["yes"] == pytest.approx(rainy / sum(r["weight"] for r in samples))
    assert estimates[-1]["Rain"] == pytest.approx(answer["Rain"])
    assert answer["Rain"] == bf.query(network, "Rain", **keywords)["Rain"]


BACKENDS = ["auto", "polytree", "clustering", "cutset", "sampling", "importance", "loopy"]


def assert_trace_changes_nothing(network, backend, findings):
    keywords = findings | {"backend": backend}
    if backend in ("sampling", "importance"):
        keywords["options"] = {"samples": 300}
    try:
        expected = quietly(bf.query, network, **keywords)
    except (bf.DeclinedError, bf.QueryError):
        return
    answer = traced(network, **keywords)
    for name, figures in (expected.marginals | expected.moments).items():
        assert (answer.marginals | answer.moments)[name] == pytest.approx(figures, abs=1e-9)
    assert answer.log_evidence == pytest.approx(expected.log_evidence, abs=1e-9)
    assert answer.trace
    assert "\ufdd0" not in "".join(map(str, answer.trace))


@given(situations() | gated_situations(), st.sampled_from(BACKENDS))
def test_a_trace_changes_no_answer(situation, backend):
    assert_trace_changes_nothing(situation[0], backend, situation[1])


@pytest.mark.parametrize("backend", ["auto", "clustering", "cutset", "sampling"])
@pytest.mark.parametrize("seed", range(4))
def test_nor_does_it_with_numbers(backend, seed):
    network = random_hybrid(seed, discrete=seed)
    assert_trace_changes_nothing(network, backend, {"evidence": random_findings(network, seed)})


@pytest.mark.parametrize("backend", ["clustering", "importance"])
def test_nor_with_wide_gates(backend):
    network = two_layers(30, [25, 25, 4])
    evidence = {name: network[name].states[0] for name in list(network)[-3:]}
    assert_trace_changes_nothing(network, backend, {"evidence": evidence})


def test_the_mixture_of_a_number():
    answer = traced(bf.load(EXAMPLES / "crop.net"), "Harvest", evidence={"Price": 14})
    components = rows_of(answer, "The mixtures")
    mean = sum(row["weight"] * row["mean"] for row in components)
    assert (len(components), mean) == (4, pytest.approx(answer["Harvest"].mean))
    # With good rain and no subsidy, the price is normal, with mean 14 and variance 2.
    densities = {
        tuple(r["given"].values()): r for r in rows_of(answer, "The densities of the numbers")
    }
    assert densities["good", "no"]["log density"] == pytest.approx(-math.log(4 * math.pi) / 2)


@pytest.mark.parametrize("backend", ["polytree", "clustering", "cutset", "sampling"])
def test_findings_below_the_smallest_float_show_no_false_zero(backend):
    network = bf.Network().add("Cause", ["a", "b"], [0.5, 0.5])
    for number in range(4):
        rows = [[1e-100, 1], [3e-100, 1]]
        network = network.add(f"Sign{number}", ["yes", "no"], rows, parents=["Cause"])
    answer = traced(
        network, "Cause", evidence=dict.fromkeys(list(network)[1:], "yes"), backend=backend
    )
    last = answer.trace[-2 if backend == "sampling" else -1]
    assert last.rows
    assert all(cell != 0 for row in last.rows for cell in row)


def test_a_long_stage_is_cut_short_and_says_so():
    answer = traced(grid(8), "G7_7", backend="clustering")
    stage = answer.trace[-1]
    assert (len(stage.rows), stage.complete) == (1000, False)
    assert str(stage).endswith("and over 940 more")


def test_an_engine_shows_all_the_work_whatever_it_has_prepared(burglary):
    answer = bf.prepare(burglary).query("Burglary", evidence=CALLS, trace=True)
    assert answer.trace == bf.query(burglary, "Burglary", evidence=CALLS, trace=True).trace
    assert pickle.loads(pickle.dumps(answer)).trace == answer.trace
    assert "<h4>The messages</h4>" in answer._repr_html_()
    assert bf.query(burglary).trace is None


def test_the_command(cli):
    arguments = "query", BURGLARY, "Burglary", "-e", "JohnCalls=yes", "--trace"
    assert "λ        JohnCalls   Alarm     Alarm       yes=0.9, no=0.05" in cli(*arguments).out
    assert cli(*arguments, "--json").json["trace"][1]["rows"][0][:3] == ["λ", "JohnCalls", "Alarm"]
    assert "uniform table" in cli(*arguments, "--do", "Earthquake=yes").out.replace("\n", " ")
    assert cli(*arguments, "--joint").err == "error: --trace cannot go with --joint\n"
    assert cli(*arguments, "-b", "circuit").err == (
        "error: circuit cannot show its workings; polytree, clustering, cutset can\n"
    )


def test_a_trace_says_when_exact_inference_was_given_up():
    answer = traced(grid(12), "G11_11", max_memory=20_000, options={"max_instantiations": 1})
    assert (answer.backend, answer.trace[0].title) == ("importance", "No exact answer")


def test_names_stay_text(cli):
    network = bf.Network().add("<b>\x1b[2J\nA", ["<i>", "b"], [0.5, 0.5])
    bf.save(network, "odd.json")
    assert "<b>\\x1b[2J\\nA" in cli("query", "odd.json", "--trace").out
    assert "<i>" not in traced(network)._repr_html_()
