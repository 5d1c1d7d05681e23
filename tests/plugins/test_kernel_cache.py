"""A kernel is compiled again when what it uses changes, and a user at a terminal is told."""

import os
import subprocess
import sys

PROGRAM = """
import sys
from bnframe.plugin import kernel
from constants import FACTOR

@kernel
def scaled(number):
    return FACTOR * number

sys.stderr.isatty = lambda: True
print(scaled(10))
"""


def test_a_constant_from_another_file_is_never_stale(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(factor):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", tmp_path / "program.py"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return int(done.stdout), "compiling kernels" in done.stderr

    assert [run(2), run(2), run(3)] == [(20, True), (20, False), (30, True)]
