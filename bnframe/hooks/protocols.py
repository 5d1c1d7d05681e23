"""What a component must do in each role. docs/reference/plugins.md is the longer account.

A backend, a learner or an exporter may also have `kinds`, a class attribute with the kinds of
distribution that it takes. Without it, the component is given full tables only.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from bnframe.core.diagrams import InfluenceDiagram, Solution
from bnframe.core.network import Network
from bnframe.core.queries import Beliefs, Preparation, Query
from bnframe.hooks.documents import Export, Source
from bnframe.hooks.tasks import Fit, Task
from bnframe.hooks.tasks import Score as Score  # it lives beside Task, which holds one


class Solver(Protocol):
    """A prepared network. It keeps nothing from one query to the next, and threads may share it."""

    def marginals(self, query: Query, /) -> Beliefs:
        """Answer, or raise ImpossibleEvidenceError or DeclinedError."""


class Backend(Protocol):
    """An inference algorithm. It may also have `cost(request) -> Cost`."""

    @property
    def capabilities(self) -> Collection[str]:
        """Some of `CAPABILITIES` in `specifications.py`, as a class attribute."""

    def prepare(self, request: Preparation, /) -> Solver:
        """Do the work that queries share, or raise DeclinedError."""


class DecisionSolver(Protocol):
    """A way to find the best policies of an influence diagram."""

    def prepare(self, diagram: InfluenceDiagram, /) -> Callable[[Query], Solution]:
        """Give a function that solves the diagram under a query's findings.

        Evidence on a decision means that it has been taken. No finding is on a consequence of an
        open decision. The function may raise ImpossibleEvidenceError or DeclinedError, and threads
        may share it.
        """


class Learner(Protocol):
    """A way to get a network from rows."""

    @property
    def capabilities(self) -> Collection[str]:
        """Such as `structure`, `missing` and `hidden`, as a class attribute."""

    def learn(self, task: Task, /) -> Fit:
        """Learn, or raise DeclinedError."""


class Importer(Protocol):
    """A reader of one file format."""

    @property
    def extensions(self) -> Sequence[str]:
        """Such as `(".bif",)`, as a class attribute."""

    def recognizes(self, source: Source, /) -> bool:
        """Whether the content looks like this format, whatever the file is called."""

    def read(self, source: Source, /) -> Network:
        """Read, adding to `source.losses`, or raise FormatError."""


class Exporter(Protocol):
    """A writer of one file format."""

    @property
    def extensions(self) -> Sequence[str]:
        """Such as `(".bif",)`, as a class attribute."""

    def write(self, export: Export, /) -> str | bytes:
        """The file's content, with each loss added to `export.losses`. Text is saved as UTF-8."""
