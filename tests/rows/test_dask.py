"""A real scheduler and two worker processes, on loopback."""

import os
import signal
import socket
import time
from pathlib import Path

import numpy as np
import pytest

import bnframe as bf
from bnframe.core import progress
from bnframe.rows import runners
from hybrid_networks import random_hybrid
from support import BURGLARY, quietly

distributed = pytest.importorskip("distributed")
EM = {"restarts": 0, "max_iterations": 12}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}


@pytest.fixture(scope="module")
def client():
    with distributed.Client(n_workers=2, threads_per_worker=1, **LOOPBACK) as own:
        yield own


@pytest.fixture(scope="module")
def parts(tmp_path_factory, credit):
    """Parts that differ in format, in the states that they show, and in their range of numbers."""
    folder = tmp_path_factory.mktemp("parts")
    generator = np.random.default_rng(0)
    for number in range(4):
        frame = (
            bf.sample(credit, 3000, seed=number, evidence={"Age": credit["Age"].states[number % 3]})
            .to_pandas()
            .astype(str)
        )
        frame["Amount"] = generator.normal(100 * number, 50, len(frame))
        frame.to_csv(folder / f"{number}.csv", index=False) if number % 2 else frame.to_parquet(
            folder / f"{number}.parquet"
        )
    return folder


def test_counts_states_edges_and_structure_are_exactly_the_local_ones(client, parts):
    settings = {"learner": "hill-climb", "bootstrap": 1}
    assert bf.learn(parts, client=client, **settings).network == bf.learn(parts, **settings).network


def test_gaussians_are_the_local_ones(client, parts):
    settings = {"class_variable": "Amount", "continuous": True}
    remote = bf.learn(parts, client=client, **settings)
    assert remote.score == pytest.approx(bf.learn(parts, **settings).score, rel=1e-10)


def test_a_classifier_fitted_to_a_sample_is_the_local_one(client, parts):
    settings = {"learner": "discriminative", "class_variable": "Repays"}
    settings["options"] = {"max_rows": 500}
    remote = bf.learn(parts, client=client, **settings).network
    assert not bf.diff(remote, bf.learn(parts, **settings).network, tolerance=1e-6)


def test_em_gives_the_local_result_even_if_a_worker_is_killed(client, parts, credit):
    settings = {"structure": credit, "ignore": ["RemainsEmployed"], "options": EM}
    local = quietly(bf.learn, parts, **settings)
    victims = []

    def kill_one(status):
        if "iteration 4:" in status and not victims:
            holder = next(address for address, keys in client.has_what().items() if keys)
            victims.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(victims[0], signal.SIGKILL)

    with progress.heard_by(kill_one):
        remote = quietly(bf.learn, parts, client=client, **settings)
    assert victims
    assert remote.trace == pytest.approx(local.trace, rel=1e-12)
    assert not bf.diff(remote.network, local.network, tolerance=1e-9)
    client.wait_for_workers(2, timeout=60)


def test_samples_and_predictions_are_the_local_ones(client, cli):
    address = client.scheduler.address
    for name, where in (("local", []), ("remote", ["--scheduler", address])):
        assert cli("sample", BURGLARY, name, "-n", 2**20 + 9, "--seed", 3, *where).status == 0
        assert cli("predict", BURGLARY, name, f"{name}.parquet", "-t", "Alarm", *where).status == 0
    for path in ("{}/part-00000.parquet", "{}/part-00001.parquet", "{}.parquet"):
        assert Path(path.format("local")).read_bytes() == Path(path.format("remote")).read_bytes()


def test_numbers_are_drawn_predicted_and_filled_as_they_are_locally(client):
    network = random_hybrid(0)
    drawn = bf.sample(network, 200, evidence={"X4": 1}, client=client)
    assert drawn.equals(bf.sample(network, 200, evidence={"X4": 1}))
    rows = drawn.to_pandas()
    rows.mask(np.random.default_rng(0).random(rows.shape) < 0.3).to_csv("rows.csv", index=False)
    engine = bf.prepare(network)
    scored = engine.predict("rows.csv", "X0", "D0", client=client)
    assert scored.equals(engine.predict("rows.csv", "X0", "D0"))
    assert engine.impute("rows.csv", client=client).equals(engine.impute("rows.csv"))


def test_a_corrupt_part_is_named(client, burglary):
    bf.sample(burglary, 1000, out="rows")
    whole = Path("rows/part-00000.parquet").read_bytes()
    Path("rows/part-00001.parquet").write_bytes(whole[:4] + b"\xff" * 200 + whole[204:])
    with pytest.raises(bf.DataError, match=r"part-00001\.parquet"):
        bf.learn("rows", structure=burglary, client=client)


def test_a_result_that_is_slow_to_arrive_is_waited_for(client, monkeypatch):
    class Slow:
        def __init__(self, number):
            self.number = number

        def __reduce__(self):
            time.sleep(0.5)
            return int, (self.number,)

    monkeypatch.setattr(runners, "_POLL_SECONDS", 0.05)
    assert list(runners.Cluster(client).map(Slow, [1, 2])) == [1, 2]


def test_a_scheduler_with_no_workers_is_an_error(burglary, monkeypatch):
    monkeypatch.setattr(runners, "_NO_WORKER_SECONDS", 0)
    with (
        distributed.Client(n_workers=0, **LOOPBACK) as idle,
        pytest.raises(bf.DeclinedError, match="start one with dask worker"),
    ):
        bf.sample(burglary, 5, out="rows", client=idle)


def test_an_unreachable_scheduler_is_an_error(cli, monkeypatch):
    monkeypatch.setattr(runners, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:  # bound, so that nobody else is there, but not listening
        reserved.bind(("127.0.0.1", 0))
        run = cli(
            "sample",
            BURGLARY,
            "rows.csv",
            "-n",
            5,
            "--scheduler",
            f"tcp://127.0.0.1:{reserved.getsockname()[1]}",
        )
    assert (run.status, run.err.count("\n"), "cannot reach a Dask scheduler" in run.err) == (
        1,
        1,
        True,
    )


def test_experiments_in_parts_give_the_same_network_as_on_one_machine(client, credit):
    Path("trials").mkdir()
    for name, do in (("", {}), ("Income", {"Income": "high"}), ("Age", {"Age": "young"})):
        rows = bf.sample(credit, 1000, do=do).append_column("Set", [[name] * 1000])
        rows.to_pandas().to_csv(f"trials/{name or 'observed'}.csv", index=False)
    keywords = {"intervened": "Set", "learner": "hill-climb", "keep_counts": True, "bootstrap": 2}
    here, there = (bf.learn("trials", client=each, **keywords) for each in (None, client))
    assert (there.network, there.bootstrap_arcs) == (here.network, here.bootstrap_arcs)
