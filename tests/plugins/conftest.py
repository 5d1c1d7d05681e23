import importlib
from pathlib import Path

import pytest

from bnframe.hooks.registry import registry


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a package that is found by its entry point, as an installed one is."""

    def add(package, module, folder, source=None):
        if source is not None:
            Path(folder, f"{module}.py").write_text(source)
        (record := Path(folder, f"{package.replace('-', '_')}-0.1.dist-info")).mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 0.1\n")
        (record / "entry_points.txt").write_text(f"[bnframe]\n{module} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path / folder)
        importlib.invalidate_caches()
        registry.cache_clear()

    monkeypatch.delenv("BNFRAME_NO_PLUGINS")
    yield add
    registry.cache_clear()
