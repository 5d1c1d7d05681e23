"""Output is whole or is an error, and harms nothing that was there."""

import os
import resource
import signal
import subprocess
import threading
import time
import warnings
from pathlib import Path

import pytest

import bnframe as bf
from bnframe.core.errors import muted, warn
from support import BNFRAME, BURGLARY, EXAMPLES

CREDIT = EXAMPLES / "credit.bif"


def run(*arguments, stdout=subprocess.PIPE, room=None, **environment):
    """A command in a process of its own, whose files can grow to only `room` bytes."""
    return subprocess.run(
        [*BNFRAME, *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | environment,
        preexec_fn=room and (lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))),
    )


def listed():
    return sorted(path.name for path in Path().iterdir())


def assert_one_error(done):
    assert (done.returncode, done.stderr[:19], done.stderr.count("\n")) == (
        1,
        "error: cannot write",
        1,
    ), done.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    "arguments",
    [("convert", CREDIT, "-", "--to", "bif"), ("query", CREDIT, "--json"), ("query", CREDIT)],
    ids=["file", "json", "text"],
)
def test_standard_output_on_a_full_disk(arguments, unbuffered):
    with Path("out").open("w") as out:
        assert_one_error(run(*arguments, stdout=out, room=200, PYTHONUNBUFFERED=unbuffered))


@pytest.mark.parametrize("out", ["t.csv", "t.xlsx", "t.parquet", "folder"])
def test_rows_on_a_full_disk(out, tmp_path):
    assert_one_error(run("sample", CREDIT, out, "-n", "9000", room=3000, TMPDIR=str(tmp_path)))
    assert [path for path in Path().rglob("*") if path.is_file()] == []


def test_a_damaged_or_full_cache_of_kernels_is_only_slower(tmp_path):
    settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    arguments = ("sample", BURGLARY, "-", "-n", "3")
    first = run(*arguments, **settings)
    indexes = list(tmp_path.rglob("*.nbi"))
    assert indexes
    for index in indexes:
        index.write_bytes(b"")
    again = run(*arguments, room=100, **settings)
    assert (again.returncode, again.stderr, again.stdout) == (0, "", first.stdout)


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_a_name_for_standard_output_does_not_replace_its_file(name):
    Path("link").symlink_to("/dev/stdout")
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        assert run("convert", BURGLARY, name, "--to", "bif", stdout=log).returncode == 0
    assert Path("log").read_text().startswith("earlier\nnetwork burglary")


@pytest.mark.parametrize("out", ["rows.csv", "folder"])
def test_termination_leaves_no_temporary_file(out):
    with subprocess.Popen([*BNFRAME, "sample", CREDIT, out, "-n", "1000000000"]) as process:
        try:
            while process.poll() is None and not any(
                path.is_file() and path.stat().st_size for path in Path().rglob(".*.tmp")
            ):
                time.sleep(0.02)
        finally:
            process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert [path.name for path in Path().rglob("*")] in ([], ["folder"])


def test_a_folder_of_parts_never_holds_old_and_new(burglary, monkeypatch):
    Path("in").mkdir()
    for name in "ab":
        bf.sample(burglary, 5, out=f"in/{name}.csv")
    engine, rename, seen = bf.prepare(burglary), Path.rename, []

    def parts():
        return {path.name: path.read_bytes() for path in Path("out").glob("part-*")}

    def watched(source, target):
        seen.append(parts())
        return rename(source, target)

    engine.predict("in", "Alarm", out="out")
    old = parts()
    monkeypatch.setattr(Path, "rename", watched)
    engine.predict("in", "Burglary", out="out")
    assert seen == [old, old, {}]
    assert (parts().keys(), listed()) == (old.keys(), ["in", "out"])


def test_a_folder_that_cannot_be_moved_is_filled_in_place(burglary):
    for rows in (5, 3):
        bf.sample(burglary, rows, out=".")
    assert listed() == ["_SUCCESS", "part-00000.parquet"]
    assert bf.evaluate(".", network=burglary).rows == 3


def test_what_cannot_be_written_is_found_before_the_work(cli, burglary):
    Path("kept.bif").write_text("old")
    Path("kept.bif").chmod(0o444)
    for out, problem in (("kept.bif", "it is read-only"), ("no/m.bif", "there is no such folder")):
        assert cli("learn", "absent.csv", out).err == f"error: cannot write {out}: {problem}\n"
    assert "no such folder" in cli("learn", "absent.csv", "m.bif", "--checkpoint", "no/c").err
    impossible = {"likelihood": {"Alarm": [0, 0]}}
    with pytest.raises(bf.TooLargeError, match="a sheet holds"):
        bf.sample(burglary, 2**20, out="t.xlsx", **impossible)
    with pytest.raises(bf.TooLargeError, match="a sheet holds"):
        bf.prepare(burglary).predict({"Alarm": ["bad"] * 2**20}, "Burglary", out="t.xlsx")


def test_nothing_is_written_that_could_not_be_read(credit, monkeypatch):
    monkeypatch.setattr("bnframe.files.transfer.MAX_FILE_BYTES", 500)
    with pytest.raises(bf.TooLargeError, match=r"past the limit .* its largest table"):
        bf.save(credit, "m.bif")
    assert listed() == []


def test_convert_says_what_it_replaces_and_whose_warnings_they_are(cli):
    Path("off.bif").write_text(BURGLARY.read_text().replace("0.001, 0.999", "0.001, 0.99", 1))
    arguments = ["convert", "off.bif", CREDIT, "--out-dir", "out", "--to", "json", "--json"]
    assert [len(each["warnings"]) for each in cli(*arguments).json["files"]] == [1, 0]
    Path("out/credit.json").chmod(0o444)
    again = cli(*arguments)
    assert [warning[:20] for warning in again.json["warnings"]] == [
        "off.bif: Burglary su",
        "off.bif: out/off.jso",
    ]
    assert (again.status, "read-only" in again.json["files"][1]["error"]) == (1, True)
    assert "sums to 0.991" in cli("convert", "off.bif", "m.json", "--json").json["warnings"][0]


def test_two_names_for_one_output_are_a_collision(cli):
    Path("out").mkdir()
    Path("out/credit.net").symlink_to("burglary.net")  # as two spellings are, where case is ignored
    done = cli("convert", BURGLARY, CREDIT, "--out-dir", "out", "--to", "net")
    assert (done.status, bf.load("out/burglary.net").name) == (1, "burglary")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["query", BURGLARY, "-b", "loopy", "--backend", "cutset"], "--backend is given 2 times"),
        (["query", BURGLARY, "-o", "samples=5", "-o", "samples=9"], "-o samples is given twice"),
        (["next-test", BURGLARY, "Alarm", "--cost", "Burglary=1", "--cost", "Burglary=2"], "twice"),
        (["query", BURGLARY, "-e", "Alarm="], "Alarm has no state ''"),
    ],
)
def test_a_slip_on_the_command_line_is_named(cli, arguments, message):
    assert message in cli(*arguments).err


def test_the_findings_of_several_case_files_are_joined(cli):
    for name in ("JohnCalls", "MaryCalls"):
        Path(name).write_text(f'{{"evidence": {{"{name}": "yes"}}}}')
    done = cli("query", BURGLARY, "Burglary", "--case", "JohnCalls", "--case", "MaryCalls")
    assert "0.284172" in done.out


def test_muting_one_thread_leaves_the_others_alone():
    with warnings.catch_warnings(record=True, action="always") as caught:
        filters = list(warnings.filters)
        with muted():
            warn("ours")
            warnings.warn("a plugin's", bf.BnframeWarning, stacklevel=1)
            other = threading.Thread(target=warn, args=["another thread's"])
            other.start()
            other.join()
        assert warnings.filters == filters
    assert [str(warning.message) for warning in caught] == ["another thread's"]
