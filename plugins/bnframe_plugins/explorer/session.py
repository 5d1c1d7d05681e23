"""The answers to the page's requests. Nothing is remembered but the prepared engines."""

from __future__ import annotations

import itertools
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bnframe
from bnframe import BnframeWarning, Engine, Network, OptionError
from bnframe.plugin import layout, names

PICTURES = ("svg", "png", "pdf")

_MAX_ROWS = 500  # of a table, on the page
_MAX_TESTS = 8

Message = Mapping[str, Any]


class Session:
    """Each public method takes the JSON of a request and returns that of its reply."""

    def __init__(self, network: Network, title: str, backend: str, max_memory: str) -> None:
        self._network = network
        self.title = title
        self._backend = backend
        self._max_memory = max_memory
        self._engines: dict[str, Engine] = {}
        self._lock = threading.Lock()
        self._engine({})

    def network(self, _: Message) -> Message:
        variables = [
            {key: getattr(variable, key) for key in ("name", "label", "description", "states")}
            for variable in self._network.values()
        ]
        choices = {
            "backends": ["auto", *names("backend")],
            "formats": [*PICTURES, *names("exporter")],
        }
        return {"title": self.title, "variables": variables, "backend": self._backend} | choices

    def layout(self, request: Message) -> Message:
        sizes = _field(request, "sizes", list)
        if len(sizes) != len(self._network) or not all(_is_size(size) for size in sizes):
            raise OptionError("sizes must be a width and a height for each variable")
        placed = layout(self._network, dict(zip(self._network, sizes)))
        arcs = [{"child": child, "points": points} for (_, child), points in placed.arcs.items()]
        return {"centres": list(placed.centres.values()), "arcs": arcs}

    def query(self, request: Message) -> Message:
        with self._doubts() as doubts:
            answer = self._engine(request).query(**_findings(request))
        return {
            "beliefs": _listed(answer),
            "errors": answer.standard_errors and _listed(answer.standard_errors),
            "backend": answer.backend,
            "exact": answer.exact,
            "logEvidence": answer.log_evidence,
            "warnings": doubts,
        }

    def table(self, request: Message) -> Message:
        variable = self._network[_field(request, "target", str)]
        rows = self._network.table(variable.name).reshape(-1, len(variable.states))
        keys = itertools.product(*(self._network[parent].states for parent in variable.parents))
        shown = [[*key, *(f"{p:.6g}" for p in row)] for key, row in zip(keys, rows[:_MAX_ROWS])]
        return {
            "head": [*variable.parents, *variable.states],
            "rows": shown,
            "more": len(rows) - len(shown),
        }

    def why(self, request: Message) -> Message:
        target = _field(request, "target", str)
        findings = _findings(request)
        with self._doubts() as doubts:
            account = self._engine(request).explain(target, **findings)
            tests = self._engine(request).next_test(target, **findings)
        return {
            "sentences": [*account.sentences, *dict.fromkeys(doubts)],
            "impacts": [_shown(impact, account.posterior) for impact in account.impacts],
            "tests": [asdict(test) for test in tests[:_MAX_TESTS] if test.bits],
        }

    def explanation(self, request: Message) -> Message:
        with self._doubts():
            [best] = self._engine(request).mpe(**_findings(request))
        return {"assignment": list(best.assignment.items()), "probability": best.probability}

    def download(self, request: Message) -> tuple[bytes, list[str]]:
        """A file's content, and what was lost in it."""
        format = _field(request, "format", str)
        with self._doubts() as doubts, tempfile.TemporaryDirectory() as folder:
            if format in PICTURES:
                backend = _field(request, "backend", str) or self._backend
                budget = self._max_memory
                picture = bnframe.draw(
                    self._network, backend=backend, max_memory=budget, **_findings(request)
                )
                content, losses = picture.render(format), []
            else:
                losses = bnframe.save(self._network, Path(folder, "network"), format=format)
                content = Path(folder, "network").read_bytes()
        return content, sorted({f"{loss.kind} {loss.what}" for loss in losses}) or doubts

    def _engine(self, request: Message) -> Engine:
        name = _field(request, "backend", str) or self._backend
        if name not in self._engines:
            self._engines[name] = bnframe.prepare(self._network, name, max_memory=self._max_memory)
        return self._engines[name]

    @contextmanager
    def _doubts(self) -> Iterator[list[str]]:
        """Collect warnings. Python keeps them per process, so one block runs at a time."""
        doubts: list[str] = []
        with (
            self._lock,
            warnings.catch_warnings(
                record=True, action="always", category=BnframeWarning
            ) as caught,
        ):
            yield doubts
        doubts += [str(warning.message) for warning in caught or ()]


def _shown(impact: Any, posterior: Mapping[str, float]) -> Message:
    """An impact, with how far it raised the state that it favours."""
    state = impact.towards
    rise = impact.change if state is None else posterior[state] - impact.without[state]
    return asdict(impact) | {"rise": rise}


def _field(request: Message, key: str, kind: type) -> Any:
    if not isinstance(value := request.get(key, kind()), kind):
        raise OptionError(f"{key} must be a {kind.__name__}")
    return value


def _findings(request: Message) -> Any:
    return {kind: _field(request, kind, dict) for kind in ("evidence", "do")}


def _is_size(size: Any) -> bool:
    return (
        isinstance(size, list)
        and len(size) == 2
        and all(isinstance(x, int | float) and 0 < x < 1e6 for x in size)
    )


def _listed(by_name: Mapping[str, Mapping[str, float]]) -> list[list[float]]:
    return [list(own.values()) for own in by_name.values()]
