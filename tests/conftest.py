import gc
import json
import os
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import bnframe as bf
from bnframe.cli.main import main
from bnframe.hooks.registry import registry
from support import EXAMPLES

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_configure():
    # An idle thread of OpenBLAS or OpenMP spins, on the core that another of xdist's workers needs.
    # The workers start after this, and so do the processes that tests start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # By default, garbage is collected after every 700 new objects, which takes 4% of the time.
    gc.set_threshold(20_000)


def pytest_collection_finish():
    """The imported modules live to the end, so the garbage collector need not visit them again."""
    gc.freeze()


@cache
def _entry_points(group, search_path):
    """Finding them takes longer than most tests do. A test that adds some also changes the path."""
    return metadata.entry_points(group=group)


@pytest.fixture(autouse=True)
def _built_ins_only(monkeypatch, tmp_path):
    """Each test has a folder of its own, and leaves no plugin registered."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BNFRAME_NO_PLUGINS", "1")
    remembered = SimpleNamespace(entry_points=lambda group: _entry_points(group, tuple(sys.path)))
    monkeypatch.setattr("bnframe.hooks.registry.metadata", remembered)
    registry.cache_clear()
    yield
    registry.cache_clear()


@pytest.fixture(scope="session")
def burglary():
    return bf.load(EXAMPLES / "burglary.bif")


@pytest.fixture(scope="session")
def credit():
    return bf.load(EXAMPLES / "credit.bif")


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Run(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)
