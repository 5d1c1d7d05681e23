"""Checks of importers and exporters."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bnframe.core.canonical import noisy_or
from bnframe.core.decisions import Utility, utility
from bnframe.core.distributions import DIAGRAM_KINDS
from bnframe.core.equations import Equation, equation
from bnframe.core.errors import BnframeError, DeclinedError, FormatError, PluginError, TooLargeError
from bnframe.core.gates import NoisyMax
from bnframe.core.gaussians import Gaussian, gaussian, gaussian_from_rows
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.slices import DYNAMIC
from bnframe.core.variables import Variable
from bnframe.files.transfer import render
from bnframe.hooks.documents import Export, Source
from bnframe.hooks.registry import Entry, registry
from bnframe.kinds.admission import declared_kinds
from bnframe.testing.scenarios import (
    ISLANDS,
    UNSORTED,
    Scenario,
    check_each,
    network_of,
    random_model,
)
from bnframe.testing.solvers import random_diagram
from bnframe.testing.truth import Checks, expect, run_all

_PLAIN = network_of(random_model(UNSORTED, [2, 2, 2, 2], seed=0))
_AWKWARD_NAMES = (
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
# The two equations of each pair differ in one detail that an exporter might lose.
_EQUATIONS = (
    ("Normal(X, 2)", "Normal(X, 2.0000000001)"),
    ("Uniform(X, 9)", "Normal(X, 9)"),
    ("Exp(X) - (Y - 1)", "Exp(X) - Y - 1"),
    ("X / (Y * 2)", "X / Y * 2"),
    ("(-X)^2", "-(X^2)"),
    ("If(X < Y, X, 1)", "If(X <= Y, X, 1)"),
    ('If(A = "a0", X * Y, 1)', 'If(A = "a1", X * Y, 1)'),
)


def exporter_checks(entry: Entry) -> Checks:
    """Whatever an exporter is given, it must write it, report its loss, or refuse it."""
    shapes = {
        "parent order": random_model(UNSORTED, [2, 2, 2, 2], seed=0),
        "zeros and one-state variables": random_model(UNSORTED, [1, 3, 2, 3], seed=1, zeros=0.4),
        "disconnected parts": random_model(ISLANDS, [2, 3, 2, 2, 3], seed=2),
    }
    for title, model in shapes.items():
        yield title, partial(check_each, [Scenario(model)], partial(_keeps_shape, entry))
    yield "awkward names", partial(_keeps_awkward_names, entry)
    yield "loss reports", partial(_reports_losses, entry)
    kinds = declared_kinds(entry.component)
    if NoisyMax.kind in kinds:
        yield "gates", partial(_keeps_gates, entry)
    if Gaussian.kind in kinds:
        yield "gaussians", partial(_keeps_gaussians, entry, [])
        yield "hybrid networks", partial(_keeps_gaussians, entry, ["B", "A"])
    if Equation.kind in kinds:
        yield "equations", partial(_keeps_equations, entry)
    if kinds >= DIAGRAM_KINDS:
        yield "influence diagrams", partial(_keeps_diagrams, entry)
    if DYNAMIC in kinds:
        yield "dynamic networks", partial(_keeps_slices, entry)


def importer_checks(entry: Entry) -> Checks:
    """An importer must refuse what is not its format, and read what its exporter writes."""
    yield "other content", partial(_refuses_garbage, entry)
    exporter = registry().counterpart(entry, "exporter")
    if exporter is not None:
        yield "its own files, whole and cut short", partial(_reads_own_files, entry, exporter)


def _write(entry: Entry, network: Network) -> tuple[bytes, Export]:
    """The file's content, and the export with its losses. A refusal skips the check."""
    export = Export(network)
    try:
        with entry.catching_crashes():
            content = entry.component().write(export)
    except FormatError as refusal:
        raise DeclinedError(str(refusal)) from None
    expect(
        isinstance(content, str | bytes) and content,
        f"write returned {content!r:.40}, not text or bytes",
    )
    return content.encode() if isinstance(content, str) else content, export


def _expect_round_trip(entry: Entry, network: Network) -> None:
    """Writing is repeatable, and the file reads back with no change that was not reported."""
    first, _ = _write(entry, network)
    second, _ = _write(entry, network)
    expect(first == second, "the same network gave two different files")
    # `render` reads the file back and compares, if the format has an importer.
    render(Export(network), entry, entry.component())


def _keeps_shape(entry: Entry, scenario: Scenario) -> None:
    """Even with no importer, another table or order of parents must give another file."""
    network = network_of(scenario.model)
    _expect_round_trip(entry, network)
    for name, variable in network.items():
        table = np.asarray(network.table(name))
        if not np.array_equal(table, table[..., ::-1]):
            mirrored = network.replace(tables={name: table[..., ::-1]})
            _expect_written_or_reported(entry, network, mirrored, "table")
        if len(variable.parents) > 1 and len(set(table.shape[:-1])) == 1:
            # The same numbers under parents in another order are another distribution.
            parents = list(scenario.model.parents)
            child = scenario.model.names.index(name)
            parents[child] = parents[child][::-1]
            reordered = network_of(Model(scenario.model.names, parents, scenario.model.tables))
            _expect_written_or_reported(entry, network, reordered, "parents", "table")


def _expect_written_or_reported(
    entry: Entry, network: Network, changed: Network, *fields: str
) -> None:
    """A change must either show in the file, or be reported as a loss of one of `fields`."""
    changed_content, export = _write(entry, changed)
    if any(loss.what in fields for loss in export.losses):
        return
    content, _ = _write(entry, network)
    expect(
        changed_content != content, f"it drops the {fields[0]} and adds no Loss to export.losses"
    )


def _keeps_awkward_names(entry: Entry) -> None:
    refusals = []
    for name in _AWKWARD_NAMES:
        network = Network().add(name, [name, "other"], [0.25, 0.75])
        network = network.add("B", ["b0", "b1"], [[0.5, 0.5], [0.125, 0.875]], parents=[name])
        try:
            _expect_round_trip(entry, network)
        except DeclinedError as refusal:  # a clear refusal loses nothing
            refusals.append(refusal)
        except BnframeError as error:
            raise AssertionError(f"{error}\nwith a variable and a state called {name!r}") from None
    if len(refusals) == len(_AWKWARD_NAMES):
        raise refusals[0]


def _with_one_field_changed() -> Iterator[tuple[str, Network]]:
    """Each field that may be lost, with a network that differs from `_PLAIN` only there."""
    first, *others = _PLAIN.values()
    changes: dict[str, Any] = _DETAILS | {"states": ("t0", "t1")}
    for field, value in changes.items():
        yield field, _PLAIN.replace(variables=[replace(first, **{field: value}), *others])
    yield "table", _PLAIN.replace(tables={first.name: [0.1234567890123, 0.8765432109877]})
    yield "name", _PLAIN.replace(name="model")
    yield "description", _PLAIN.replace(description="About it")
    yield "properties", _PLAIN.replace(properties={"author": "nobody"})


def _reports_losses(entry: Entry) -> None:
    def check_field(field: str, network: Network) -> None:
        _expect_written_or_reported(entry, _PLAIN, network, field)
        _expect_round_trip(entry, network)

    run_all(partial(check_field, field, network) for field, network in _with_one_field_changed())


def _keeps_gates(entry: Entry) -> None:
    checks = (_keeps_small_gate, _keeps_wide_gate)
    run_all(partial(check, entry) for check in checks)


def _keeps_small_gate(entry: Entry) -> None:
    """Other effects, another leak or another order of strength must each give another file."""
    causes = Network().add("A", ["a0", "a1"], [0.25, 0.75])
    causes = causes.add("B", ["b0", "b1", "b2"], [0.5, 0.125, 0.375])
    rows = np.array(
        [
            [0.5, 0.375, 0.125],
            [0.0, 0.0, 1.0],
            [0.25, 0.125, 0.625],
            [0.0, 0.0, 1.0],  # B's harmless state is not its last
            [0.0, 0.75, 0.25],
            [0.0625, 0.125, 0.8125],
        ]
    )
    gate = NoisyMax(rows, parent_sizes=(2, 3), order=(0, 1, 2))
    network = causes.add("C", ["c0", "c1", "c2"], gate, parents=["A", "B"])
    _expect_round_trip(entry, network)

    other_effects = replace(gate, rows=rows[[0, 1, 4, 3, 2, 5]])
    other_leak = replace(gate, rows=rows[[0, 1, 2, 3, 4, 0]])
    other_order = replace(gate, order=(1, 0, 2))
    no_harmless_state = replace(gate, rows=rows[[0, 2, 2, 3, 4, 5]])
    for other_gate in (other_effects, other_leak, other_order, no_harmless_state):
        changed = network.replace(tables={"C": other_gate})
        with suppress(DeclinedError):  # a format may refuse the gates that it cannot hold
            _expect_written_or_reported(entry, network, changed, "table")
            _expect_round_trip(entry, changed)


def _keeps_wide_gate(entry: Entry) -> None:
    """An exporter that takes gates must not need their full tables."""
    chances = {f"Cause{number}": (number + 1) / 64 for number in range(40)}
    causes = [Variable(name, ["yes", "no"]) for name in chances]
    network = Network(causes, dict.fromkeys(chances, (0.25, 0.75)))
    gate = noisy_or(chances, leak=0.125, compact=True)
    network = network.add("Finding", ["yes", "no"], gate, parents=list(chances))
    try:
        _expect_round_trip(entry, network)
    except TooLargeError as error:
        raise AssertionError(f"it declares the kind noisy-max, and yet: {error}") from None


def _keeps_gaussians(entry: Entry, discrete: list[str]) -> None:
    """Each number of a Gaussian must reach the file, with these discrete parents or with none."""
    network = Network()
    for name in sorted(discrete):
        network = network.add(name, [f"{name.lower()}0", f"{name.lower()}1"], [0.25, 0.75])
    network = network.add("X", (), gaussian(-1.5, sd=0.5)).add("Y", (), gaussian(0.125, sd=3))
    # The parents are out of the network's order, and the two sorts alternate.
    parents = ["Y", *discrete[:1], "X", *discrete[1:]]
    sizes = [len(network[parent].states) for parent in parents]
    shape = (*filter(None, sizes), 4)
    rows = np.arange(2.0, 2 + np.prod(shape)).reshape(shape) / 8 * [1, -1, 1, 1]
    network = network.add("Z", (), gaussian_from_rows(rows, sizes), parents=parents)
    _expect_round_trip(entry, network)

    # The changes are small, to show rounding, and exact in binary, even when an sd is squared.
    last_row = (-1,) * len(discrete)
    changes = [(column, number + 2**-20) for column, number in enumerate(rows[last_row])]
    for column, number in [*changes, (-1, 0.0)]:
        other = rows.copy()
        other[last_row][column] = number
        changed = network.replace(tables={"Z": gaussian_from_rows(other, sizes)})
        with suppress(DeclinedError):  # a format may refuse an sd of 0
            _expect_written_or_reported(entry, network, changed, "table")
            _expect_round_trip(entry, changed)


def _keeps_equations(entry: Entry) -> None:
    causes = Network().add("A", ["a0", "a1"], [0.25, 0.75])
    causes = causes.add("X", (), equation("Normal(1, 2)")).add("Y", (), equation("Normal(3, 4)"))

    def check_pair(texts: tuple[str, str]) -> None:
        parents = [name for name in "YAX" if name in texts[0]]
        first, second = (causes.add("Z", (), equation(text), parents=parents) for text in texts)
        try:
            _expect_written_or_reported(entry, first, second, "table")
            _expect_round_trip(entry, first)
            _expect_round_trip(entry, second)
        except DeclinedError:
            raise
        except (AssertionError, BnframeError) as error:
            raise AssertionError(f"{error}\nwith the equations {' and '.join(texts)}") from None

    run_all(partial(check_pair, texts) for texts in _EQUATIONS)


def _keeps_diagrams(entry: Entry) -> None:
    """A utility's numbers, what is barred, and whether decisions remember must reach the file."""
    graph = {"A": "", "D1": "A", "B": "D1", "D2": "B", "U1": "D2 A", "U2": "D1"}
    network = random_diagram(graph, seed=0)
    _expect_round_trip(entry, network)
    held = network.distribution("U1")
    assert isinstance(held, Utility)
    others = [
        network.replace(tables={"U1": utility(held.values.T)}),
        network.replace(tables={"U1": utility(held.values + 2**-20)}),
        random_diagram(graph, seed=0, barring=True),
        random_diagram(graph, seed=0, remembers=False),
    ]
    for other in others:
        with suppress(DeclinedError):  # a format may refuse what is barred, or limited memory
            _expect_written_or_reported(entry, network, other, "table")
            _expect_round_trip(entry, other)


def _keeps_slices(entry: Entry) -> None:
    """Each slice's table must reach the file, and so must the fact that the last slice repeats."""
    states = ["yes", "no"]
    static = Network().add("Rain[0]", states, [0.25, 0.75])
    static = static.add("Rain[1]", states, [[0.75, 0.25], [0.125, 0.875]], parents=["Rain[0]"])
    network = static.as_dynamic()
    _expect_round_trip(entry, network)
    _expect_written_or_reported(entry, static, network, "dynamic")
    for name in network:
        mirrored = network.replace(tables={name: np.asarray(network.table(name))[..., ::-1]})
        _expect_written_or_reported(entry, network, mirrored, "table")


def _try_to_read(entry: Entry, source: Source) -> Network | None:
    """The network, or None if the importer refuses as it should."""
    data = source.data
    try:
        with entry.catching_crashes():
            network: Network = entry.component().read(source)
    except PluginError as crash:
        raise AssertionError(f"{crash}\non {data[-200:]!r}; it should raise FormatError") from None
    except BnframeError:
        return None
    expect(isinstance(network, Network), f"it returns {network!r:.40} for {data[-200:]!r}")
    return network


def _refuses_garbage(entry: Entry) -> None:
    for data in _GARBAGE:
        expect(_try_to_read(entry, Source(data)) is None, f"it reads a network from {data!r}")
        expect(not entry.component().recognizes(Source(data)), f"it claims to recognise {data!r}")


def _reads_own_files(entry: Entry, exporter: Entry) -> None:
    data, _ = _write(exporter, _PLAIN)
    expect(
        entry.component().recognizes(Source(data)), "it does not recognise what its exporter writes"
    )
    whole = _try_to_read(entry, Source(data))
    if whole is None:
        raise AssertionError("it does not read what its exporter writes")
    for end in range(1, len(data), 7):
        source = Source(data[:end])
        part = _try_to_read(entry, source)
        if part is None or source.losses:
            continue
        # A file that is cut between two variables may be a valid file with fewer of them.
        # The variables that it does have must be unchanged.
        for name in part:
            expect(
                name in whole and np.array_equal(part.table(name), whole.table(name)),
                f"from a file that ends in {data[:end][-60:]!r} it reads another table for {name}, "
                "and neither raises FormatError nor reports a Loss",
            )
