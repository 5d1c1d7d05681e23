import numpy as np
import pyarrow as pa
import pytest

import bnframe as bf
from support import (
    CORPUS,
    EXACT,
    NETWORKS,
    assert_marginals,
    expectations,
    findings_of,
    quietly,
    standard,
)

CASES = expectations("cases/expected.json")
FOR_CUTSET = ["asia", "sachs", "child", "alarm", "insurance", "hailfinder"]


def check(answer, case):
    assert answer.exact
    assert_marginals(answer, case.get("marginals", {}))
    if "log_evidence" in case:
        assert answer.log_evidence == pytest.approx(case["log_evidence"], abs=1e-9)


@pytest.mark.parametrize("name", NETWORKS)
def test_auto(name):
    for case in expectations(f"answers/{name}.json"):
        check(bf.query(standard(name), **findings_of(case)), case)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_circuit_singly_and_in_batches_and_best_explanations(name):
    network = standard(name)
    cases = expectations(f"answers/{name}.json")
    engine = bf.prepare(network, "circuit")
    for case in cases:
        check(engine.query(**findings_of(case)), case)
        if "mpe_log_joint" in case:
            [best] = engine.mpe(**findings_of(case))
            assert best.log_joint == pytest.approx(case["mpe_log_joint"], abs=1e-9)
        if not case.get("likelihood"):
            evidence = case.get("evidence", {})
            targets = [each for each in case["marginals"] if each not in evidence]
            rows = pa.table({each: pa.array([evidence.get(each)], pa.string()) for each in network})
            [row] = engine.predict(rows, targets).to_pylist()
            found = {t: {s: row[f"P({t}={s})"] for s in network[t].states} for t in targets}
            assert_marginals(found, {target: case["marginals"][target] for target in targets})
            assert row["log_evidence"] == pytest.approx(case["log_evidence"], abs=1e-9)


@pytest.mark.parametrize("name", FOR_CUTSET if CORPUS else [])
def test_cutset(name):
    for case in expectations(f"answers/{name}.json"):
        check(bf.query(standard(name), backend="cutset", **findings_of(case)), case)


@pytest.mark.parametrize("backend", EXACT)
@pytest.mark.parametrize(
    "case", [c for c in CASES if "mpe" not in c], ids=lambda case: case["network"]
)
def test_the_cases(case, backend):
    def answer():
        network = quietly(bf.load, CORPUS / "cases" / case["network"])
        return bf.query(network, *case.get("targets", []), backend=backend, **findings_of(case))

    if "refuse" in case:
        with pytest.raises((bf.FormatError, bf.QueryError, bf.UnknownNameError)):
            answer()
        return
    try:
        check(answer(), case)
    except bf.DeclinedError as refusal:
        assert (backend, "loops" in str(refusal)) == ("polytree", True)  # noqa: PT017


@pytest.mark.parametrize("case", [c for c in CASES if "mpe" in c], ids=lambda case: case["network"])
def test_the_explanation_case(case):
    [best] = bf.prepare(bf.load(CORPUS / "cases" / case["network"])).mpe(**findings_of(case))
    assert best.assignment == case["mpe"]


@pytest.mark.parametrize("name", ["andes", "pigs"] if CORPUS else [])
def test_importance_sampling_copes_with_all_leaves_observed(name):
    network = standard(name)
    leaves = [each for each in network if not any(each in v.parents for v in network.values())]
    [evidence] = bf.sample(network, 1, seed=4).select(leaves).to_pylist()
    truth = bf.query(network, evidence=evidence).to_arrow()["probability"]
    found = quietly(bf.query, network, evidence=evidence, backend="importance").to_arrow()[
        "probability"
    ]
    assert np.abs(np.subtract(found, truth)).mean() < 0.01
