"""Every built-in passes the conformance kit, and a command with no help does not."""

import pytest

from bnframe.hooks.registry import REQUIRED, registry
from bnframe.testing import check
from planted import checked, failures

BUILT_IN = sorted(
    {entry.name for role in REQUIRED for entry in registry().entries(role) if entry.built_in}
)


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_ins_conform(name):
    report = check(name)
    assert report.passed, str(report)
    skipped = [each.check for each in report.outcomes if each.status != "passed"]
    assert skipped == {"polytree": ["loops"], "loopy": ["calibration"]}.get(name, [])


def test_a_command_without_help_is_caught():
    def silent():
        pass

    assert list(failures(checked(command=silent))) == ["help"]
