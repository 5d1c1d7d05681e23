"""`learn` and `evaluate` run their inference on the backend that the user names."""

import numpy as np
import pytest

import bnframe as bf
from bnframe_plugins.inference.circuit import backend as circuit

YES_NO = ["yes", "no"]
CHAIN = (
    bf.Network()
    .add("A", YES_NO, [0.3, 0.7])
    .add("B", YES_NO, [[0.9, 0.1], [0.2, 0.8]], parents=["A"])
    .add("C", YES_NO, [[0.7, 0.3], [0.1, 0.9]], parents=["B"])
)


@pytest.fixture(scope="module")
def rows():
    frame = bf.sample(CHAIN, 300).to_pandas()
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.15)


@pytest.mark.parametrize("backend", ["clustering", "polytree"])
def test_any_exact_backend_gives_the_same_fit(rows, backend):
    settings = {"structure": CHAIN, "update": 10, "weights": np.arange(300) % 3}
    expected, found = bf.learn(rows, **settings), bf.learn(rows, backend=backend, **settings)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood)
    assert found.network.table("B") == pytest.approx(expected.network.table("B"), abs=1e-6)


def test_the_circuit_is_compiled_once_for_all_iterations(rows, monkeypatch):
    compiled, compile_network = [], circuit._compile_network
    monkeypatch.setattr(
        circuit, "_compile_network", lambda request: compiled.append(1) or compile_network(request)
    )
    assert len(bf.learn(rows, structure=CHAIN).trace) > 3
    assert len(compiled) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "importance"}, "importance is not an exact backend"),
        ({"backend": "circut"}, "did you mean 'circuit'"),
        ({"backend": "loopy", "options": {"tolerance": 0.1}}, "backend.tolerance or learner.tol"),
        ({"backend": "importance", "options": {"samples": 0}}, "samples must be at least"),
        ({"options": {"samples": 10}}, "unknown option 'samples'"),
    ],
)
def test_a_backend_or_option_that_will_not_do_is_refused(rows, settings, message):
    with pytest.raises(bf.BnframeError, match=message):
        bf.learn(rows, structure=CHAIN, **settings)


def test_held_out_rows_are_scored_by_the_backend_with_its_options(rows):
    def score(options):
        with pytest.warns(bf.BnframeWarning):
            return bf.evaluate(rows, network=CHAIN, backend="sampling", options=options)

    assert score({"samples": 200}) == score({"backend.samples": 200}) != score({"samples": 300})


def test_the_commands_take_a_backend(rows, cli):
    rows.to_csv("rows.csv", index=False)
    bf.save(CHAIN, "chain.bif")
    assert "use -b auto" in cli("learn", "rows.csv", "out.bif", "-b", "loopy").err
    scored = cli("evaluate", "rows.csv", "--network", "chain.bif", "-b", "cutset", "--json").json
    exact = bf.evaluate(rows, network=CHAIN).log_likelihood
    assert scored["log_likelihood"] == pytest.approx(exact)
