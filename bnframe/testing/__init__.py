"""The conformance kit: `check("my-backend")` in a test, or `bnframe plugins check my-backend`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Literal

from bnframe.core import progress
from bnframe.core.errors import BnframeError, DeclinedError, UnknownNameError, muted, suggestion
from bnframe.hooks.registry import REQUIRED, Entry, names, registry
from bnframe.testing import backends, commands, formats, independence, learners, scores, solvers

__all__ = ["Outcome", "Report", "check"]

_SUITES = {
    "backend": backends.checks,
    "solver": solvers.checks,
    "learner": learners.checks,
    "score": scores.checks,
    "test": independence.checks,
    "importer": formats.importer_checks,
    "exporter": formats.exporter_checks,
    "command": commands.checks,
}


_Status = Literal["passed", "skipped", "known", "failed"]


@dataclass(frozen=True)
class Outcome:
    """The result of one check.

    Attributes:
        role: The role in which the component was checked, such as "backend".
        check: The title of the check, such as "loops".
        status: "passed" or "failed"; "skipped" if the component declined and said why; or "known"
            for a failure that the component lists in `known_failures`, a dict from the title
            of a check to the reason.
        detail: What went wrong, or the component's reason. It is empty for a check that passed.

    Example:
        >>> from bnframe.testing import check
        >>> check("bic").outcomes[0]
        Outcome(role='score', check='zeros and fractions', status='passed', detail='')
    """

    role: str
    check: str
    status: Literal["passed", "skipped", "known", "failed"]
    detail: str = ""


@dataclass(frozen=True)
class Report:
    """The outcome of every check that applies to the components of one name.

    Printing it gives a line for each check, the detail of any that did not pass, and the verdict.

    Attributes:
        outcomes: An `Outcome` for each check, in the order in which they ran.

    Example:
        >>> from bnframe.testing import check
        >>> print(check("bic"))
        passed   score: zeros and fractions
        ...
        PASSED
    """

    outcomes: Sequence[Outcome]

    @property
    def passed(self) -> bool:
        """Whether no check failed and, in each role, at least one passed."""
        roles = {outcome.role for outcome in self.outcomes}
        roles_with_a_pass = {each.role for each in self.outcomes if each.status == "passed"}
        return roles == roles_with_a_pass and not self._has_failure()

    def __str__(self) -> str:
        lines = []
        for outcome in self.outcomes:
            lines.append(f"{outcome.status:8} {outcome.role}: {outcome.check}")
            if outcome.detail.strip():
                lines.append(indent(outcome.detail.rstrip(), " " * 9))
        if self.passed:
            lines.append("PASSED")
        elif self._has_failure():
            lines.append("FAILED")
        else:
            lines.append("FAILED: no check passed")
        return "\n".join(lines)

    def _has_failure(self) -> bool:
        return any(outcome.status == "failed" for outcome in self.outcomes)


def check(name: str) -> Report:
    """Check that the components of one name keep the promises of their roles.

    A component's declared capabilities choose the checks. A backend or a decision solver is
    compared with enumeration, a learner is given rows from a known network, and a format must read
    back what it writes.

    Args:
        name: The name of a built-in, installed or registered component. If it is used in several
            roles, as by a format's importer and exporter, all of them are checked.

    Returns:
        A `Report`. A check that fails is recorded there, and raises nothing.

    Raises:
        UnknownNameError: No component has this name.
        PluginError: The component cannot be imported or made.

    Example:
        >>> from bnframe.testing import check
        >>> report = check("bic")
        >>> assert report.passed, str(report)
    """
    outcomes: list[Outcome] = []
    for entry in _entries_named(name):
        outcomes += _run_checks(entry)
    return Report(outcomes)


def _entries_named(name: str) -> list[Entry]:
    found = (registry().get(role, name) for role in REQUIRED)
    entries = [entry for entry in found if entry is not None]
    if not entries:
        valid = []
        for role in REQUIRED:
            valid += names(role)
        hint = suggestion(name, dict.fromkeys(valid))
        raise UnknownNameError(
            f"no component is called {name!r}; {hint}{registry().describe_faults()}"
        )
    if all(entry.built_in for entry in entries):
        return entries
    # A later built-in that has the plugin's name in another role is no part of that plugin.
    return [entry for entry in entries if entry.reserved or not entry.built_in]


def _run_checks(entry: Entry) -> Iterator[Outcome]:
    known_failures = getattr(entry.component, "known_failures", {})
    for title, run in _SUITES[entry.role](entry):
        progress.report(f"checking {title}")
        status, detail = _run_check(run)
        if status == "failed" and known_failures.get(title):
            status, detail = "known", known_failures[title]
        yield Outcome(entry.role, title, status, detail)


def _run_check(run: Callable[[], None]) -> tuple[_Status, str]:
    """The status and detail of one check, which runs without warnings or progress reports."""
    try:
        with muted(), progress.heard_by(None):
            run()
    except DeclinedError as refusal:
        if not str(refusal):
            return "failed", "it declined, and gave no reason"
        return "skipped", str(refusal)
    except (AssertionError, BnframeError) as failure:
        return "failed", str(failure)
    except Exception as crash:  # such as from a result of the wrong shape
        return "failed", f"{type(crash).__name__}: {crash}"
    return "passed", ""
