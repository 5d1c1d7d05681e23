"""Files exchanged with the real programs. R's bnlearn and Weka are used where installed."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bnframe as bf
from support import quietly, random_network, run_r

PLAIN = random_network(
    {"A": [], "B": [], "C": [], "D": ["C", "A", "B"], "E": ["D", "A"]},
    {"A": 2, "B": 2, "C": 3, "D": 2, "E": 3},
)
NAMES = {
    "A": "blood pressure",
    "B": "table",
    "C": "1st",
    "D": "Größe (cm)",
    "E": "probability of node",
}
STATES = {
    "A": ["<5", ">=5"],
    "B": ["default", "a,b"],
    "C": ["2", "0", "1"],
    "D": ["1.5", "-1"],
    "E": ["None", "x y", "水"],
}
AWKWARD = bf.Network(
    [
        replace(
            variable,
            name=NAMES[name],
            states=STATES[name],
            parents=[NAMES[parent] for parent in variable.parents],
            label="A (label); 5%",
            position=(1, 2),
        )
        for name, variable in PLAIN.items()
    ],
    {NAMES[name]: PLAIN.table(name) for name in PLAIN},
    name="my net",
)
PLAIN_AND_AWKWARD = pytest.mark.parametrize("network", [PLAIN, AWKWARD], ids=["plain", "awkward"])


def save_portable(network, path):
    """Write a portable file, and return the network under the names that the file gives it."""
    losses = quietly(bf.save, network, path, portable=True)
    renames = {}
    for loss in losses:
        if loss.kind == "renamed":
            renames[loss.what, loss.variable, loss.old] = loss.new
    names = {name: renames.get(("name", name, name), name) for name in network}
    variables = []
    for name, variable in network.items():
        states = [renames.get(("states", name, state), state) for state in variable.states]
        parents = [names[parent] for parent in variable.parents]
        variables.append(bf.Variable(names[name], states, parents))
    return bf.Network(variables, {names[name]: network.table(name) for name in network})


def assert_same(first, second, tolerance=1e-6):
    assert bf.diff(first, second, tolerance=tolerance).differences == []


@PLAIN_AND_AWKWARD
@pytest.mark.parametrize("path", ["n.bif", "n.bifxml", "n.net", "n.jgum"])
def test_pyagrum_reads_portable_files(network, path):
    peers = pytest.importorskip("bnframe_peers")
    pyagrum = pytest.importorskip("pyagrum")
    expected = save_portable(network, path)
    assert_same(peers.from_pyagrum(pyagrum.loadBN(path)), expected)


@pytest.mark.parametrize("path", ["n.bif", "n.bifxml", "n.net", "n.jgum", "n.xdsl"])
def test_pyagrum_files_are_read(path):
    peers = pytest.importorskip("bnframe_peers")
    pyagrum = pytest.importorskip("pyagrum")
    pyagrum.saveBN(peers.to_pyagrum(PLAIN), path)
    options = {"order": "agrum"} if path == "n.xdsl" else {}
    assert_same(quietly(bf.load, path, options=options), PLAIN)


@pytest.mark.parametrize("path", ["n.xdsl", "n.uai"])
def test_pyagrums_parent_order_is_suspected_and_can_be_written(path):
    peers = pytest.importorskip("bnframe_peers")
    pyagrum = pytest.importorskip("pyagrum")
    pyagrum.saveBN(peers.to_pyagrum(PLAIN), path)
    with pytest.warns(bf.BnframeWarning) as caught:
        bf.load(path)
    assert any("written by pyAgrum" in str(warning.message) for warning in caught)
    quietly(bf.save, PLAIN, path, options={"order": "agrum"})
    for network in (
        peers.from_pyagrum(pyagrum.loadBN(path)),
        quietly(bf.load, path, options={"order": "agrum"}),
    ):
        found = [list(posterior.values()) for posterior in quietly(bf.query, network).values()]
        expected = [list(posterior.values()) for posterior in bf.query(PLAIN).values()]
        assert np.concatenate(found) == pytest.approx(np.concatenate(expected), abs=1e-5)


PGMPY = {"n.bif": "BIF", "n.xml": "XMLBIF", "n.net": "NET", "n.xdsl": "XDSL"}


@PLAIN_AND_AWKWARD
@pytest.mark.parametrize("path", PGMPY)
def test_pgmpy_reads_portable_files(network, path):
    peers = pytest.importorskip("bnframe_peers")
    readwrite = pytest.importorskip("pgmpy.readwrite")
    expected = save_portable(network, path)
    assert_same(
        peers.from_pgmpy(getattr(readwrite, f"{PGMPY[path]}Reader")(path).get_model()), expected
    )


@pytest.mark.parametrize("path", PGMPY)
def test_pgmpy_files_are_read(path):
    peers = pytest.importorskip("bnframe_peers")
    readwrite = pytest.importorskip("pgmpy.readwrite")
    getattr(readwrite, f"{PGMPY[path]}Writer")(peers.to_pgmpy(PLAIN)).write(path)
    assert_same(quietly(bf.load, path), PLAIN, 2e-4)  # its NET has four decimals


@PLAIN_AND_AWKWARD
@pytest.mark.parametrize("format", ["bif", "net", "dsc"])
def test_files_go_to_bnlearn_and_back(network, format):
    expected = save_portable(network, f"n.{format}")
    run_r(
        f"n <- read.{format}('n.{format}'); "
        "write.bif('r.bif', n); write.net('r.net', n); write.dsc('r.dsc', n)"
    )
    for path in ("r.bif", "r.net", "r.dsc"):
        assert_same(quietly(bf.load, path), expected)


@pytest.mark.parametrize("format", ["bif", "net", "dsc"])
def test_bnlearns_own_coronary_data_comes_with_its_names(format):
    printed = run_r(
        f"n <- bn.fit(hc(coronary), coronary); write.{format}('r.{format}', n); "
        "cat(n[['M. Work']]$prob)"
    )
    network = bf.load(f"r.{format}")
    assert network["M. Work"].parents == ("Smoking", "P. Work", "Pressure")
    assert network["Pressure"].states == ("<140", ">140")
    in_the_order_of_r = np.moveaxis(network.table("M. Work"), -1, 0).ravel("F")
    assert in_the_order_of_r == pytest.approx(list(map(float, printed.split())), abs=1e-6)


@PLAIN_AND_AWKWARD
def test_files_go_to_weka_and_back(network):
    if not (Path("/usr/share/java/weka.jar").exists() and shutil.which("java")):
        pytest.skip("Debian's weka is not installed")
    expected = save_portable(network, "n.xml")
    Path("Echo.java").write_text(
        "public class Echo { public static void main(String[] a) throws Exception {"
        "System.out.print("
        'new weka.classifiers.bayes.net.BIFReader().processFile("n.xml").toXMLBIF03()); } }'
    )
    Path("weka.xml").write_bytes(
        subprocess.check_output(
            ["java", "-Dfile.encoding=UTF-8", "-cp", "/usr/share/java/weka.jar", "Echo.java"]
        )
    )
    assert_same(quietly(bf.load, "weka.xml"), expected)


def test_pyagrum_reads_a_learnt_network_with_its_properties(credit):
    pyagrum = pytest.importorskip("pyagrum")
    network = bf.learn(bf.sample(credit, 5000)).network
    assert network["Age"].properties == {"undecided": "Income"}
    bf.save(network, "learnt.bif")
    assert pyagrum.loadBN("learnt.bif").sizeArcs() == 8
