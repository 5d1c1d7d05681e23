"""Whatever a parser is given, it returns a sound result or raises one line of our own.

Each round changes a few tokens of a sound text, in a way that only the round's number decides.
For a long run, set BNFRAME_FUZZ_ROUNDS to some thousands.
"""

import io
import os
import random
import re
import time
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

import bnframe as bf
from bnframe.cli.findings import FindingFlags
from bnframe.cli.messages import with_flags
from bnframe.hooks.options import Settings
from bnframe.learning.arcs import read_structure
from bnframe.plugin import from_genie
from bnframe.rows.times import TimeStep
from support import EXAMPLES, FORMATS, ROOT, quietly

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROUNDS = int(os.environ.get("BNFRAME_FUZZ_ROUNDS", "30"))
TOKEN = re.compile(r"%[0-9A-F]{2}|-?[0-9][0-9.]*|\w+|\s+|.")
NUMBERS = ["0", "-1", "1e308", "1e999", "1e-320", "nan", "²", "9" * 400, "0" * 5000 + "1"]
MARKS = [*"()[]{}<>\"'`,;|=%\\\n\0", "", "null", "\\n", "\\ud800", "&#10;", "(" * 500, "[" * 500]

NETWORK = (
    bf.Network()
    .add("A", ["no", "yes"], [0.3, 0.7])
    .add("Age", ["low", "mid", "high"], [0.2, 0.3, 0.5], edges=[0, 18, 65, 120])
    .add("X", (), bf.gaussian(0, sd=1))
)
DSL = """net N { node A { TYPE = CPT; PARENTS = ();
DEFINITION = { NAMESTATES = (a0, a1); PROBABILITIES = (0.25, 0.75); }; };
node B { TYPE = TRUTHTABLE; PARENTS = (A);
DEFINITION = { NAMESTATES = (b0, b1); RESULTINGSTATES = (b1, b0); }; }; };"""
UNBBAYES = """<XMLBIF version="0.6"><network><variables>
<variable name="A" type="DiscreteProbabilistic" xPos="1" yPos="2"><state name="a"/></variable>
</variables><conditionalDistributionSet><conditionalDistribution><owner name="A"/><CPT>
<dependentParentIndex index="0">1</dependentParentIndex></CPT></conditionalDistribution>
</conditionalDistributionSet></network></XMLBIF>"""


def mutated(text, generator):
    tokens = TOKEN.findall(text)
    numbers = [place for place, token in enumerate(tokens) if token[-1] in "0123456789"]
    for _ in range(generator.choice([1, 1, 2, 3])):
        here, there = (generator.randrange(len(tokens)) for _ in range(2))
        match generator.randrange(4):
            case 0:
                tokens[generator.choice(numbers or [here])] = generator.choice(NUMBERS)
            case 1:
                tokens[here] = generator.choice(["", tokens[here]]) + generator.choice(MARKS)
            case 2:
                tokens[here], tokens[there] = tokens[there], tokens[here]
            case 3:
                tokens[here] = "".join(tokens[there : there + generator.randrange(9)])
    return "".join(tokens)


def fuzz(read, text):
    quietly(read, text)
    for number in range(ROUNDS):
        try:
            result = quietly(read, mutated(text, random.Random(number)))
        except bf.BnframeError as error:
            assert len(str(error).splitlines()) == 1  # noqa: PT017
            continue
        if isinstance(result, bf.Network):  # which JSON could not hold if it had a NaN
            bf.save(result, "copy.json")
            assert quietly(bf.load, "copy.json") == result


def file(text, name="file"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def with_equation(equation):
    return NETWORK.add("Y", (), equation, parents=["A", "X"])


def learnt(text, **keywords):
    return bf.learn(file(text, "rows.csv"), structure=[], **keywords).network


def asked(**flags):
    return bf.query(NETWORK, **FindingFlags(**flags).read(NETWORK))


PARSERS = {
    "dsl": (lambda text: bf.load(file(text), format="dsl"), DSL),
    "unbbayes": (lambda text: bf.load(file(text), format="unbbayes"), UNBBAYES),
    "equation": (
        lambda text: with_equation(bf.equation(text)),
        'Y = If(A = "yes" and X > 1, Normal(-X^2, 1), 2.5 / `X`)',
    ),
    "genie": (lambda text: with_equation(from_genie(text)), "Y=A=1 ? -X^2^3 : Max(X,1)<2<3"),
    "condition": (lambda text: bf.query(NETWORK, evidence={"Age": text}), ">=18, <65 and !=low"),
    "evidence": (lambda text: asked(evidence=[f"Age={text}"]), "low|mid"),
    "likelihood": (lambda text: asked(likelihood=[f"A={text}"]), "0.2,0.8"),
    "case": (
        lambda text: asked(case=[file(text)]),
        '{"evidence": {"Age": 20}, "likelihood": {"A": [0.2, 0.8]}, "do": {"X": 1.5}}',
    ),
    "uai case": (lambda text: asked(case=[file(text)]), "2 0 1 1 2"),
    "arcs": (lambda text: read_structure(file(text), None), '# 1\nA -> B --> C; D -> E\n"F G",H'),
    "model string": (lambda text: read_structure(file(text), None), '[1] "[A][B][C|A:B]"'),
    "size": (lambda text: Settings.of({"max_memory": text}, 0, 1), "1.5 GiB"),
    "time step": (TimeStep.parse, "1.5 days"),
    "message": (with_flags, """raise `max_memory`, or 'say' `options={"samples": [1, 2]}`"""),
    "csv": (learnt, 'A title\n\nA;X\nyes;1.000,5\n"no";2\n?;3,5\n'),
    "arff": (
        lambda text: bf.learn(file(text, "rows.arff"), structure=[]).network,
        "@relation r\n@attribute A {no,'y s'}\n@attribute X real\n@data\nno,1\n{0 'y s', 1 2}\n",
    ),
    "times": (
        lambda text: bf.prepare(bf.load(EXAMPLES / "umbrella.xdsl")).predict(
            file(text, "rows.csv"), "Rain", time="t"
        ),
        "t,Umbrella\n30/01/2024 10:00,yes\n31/01/2024 10:00,no\n",
    ),
    "scenarios": (
        lambda text: bf.prepare(NETWORK).scenarios(file(text, "rows.csv")),
        'Scenario,Age,do(X)\none,">=18, <65",1\ntwo,low|mid,\n',
    ),
}


@pytest.mark.parametrize("parser", PARSERS)
def test_a_changed_text(parser):
    fuzz(*PARSERS[parser])


@pytest.mark.parametrize(
    ("path", "format"),
    [("tests/fixtures/version1.json", format) for format in [*FORMATS, "pgmpy"]]
    + [("examples/oil.xdsl", format) for format in ["json", "xdsl", "net", "dne", "xmlbif"]]
    + [("examples/crop.net", format) for format in ["json", "xdsl", "net"]]
    + [("examples/umbrella.xdsl", format) for format in ["json", "xdsl", "jgum"]],
)
def test_a_changed_network_file(path, format):
    quietly(bf.save, bf.load(ROOT / path), "whole", format=format)
    fuzz(lambda text: bf.load(file(text), format=format), Path("whole").read_text("utf-8"))


@pytest.mark.parametrize("part", ["xl/_rels/workbook.xml.rels", "xl/worksheets/sheet2.xml"])
def test_a_changed_part_of_a_workbook(burglary, part):
    quietly(bf.save, burglary, "whole.xlsx")
    whole = zipfile.ZipFile(io.BytesIO(Path("whole.xlsx").read_bytes()))

    def read(text):
        with zipfile.ZipFile("changed.xlsx", "w") as changed:
            for name in whole.namelist():
                changed.writestr(name, text if name == part else whole.read(name))
        return bf.load("changed.xlsx")

    fuzz(read, whole.read(part).decode())


@pytest.mark.parametrize("name", ["A", "X"])
def test_changed_counts(name):
    rows = bf.sample(NETWORK, 20)
    network = bf.learn(rows, structure=NETWORK, keep_counts=True).network

    def read(text):
        changed = replace(network[name], properties={"counts": text})
        variables = {**network, name: changed}.values()
        return bf.learn(rows, structure=network.replace(variables=variables), update=50).network

    fuzz(read, network[name].properties["counts"])


def bif(header):
    return f"variable A {{ type discrete [ 1 ] {{ a }}; }} probability {header} {{ table 1; }}"


LONG_RUNS = {
    "digits in a finding": (PARSERS["condition"][0], "{}x", "1"),
    "spaces in a condition": (PARSERS["condition"][0], ">{}x", " "),
    "digits in a size": (PARSERS["size"][0], "{}x", "1"),
    "digits in a time step": (TimeStep.parse, "{}x", "1"),
    "spaces in an arc": (PARSERS["arcs"][0], "dag{}B", " "),
    "dashes in an arc": (PARSERS["arcs"][0], "A{}B", "-"),
    "an unclosed header": (lambda text: bf.load(file(bif(text)), format="bif"), "({}", "a"),
    "an unclosed quote": (PARSERS["arff"][0], "@relation r\n@attribute {}", '\\"'),
    "spaces in an experiment": (
        lambda text: bf.learn({"A": ["a", "b"], "set": ["", text]}, intervened="set"),
        "A{}x",
        " ",
    ),
}


@pytest.mark.parametrize("case", LONG_RUNS)
def test_a_long_run_of_one_character_takes_no_quadratic_time(case):
    read, form, unit = LONG_RUNS[case]
    started = time.process_time()
    with suppress(bf.BnframeError):
        quietly(read, form.format(unit * 100_000))
    assert time.process_time() - started < 5
