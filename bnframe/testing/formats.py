"""Checks of importers and exporters."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from bnframe.documents import Export, Source
from bnframe.errors import BnframeError, DeclinedError, FormatError, PluginError
from bnframe.files.transfer import render
from bnframe.network import Network
from bnframe.registry import Entry, registry
from bnframe.testing.scenarios import ISLANDS, UNSORTED, Scenario, network_of, over, random_model
from bnframe.testing.truth import Checks, expect

_PLAIN = network_of(random_model(UNSORTED, [2, 2, 2, 2], seed=0))
_AWKWARD = (
    "a b",
    "x,y",
    'say "no"',
    "(1)",
    "[b]",
    "table",
    "None",
    "1",
    "1.5",
    "été",
    "水",
    "<&>",
    "a\\",
    "%;{",
)
_DETAILS = {
    "label": "A label",
    "description": "What it means",
    "position": (30.0, 40.0),
    "edges": (0.0, 1.5, 4.0),
    "properties": {"unit": "kg"},
}
_GARBAGE = (b"nothing of the kind", b"\x00\xff\xfe\x01", b"{}", b"[[1]]", b"<a/>")


def exporter_checks(entry: Entry) -> Checks:
    shapes = {
        "parent order": random_model(UNSORTED, [2, 2, 2, 2], seed=0),
        "zeros and one-state variables": random_model(UNSORTED, [1, 3, 2, 3], seed=1, zeros=0.4),
        "disconnected parts": random_model(ISLANDS, [2, 3, 2, 2, 3], seed=2),
    }
    for title, model in shapes.items():
        yield (
            title,
            partial(over, [Scenario(model)], lambda s: _survives(entry, network_of(s.model))),
        )
    yield "awkward names", partial(_awkward_names, entry)
    yield "loss reports", partial(_reports_losses, entry)


def importer_checks(entry: Entry) -> Checks:
    yield "other content", partial(_refuses_garbage, entry)
    if twin := next((e for e in registry().entries("exporter") if e.name == entry.name), None):
        yield "its own files, whole and cut short", partial(_reads_own, entry, twin)


def _written(entry: Entry, network: Network) -> tuple[bytes, Export]:
    export = Export(network)
    try:
        with entry.blamed():
            content = entry.component().write(export)
    except FormatError as refusal:
        raise DeclinedError(str(refusal)) from None
    expect(
        isinstance(content, str | bytes) and content,
        f"write returned {content!r:.40}, not text or bytes",
    )
    return content.encode() if isinstance(content, str) else content, export


def _survives(entry: Entry, network: Network) -> None:
    """Rendering reads the file back, if the format has an importer, and compares."""
    expect(
        _written(entry, network)[0] == _written(entry, network)[0],
        "the same network gave two different files",
    )
    render(Export(network), entry, entry.component())


def _awkward_names(entry: Entry) -> None:
    for name in _AWKWARD:
        network = Network().add(name, [name, "other"], [0.25, 0.75])
        network = network.add("B", ["b0", "b1"], [[0.5, 0.5], [0.125, 0.875]], parents=[name])
        try:
            with contextlib.suppress(DeclinedError):  # a clear refusal loses nothing
                _survives(entry, network)
        except BnframeError as error:
            raise AssertionError(f"{error}\nwith a variable and a state called {name!r}") from None


def _variations() -> Iterator[tuple[str, Network]]:
    first, *others = _PLAIN.values()
    changes: dict[str, Any] = _DETAILS | {"states": ("t0", "t1")}
    for field, value in changes.items():
        yield field, _PLAIN.replace(variables=[replace(first, **{field: value}), *others])
    yield "table", _PLAIN.replace(tables={first.name: [0.1234567890123, 0.8765432109877]})
    yield "name", _PLAIN.replace(name="model")
    yield "description", _PLAIN.replace(description="About it")
    yield "properties", _PLAIN.replace(properties={"author": "nobody"})


def _reports_losses(entry: Entry) -> None:
    """Even with no importer, a change that leaves the file as it was must have been lost."""
    plain = _written(entry, _PLAIN)[0]
    for field, network in _variations():
        content, export = _written(entry, network)
        reported = any(loss.what == field for loss in export.losses)
        expect(
            content != plain or reported, f"it drops the {field} and adds no Loss to export.losses"
        )
        _survives(entry, network)


def _attempt(entry: Entry, data: bytes) -> Network | None:
    """The network, or None if the importer refuses as it should."""
    try:
        with entry.blamed():
            network: Network = entry.component().read(Source(data))
    except PluginError as crash:
        raise AssertionError(f"{crash}\non {data[-200:]!r}; it should raise FormatError") from None
    except BnframeError:
        return None
    return network


def _refuses_garbage(entry: Entry) -> None:
    for data in _GARBAGE:
        expect(not _attempt(entry, data), f"it reads a network from {data!r}")
        expect(not entry.component().recognizes(Source(data)), f"it claims to recognise {data!r}")


def _reads_own(entry: Entry, exporter: Entry) -> None:
    data = _written(exporter, _PLAIN)[0]
    expect(
        entry.component().recognizes(Source(data)), "it does not recognise what its exporter writes"
    )
    expect(isinstance(_attempt(entry, data), Network), "it does not read what its exporter writes")
    for end in range(1, len(data), 7):
        _attempt(entry, data[:end])
