import gzip
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

import bnframe as bf
from bnframe.core import progress
from support import BNFRAME, BURGLARY, EXAMPLES

TWO = "variable A { type discrete [ 2 ] { x, y }; }\nvariable B { type discrete [ 2 ] { x, y }; }\n"
PRIOR = "probability ( A ) { table 0.5, 0.5; }\n"
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
MANY = [f"P{number}" for number in range(45)]
BAD_FILES = {
    "cycle": TWO
    + "probability ( A | B ) { table 1, 0, 0, 1; }\nprobability ( B | A ) { table 1, 0, 0, 1; }",
    "line 4: B has the unknown parent 'C'": TWO
    + PRIOR
    + "probability ( B | C ) { table 1, 0, 0, 1; }",
    "has no state 'z'": TWO + PRIOR + "probability ( B | A ) { (x) 1, 0; (z) 1, 0; }",
    "declared twice": TWO + TWO,
    "has 3 numbers and needs 4": TWO + PRIOR + "probability ( B | A ) { table 1, 0, 0; }",
    "cut short": TWO + PRIOR + "probability ( B | A ) { (x) 1, 0",
    "empty": "",
    "entit": f'<?xml version="1.0"?><!DOCTYPE BIF [<!ENTITY e0 "ha">{LAUGHS}]>'
    '<BIF VERSION="0.3"><NETWORK><NAME>&e9;</NAME></NETWORK></BIF>',
    "past the limit": "".join(
        f"variable {p} {{ type discrete [ 2 ] {{ x, y }}; }}\n"
        f"probability ( {p} ) {{ table 1, 0; }}\n"
        for p in MANY
    )
    + "variable E { type discrete [ 2 ] { x, y }; }\n"
    + f"probability ( E | {', '.join(MANY)} ) {{ default 1, 0; }}",
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_gets_one_line_and_the_output_is_untouched(cli, message):
    Path("bad.bif").write_text(BAD_FILES[message])
    Path("out.json").write_text("old")
    run = cli("convert", "bad.bif", "out.json")
    assert (run.status, run.out, run.err.count("\n"), Path("out.json").read_text()) == (
        1,
        "",
        1,
        "old",
    )
    assert message in run.err


def test_the_size_limit_applies_after_decompression(cli):
    Path("big.bif.gz").write_bytes(gzip.compress(b" " * 2**24, 1) * 17)
    assert "more than the limit of 256 MiB" in cli("info", "big.bif.gz").err


def test_strict_writes_nothing_and_losses_are_data(cli):
    run = cli("convert", BURGLARY, "out.uai", "--strict")
    assert (run.status, Path("out.uai").exists()) == (1, False)
    losses = cli("convert", BURGLARY, "out.uai", "--json").json["losses"]
    assert {
        "kind": "renamed",
        "what": "name",
        "variable": "Alarm",
        "old": "Alarm",
        "new": "2",
    } in losses


def test_uai_evidence_goes_out_and_comes_back(cli):
    Path("case.json").write_text(json.dumps({"evidence": {"JohnCalls": "yes", "MaryCalls": "yes"}}))
    cli("convert", BURGLARY, "b.uai", "--case", "case.json")
    assert Path("b.uai.evid").read_text() == "2 3 0 4 0\n"
    assert (
        round(
            cli("query", "b.uai", "--case", "b.uai.evid", "--json").json["marginals"]["0"]["0"], 3
        )
        == 0.284
    )


def test_a_case_that_observes_a_variable_twice_is_refused(cli):
    Path("case.json").write_text('{"evidence": {"Alarm": "yes", "Alarm": "no"}}')
    run = cli("query", BURGLARY, "--case", "case.json")
    assert (run.status, "'Alarm' is given twice" in run.err) == (1, True)


def test_one_bad_file_does_not_stop_the_rest_and_none_overwrites_another(cli):
    Path("bad.net").write_text("net {")
    bf.save(bf.load(EXAMPLES / "credit.bif"), "burglary.json")
    run = cli(
        "convert",
        "bad.net",
        BURGLARY,
        "burglary.json",
        EXAMPLES / "credit.bif",
        "--out-dir",
        "out",
        "--to",
        "xmlbif",
    )
    assert (run.status, run.out, run.err.count("error:")) == (1, "converted 2 of 4 files\n", 2)
    assert sorted(len(bf.load(path)) for path in Path("out").iterdir()) == [5, 8]


def test_diff_exits_like_diff(cli):
    assert [
        cli("diff", BURGLARY, other).status
        for other in (BURGLARY, EXAMPLES / "credit.bif", "absent")
    ] == [0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["qurey"], 2, "did you mean 'query'"),
        (["query"], 2, "Missing argument"),
        (["query", BURGLARY, "-e", "Alarm"], 2, "VAR=STATE"),
        (["query", BURGLARY, "-e", "Alarm=yes", "-e", "Alarm=no"], 1, "given twice"),
        (["query", BURGLARY, "--likelihood", "Alarm=a,b"], 1, "must be numbers"),
        (["query", "absent.bif"], 1, "cannot read absent.bif"),
        (["mpe", BURGLARY, "-b", "sampling"], 1, "clustering, circuit can"),
        (["convert", BURGLARY, "out.what"], 1, "--to"),
        (["learn", "rows.csv", "absent/out.bif"], 1, "no such folder"),
        (["plugins", "new", "a b", "--kind", "score"], 1, "letters, digits"),
    ],
)
def test_mistakes(cli, arguments, status, message):
    run = cli(*arguments)
    assert (run.status, run.out) == (status, "")
    assert message in run.err


def test_an_equals_sign_may_be_in_a_name_or_a_state(cli):
    bf.save(bf.Network().add("a=b", [">=5", "<5"], [0.5, 0.5]), "odd.json")
    assert cli("query", "odd.json", "-e", "a=b=>=5", "--json").json["marginals"] == {
        "a=b": {">=5": 1, "<5": 0}
    }


def test_pipes_and_gzip():
    xml = subprocess.check_output(
        [*BNFRAME, "convert", "-", "-", "--to", "xmlbif"],
        input=gzip.compress(BURGLARY.read_bytes()),
    )
    assert b"0.001000" in subprocess.check_output([*BNFRAME, "query", "-", "Burglary"], input=xml)
    scored = subprocess.run(
        [*BNFRAME, "predict", BURGLARY, "-", "-", "-t", "JohnCalls"],
        input=b"Alarm\nyes\n",
        capture_output=True,
    )
    assert scored.stdout.splitlines()[1].startswith(b"yes,yes,0.9")


def test_a_terminal_gets_bars_and_names_as_they_are():
    bf.save(bf.Network().add("[bold]<script>\\", ["\x1b[31m", ":smile:"], [0.5, 0.5]), "odd.json")
    reader, terminal = pty.openpty()
    subprocess.run(
        [*BNFRAME, "query", "odd.json"],
        stdout=terminal,
        check=True,
        env=os.environ | {"COLUMNS": "100", "PYTHONUTF8": "1"},
    )
    shown = os.read(reader, 10_000).decode()
    assert all(text in shown for text in ("[bold]<script>\\", "\\x1b[31m", ":smile:", "█" * 15))


def test_a_small_query_loads_nothing_heavy():
    script = (
        "import atexit, sys; from bnframe.cli.main import main; "
        f"atexit.register(lambda: print(*sys.modules)); main(['query', {str(BURGLARY)!r}])"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "numpy" in loaded
    assert loaded.isdisjoint({"numba", "networkx", "pyarrow", "rich", "lxml", "scipy", "pydantic"})
    assert loaded.isdisjoint({"bnframe.equations", "bnframe.drawing", "bnframe.hooks.tasks"})


def test_the_command_line_is_tuned_before_numpy_is_loaded():
    script = "import sys, bnframe.cli.main, bnframe_formats, bnframe_plugins; print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_ctrl_c_keeps_the_best_network_and_overwrites_nothing(cli, credit):
    def interrupt(status):
        if status.startswith("restart 2 "):
            raise KeyboardInterrupt

    bf.sample(credit, 2000, out="rows.csv")
    for name in ("model.bif", "model.partial.bif"):
        Path(name).write_text("old")
    with progress.heard_by(interrupt):
        run = cli("learn", "rows.csv", "model.bif")
    assert (run.status, "model.partial2.bif" in run.err) == (130, True)
    assert Path("model.bif").read_text() == Path("model.partial.bif").read_text() == "old"
    assert len(bf.load("model.partial2.bif").arcs) >= 7


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("case.csv", "JohnCalls,MaryCalls,Alarm,do(Earthquake)\nyes,yes,,no\n"),
        ("case.CSV", "id;johncalls;MaryCalls;Earthquake\n7;yes;yes;no\n"),
        ("case.json", '{"JohnCalls": "yes", "MaryCalls": "yes", "Earthquake": "no"}'),
    ],
)
def test_a_case_may_be_one_row_or_a_plain_object(cli, name, text):
    Path(name).write_text(text)
    run = cli("query", BURGLARY, "Burglary", "--case", name, "--json")
    both_call = {"yes": 0.9 * 0.7, "no": 0.05 * 0.01}
    burgled = 0.001 * (0.94 * both_call["yes"] + 0.06 * both_call["no"])
    not_burgled = 0.999 * (0.001 * both_call["yes"] + 0.999 * both_call["no"])
    found = json.loads(run.out)["marginals"]["Burglary"]["yes"]
    assert found == pytest.approx(burgled / (burgled + not_burgled))


def test_a_case_of_two_rows_is_refused(cli):
    Path("case.csv").write_text("JohnCalls\nyes\nno\n")
    assert "a case is one row, and case.csv has 2" in cli("mpe", BURGLARY, "--case", "case.csv").err


def test_a_hidden_variable_with_thousands_of_digits_is_wrong_usage(cli):
    Path("rows.csv").write_text("A\nx\ny\n")
    assert cli("learn", "rows.csv", "a.bif", "--hidden", "H:" + "9" * 5000).status == 2
