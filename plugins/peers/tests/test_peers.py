import numpy as np
import pytest

import bnframe as bf
from bnframe.plugin import names
from bnframe.testing import check

peers = pytest.importorskip("bnframe_peers")

NETWORK = (
    bf.Network()
    .add("A", ["2", "0", "1"], [0.2, 0.3, 0.5])
    .add("B", ["yes", "no"], [0.6, 0.4])
    .add("C", ["low", "high"], [[k / 10, 1 - k / 10] for k in range(6)], parents=["B", "A"])
)


@pytest.mark.parametrize("name", ["pyagrum", "pgmpy"])
def test_conformance(name):
    assert name in names("backend")
    report = check(name)
    assert report.passed, str(report)


def test_pyagrum_sees_the_same_entries():
    model = peers.to_pyagrum(NETWORK)
    assert model.cpt("C")[{"A": "0", "B": "no", "C": "low"}] == 0.4
    assert peers.from_pyagrum(model) == NETWORK


def test_pgmpy_sees_the_same_entries():
    model = peers.to_pgmpy(NETWORK)
    assert np.isclose(model.get_cpds("C").get_value(A="0", B="no", C="low"), 0.4)
    assert peers.from_pgmpy(model) == NETWORK
