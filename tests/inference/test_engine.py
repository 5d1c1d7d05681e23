import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bnframe as bf
from support import assert_marginals, grid, joint, posterior, told

CALLS = {"JohnCalls": "yes", "MaryCalls": "yes"}


def test_the_textbook_answer(burglary):
    answer = bf.query(burglary, "Burglary", "JohnCalls", evidence=CALLS)
    assert round(answer["Burglary"]["yes"], 3) == 0.284
    assert answer["JohnCalls"] == {"yes": 1, "no": 0}
    assert answer.to_pandas().shape == (4, 3)
    with pytest.raises(KeyError, match="was not asked for"):
        answer["Alarm"]


def test_jeffreys_rule_has_its_closed_form(burglary):
    answer = bf.query(
        burglary, evidence={"MaryCalls": "yes"}, fixed={"Alarm": {"no": 0.3, "yes": 0.7}}
    )
    given = [
        posterior(burglary, "Burglary", evidence={"Alarm": state})["yes"] for state in ("yes", "no")
    ]
    assert answer["Burglary"]["yes"] == pytest.approx(0.7 * given[0] + 0.3 * given[1])
    assert answer.log_evidence == pytest.approx(math.log(posterior(burglary, "MaryCalls")["yes"]))


def test_several_fixed_distributions_hold_together_and_keep_the_odds_ratio(burglary):
    answer = bf.query(
        burglary, list(CALLS), joint=True, fixed={"JohnCalls": [0.6, 0.4], "MaryCalls": [0.1, 0.9]}
    )
    assert (answer["JohnCalls"]["yes"], answer["MaryCalls"]["yes"]) == pytest.approx(
        (0.6, 0.1), abs=1e-11
    )
    after, before = (
        np.log(list(each.values())) @ [1, -1, -1, 1]
        for each in (answer.joint, joint(burglary, list(CALLS)))
    )
    assert after == pytest.approx(before)


def test_an_unreachable_distribution_is_an_error():
    twins = (
        bf.Network().add("A", ["a", "b"], [0.5, 0.5]).add("B", ["a", "b"], np.eye(2), parents=["A"])
    )
    for findings in (
        {"fixed": {"A": [0.2, 0.8], "B": [0.7, 0.3]}},
        {"fixed": {"A": [0.2, 0.8]}, "evidence": {"B": "b"}},
    ):
        with pytest.raises(bf.QueryError, match="unreachable"):
            bf.query(twins, **findings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"evidence": {"Alarn": "yes"}}, "did you mean 'Alarm'"),
        ({"evidence": {"Alarm": 0}}, "no state '0'"),
        ({"evidence": {"Alarm": "yes"}, "do": {"Alarm": "yes"}}, "two kinds"),
        ({"likelihood": {"Alarm": [1]}}, "needs 2 numbers"),
        ({"likelihood": {"Alarm": [0, 0]}}, "not all zero"),
        ({"likelihood": {"Alarm": [math.nan, 1]}}, "finite"),
        ({"fixed": {"Alarm": [0.5, 0.6]}}, "sums to 1.1"),
        ({"fixed": {"Alarm": [0.5, 0.5]}, "backend": "sampling"}, "needs an exact backend"),
        ({"backend": "clustring"}, "did you mean 'clustering'"),
        ({"backend": "sampling", "options": {"sample": 5}}, "did you mean 'samples'"),
        ({"backend": "sampling", "options": {"samples": 0}}, "at least 1"),
        ({"max_memory": "lots"}, "a size such as"),
    ],
)
def test_mistakes_are_named(burglary, arguments, message):
    with pytest.raises(bf.BnframeError, match=message):
        bf.query(burglary, **arguments)


@pytest.mark.parametrize("backend", ["clustering", "circuit"])
def test_threads_share_an_engine(backend):
    network = grid(7)
    engine = bf.prepare(network, backend)
    cases = [{name: "s1"} for name in network] * 4
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda evidence: engine.query(evidence=evidence), cases))
    assert [dict(answer) for answer in answers] == [
        dict(engine.query(evidence=case)) for case in cases
    ]


def test_polytree_shows_the_loop_only_where_it_matters():
    network = grid(2)
    with pytest.raises(bf.DeclinedError, match=r'(G\d_\d - ){4}G\d_\d; use `backend="clustering"`'):
        bf.query(network, backend="polytree")
    assert bf.query(network, "G0_1", "G1_0", backend="polytree").exact
    assert bf.query(network, backend="polytree", evidence={"G0_0": "s0"}).exact


def test_cutset_works_in_less_memory_than_clustering_and_declines_with_the_count():
    network = grid(5, states=3)
    with pytest.raises(bf.TooLargeError, match=r"cluster of .* raise `max_memory`"):
        bf.query(network, backend="clustering", max_memory="40KiB")
    with pytest.raises(bf.TooLargeError, match=r"[\d,]+ instantiations"):
        bf.query(network, backend="cutset", options={"max_instantiations": 10})
    small = grid(4, states=3)
    assert_marginals(bf.query(small, backend="cutset", max_memory="40KiB"), bf.query(small))


def test_auto_samples_only_when_nothing_exact_fits():
    network = grid(40)
    with pytest.warns(bf.BnframeWarning, match="approximate"):
        answer = bf.query(network, "G1_1", "G39_39", options={"samples": 4000})
    assert (answer.exact, answer.backend) == (False, "importance")
    corner = bf.query(network, "G1_1")
    assert corner.exact
    assert (
        abs(answer["G1_1"]["s0"] - corner["G1_1"]["s0"])
        < 4 * answer.standard_errors["G1_1"]["s0"]
        < 0.05
    )


def test_auto_compiles_only_where_that_repays():
    assert bf.query(grid(8)).backend == "clustering"
    assert bf.prepare(grid(8)).backend == "circuit"


def test_a_budget_too_large_for_a_float_is_refused(burglary):
    with pytest.raises(bf.OptionError, match="must be a size"):
        bf.prepare(burglary, max_memory="9" * 400)


def test_evidence_given_as_pgmpy_takes_it_is_not_passed_over_in_silence(burglary):
    with pytest.warns(bf.BnframeWarning, match="JohnCalls, MaryCalls, were taken as targets"):
        bf.query(burglary, ["Burglary"], CALLS)
    with pytest.warns(bf.BnframeWarning, match="evidence="):
        bf.prepare(burglary).mpe(["Burglary"], CALLS)
    assert told(bf.query, burglary, dict.fromkeys(CALLS), burglary)[1] == ""


def test_a_list_of_arcs_is_no_network():
    with pytest.raises(bf.NetworkError, match=r"not of \('A', 'B'\); build one with"):
        bf.Network([("A", "B")])
