"""Leaving out many findings at once, against enumeration and a closed form."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given

import bnframe as bf
from bnframe.diagnosis import impact, retraction
from support import joint, posterior, quietly, random_network, situations

POSSIBLE = situations(least=2, most=5).filter(lambda pair: joint(pair[0], [], **pair[1]))


@pytest.mark.parametrize("backend", ["auto", "circuit", "clustering"])
@given(POSSIBLE)
def test_each_posterior_equals_enumeration(backend, situation):
    network, findings = situation
    target = next(iter(network))
    with mock.patch.object(retraction, "_QUERIES_FOR_EACH_STATE", 0):
        account = quietly(bf.prepare(network, backend).explain, target, **findings)
    for each in account.impacts:
        others = {
            kind: {name: value for name, value in of_kind.items() if name != each.variable}
            for kind, of_kind in findings.items()
        }
        if each.change is not None:
            assert each.without == pytest.approx(posterior(network, target, **others), abs=1e-9)


def test_a_thousand_findings_take_a_few_queries_even_if_one_rules_out_a_state():
    signs = [f"S{number}" for number in range(1000)]
    star = random_network(
        {"C": [], **{sign: ["C"] for sign in signs}}, dict.fromkeys(["C", *signs], 2)
    )
    star = star.add("Proof", ["s0", "s1"], [[0.5, 0.5], [0.0, 1.0]], parents=["C"])
    evidence = dict.fromkeys(signs, "s0")
    likelihoods = [np.log(table[:, 0]) for table in star.model.tables[1:-1]]
    logs = np.log(star.model.tables[0]) + np.sum(likelihoods, axis=0)

    def explained(evidence):
        with mock.patch.object(impact, "Posterior", wraps=impact.Posterior) as conditioning:
            account = bf.prepare(star).explain("C", evidence=evidence)
        assert conditioning.call_count == 2
        return {each.variable: list(each.without.values()) for each in account.impacts}

    def normalised(logs):
        return pytest.approx(np.exp(logs - np.logaddexp.reduce(logs)), rel=1e-8, abs=0)

    without = explained(evidence)
    for sign, likelihood in zip(signs, likelihoods, strict=True):
        assert without[sign] == normalised(logs - likelihood)
    without = explained(evidence | {"Proof": "s0"})
    assert without["Proof"] == normalised(logs)
    assert without["S0"] == [1, 0]
