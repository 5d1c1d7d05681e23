"""A plugin written for release 1.0.0 still works, from Python and from the command line."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]


def test_a_component_of_each_role_works(tmp_path):
    """The public interface cannot unregister a plugin, so the checks get their own process."""
    paths = [*filter(None, [os.environ.get("PYTHONPATH")]), str(TESTS)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "BNFRAME_NO_PLUGINS": "1"}
    run = subprocess.run(
        [sys.executable, "-m", "release_1_0.plugin_checks"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
