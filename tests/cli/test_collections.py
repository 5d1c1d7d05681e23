"""`convert` and `info` on folders, and the losses that `--strict` allows."""

import gzip
from pathlib import Path

import pytest

import bnframe as bf
from support import BURGLARY, EXAMPLES

CHILD_FIRST = bf.Network(
    [bf.Variable("B", ["a", "b"], ["A"]), bf.Variable("A", ["a", "b"])],
    {"A": [0.5, 0.5], "B": [[0.9, 0.1], [0.2, 0.8]]},
    name="pair",
)


@pytest.fixture
def models(burglary):
    for folder in ("models/old/deep", "models/.git"):
        Path(folder).mkdir(parents=True)
    bf.save(CHILD_FIRST, "models/net.json")
    bf.save(burglary, "models/old/net.NET")
    Path("models/old/deep/net.bif.gz").write_bytes(gzip.compress(BURGLARY.read_bytes()))
    bf.sample(burglary, 5, out="models/rows.xlsx")
    Path("models/README.md").write_text("Our models")
    Path("models/package.json").write_text('{"name": "site"}')
    Path("models/.git/index.bif").write_text("not a network")
    Path("models/old/loop").symlink_to("..")


@pytest.mark.usefixtures("models")
def test_a_folder_is_mirrored(cli, burglary):
    for _ in range(2):  # The second run must not take the outputs for inputs.
        run = cli("convert", "models", "--out-dir", "models/out", "--to", "xmlbif")
        assert (run.status, run.out) == (0, "converted 3 of 3 files\n")
    assert "passed over 3 other files in models: README.md, package.json, rows.xlsx" in run.err
    written = sorted(path.as_posix() for path in Path("models/out").rglob("*.*"))
    assert [Path(path).with_suffix("").as_posix() for path in written] == [
        "models/out/net",
        "models/out/old/deep/net",
        "models/out/old/net",
    ]
    assert not bf.diff(bf.load(written[1]), burglary)
    assert "--out-dir" in cli("convert", "models", "out.bif").err


@pytest.mark.usefixtures("models")
def test_info_guards_a_repository(cli):
    assert cli("info", "models", "--strict").out.endswith("3 of 3 files passed\n")
    Path("models/broken.bif").write_text("network x { } variable A {")
    Path("models/sloppy.bif").write_text(BURGLARY.read_text().replace("0.999", "0.99", 1))
    for flags, failures in (([], ["broken.bif"]), (["--strict"], ["broken.bif", "sloppy.bif"])):
        run = cli("info", "models", "--json", *flags)
        files = {Path(each["input"]).name: each for each in run.json["files"]}
        assert (run.status, [name for name in files if files[name]["error"]]) == (1, failures)
        assert files["net.json"]["variables"] == 2
    assert "sums to 0.991" in files["sloppy.bif"]["error"]

    Path("models/old/empty.json").touch()
    bf.save(CHILD_FIRST, "whole.xlsx")
    Path("models/old/deep/cut.xlsx").write_bytes(Path("whole.xlsx").read_bytes()[:-200])
    assert cli("info", "models/old/deep", "models/old").out.endswith("2 of 4 files passed\n")

    run = cli("info", "absent.bif", "--json")
    assert (run.status, run.json["files"][0]["error"]) == (1, run.json["error"])
    assert "absent.bif" in run.json["error"]


def test_info_is_strict_about_what_reading_drops(cli):
    text = (EXAMPLES / "oil.xdsl").read_text()
    boxed = text.replace("</genie>", "<textbox><caption>Hello</caption></textbox></genie>")
    Path("boxed.xdsl").write_text(boxed)
    assert cli("info", "boxed.xdsl", BURGLARY).status == 0
    run = cli("info", "boxed.xdsl", BURGLARY, "--strict")
    assert (run.status, run.out.splitlines()[-1]) == (1, "1 of 2 files passed")
    assert "add --allow textbox" in run.err
    assert cli("info", "boxed.xdsl", "--strict", "--allow", "textbox").status == 0


@pytest.mark.parametrize(
    ("allowed", "status"),
    [("order", 0), ("changed", 0), ("Changed-Order", 0), ("label,order", 0), ("dropped order", 1)],
)
def test_strict_allows_the_kinds_that_are_named(cli, allowed, status):
    bf.save(CHILD_FIRST, "net.json")
    run = cli("convert", "net.json", "net.xdsl", "--strict", "--allow", allowed)
    assert (run.status, Path("net.xdsl").exists()) == (status, not status)
    assert "changed order" in run.err


def test_interval_bounds_are_not_called_edges(cli):
    admissions = EXAMPLES / "admissions.bif"
    run = cli("convert", admissions, "out.dsc", "--strict", "--allow", "description")
    assert (
        "dropped interval bounds: GPA, GRE; to accept that, add --allow interval-bounds" in run.err
    )
    with pytest.warns(bf.LossWarning):
        losses = bf.save(bf.load(admissions), "out.dsc", strict=True, allow="dropped")
    assert "edges" in {loss.what for loss in losses}
    assert "no effect without --strict" in cli("convert", admissions, "a.bif", "--allow", "x").err


def test_rows_and_a_network_never_replace_each_other(cli, burglary):
    bf.save(burglary, "net.xlsx")
    bf.sample(burglary, 20, out="rows.xlsx")
    before = [Path(name).read_bytes() for name in ("net.xlsx", "rows.xlsx")]
    for arguments in (
        ["learn", "rows.xlsx", "./rows.xlsx"],
        ["sample", "net.xlsx", "net.xlsx", "-n5"],
        ["predict", "net.xlsx", "rows.xlsx", "net.xlsx", "-tAlarm"],
        ["impute", "net.xlsx", "rows.xlsx", "net.xlsx"],
    ):
        assert "is an input too" in cli(*arguments).err
    assert [Path(name).read_bytes() for name in ("net.xlsx", "rows.xlsx")] == before
