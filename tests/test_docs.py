"""The examples in the README and the docs are run, in order, and their output is compared."""

import doctest
import re
import runpy
import shlex
import sys
import types
from pathlib import Path

import pytest

import bnframe.plugin
from support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PYTHON_REFERENCE = ROOT / "docs/reference/python.md"  # test_docstrings.py runs its examples
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return re.findall(r"(?ms)^```(console|pycon|python)\n(.*?)^```", page.read_text("utf-8"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page != PYTHON_REFERENCE], ids=name_of
)
def test_examples(page, cli, monkeypatch):
    Path("examples").symlink_to(EXAMPLES)
    monkeypatch.setitem(sys.modules, "__main__", module := types.ModuleType("__main__"))
    for language, text in blocks(page):
        if language == "python":
            exec(text, vars(module))
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(text, vars(module), page.name, None, 0)
            report = []
            doctest.DocTestRunner(optionflags=LOOSELY).run(
                test, out=report.append, clear_globs=False
            )
            vars(module).update(test.globs)
            assert not report, "".join(report)
        else:
            for command, expected in re.findall(r"(?m)^\$ bnframe (.*)\n((?:(?!\$ ).*\n)*)", text):
                run = cli(*shlex.split(command))
                assert doctest.OutputChecker().check_output(expected, run.err + run.out, LOOSELY), (
                    f"$ {command}\n{run.err}{run.out}"
                )


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_generated_pages_are_up_to_date():
    pytest.importorskip("sklearn")
    for name, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert (ROOT / "docs/reference" / name).read_text("utf-8") == text, "run docs/generate.py"


def test_the_reference_covers_the_plugin_interface():
    reference = (ROOT / "docs/reference/plugins.md").read_text("utf-8")
    assert [name for name in bnframe.plugin.__all__ if f"`{name}" not in reference] == []


def test_the_architecture_names_every_folder_and_only_files_that_exist():
    page = (ROOT / "docs/explanation/architecture.md").read_text("utf-8")
    folders = [path.parent.name for path in ROOT.glob("bnframe/*/__init__.py")]
    assert [folder for folder in folders if f" {folder}/ " not in page] == []
    sources = [
        path.as_posix()
        for package in ("bnframe", "formats", "plugins", "tests")
        for path in (ROOT / package).rglob("*.py")
    ]
    for name in re.findall(r"`([\w/]+\.py)`", page):
        assert any(source.endswith(f"/{name}") for source in sources), name
