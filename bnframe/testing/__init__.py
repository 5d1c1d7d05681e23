"""The conformance kit: `check("my-backend")` in a test, or `bnframe plugins check my-backend`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Literal

from bnframe.core import progress
from bnframe.core.errors import BnframeError, DeclinedError, UnknownNameError, muted, suggestion
from bnframe.hooks.registry import REQUIRED, Entry, registry
from bnframe.testing import backends, commands, formats, learners, scores

__all__ = ["Outcome", "Report", "check"]

_SUITES = {
    "backend": backends.checks,
    "learner": learners.checks,
    "score": scores.checks,
    "importer": formats.importer_checks,
    "exporter": formats.exporter_checks,
    "command": commands.checks,
}


@dataclass(frozen=True)
class Outcome:
    """The result of one check. `known` is a failure that the component declares and explains."""

    role: str
    check: str
    status: Literal["passed", "skipped", "known", "failed"]
    detail: str = ""


@dataclass(frozen=True)
class Report:
    """The outcome of every check that applies to the components of one name."""

    outcomes: Sequence[Outcome]

    @property
    def passed(self) -> bool:
        """Whether no check failed and, in each role, at least one passed."""
        roles = {outcome.role for outcome in self.outcomes}
        shown = {outcome.role for outcome in self.outcomes if outcome.status == "passed"}
        return roles == shown and all(outcome.status != "failed" for outcome in self.outcomes)

    def __str__(self) -> str:
        lines = [
            f"{each.status:8} {each.role}: {each.check}"
            + indent(f"\n{each.detail}".rstrip(), " " * 9)
            for each in self.outcomes
        ]
        failed = any(outcome.status == "failed" for outcome in self.outcomes)
        verdict = "PASSED" if self.passed else "FAILED" if failed else "FAILED: no check passed"
        return "\n".join([*lines, verdict])


def check(name: str) -> Report:
    """Check every component of this name. Its declared capabilities choose the checks."""
    everything = [entry for role in REQUIRED for entry in registry().entries(role)]
    if not (entries := [entry for entry in everything if entry.name == name]):
        hint = suggestion(name, dict.fromkeys(entry.name for entry in everything))
        faults = "".join(f" ({fault})" for fault in registry().faults())
        raise UnknownNameError(f"no component is called {name!r}; {hint}{faults}")
    return Report([outcome for entry in entries for outcome in _outcomes(entry)])


def _outcomes(entry: Entry) -> Iterator[Outcome]:
    known = getattr(entry.component, "known_failures", {})
    for title, run in _SUITES[entry.role](entry):
        progress.report(f"checking {title}")
        status, detail = _result(run)
        if status == "failed" and known.get(title):
            status, detail = "known", known[title]
        yield Outcome(entry.role, title, status, detail)


def _result(run: Callable[[], None]) -> tuple[Literal["passed", "skipped", "known", "failed"], str]:
    try:
        with (
            muted(),
            progress.heard_by(None),
        ):
            run()
    except DeclinedError as refusal:
        return (
            ("skipped", str(refusal))
            if str(refusal)
            else ("failed", "it declined, and gave no reason")
        )
    except (AssertionError, BnframeError) as failure:
        return "failed", str(failure)
    except Exception as crash:  # such as from a result of the wrong shape
        return "failed", f"{type(crash).__name__}: {crash}"
    return "passed", ""
