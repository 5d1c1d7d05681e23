import json
from dataclasses import dataclass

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


@pytest.fixture(autouse=True)
def _built_ins_only(monkeypatch, tmp_path):
    """Each test has a folder of its own, and leaves no plugin registered."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BNFRAME_NO_PLUGINS", "1")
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
