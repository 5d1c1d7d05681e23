"""Compares a network with what was read back from its file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from bnframe.core.losses import Loss
from bnframe.core.network import Network
from bnframe.core.variables import Variable

_Renames = dict[tuple[str, str | None, str | None], str]


def unreported_changes(original: Network, copy: Network, losses: Sequence[Loss]) -> list[str]:
    """Whatever the copy lacks or has otherwise that no loss accounts for."""
    renames = {(loss.what, loss.variable, loss.old): loss.new for loss in losses if loss.new}
    excused = {(loss.what, loss.variable) for loss in losses if loss.kind != "renamed"}
    # Some formats give the original names back and some keep the new ones.
    changes = list(_changes(original, copy, {}, excused))
    if changes and renames:
        changes = min(changes, list(_changes(original, copy, renames, excused)), key=len)
    return changes


def _changes(
    original: Network, copy: Network, renames: _Renames, excused: set[tuple[str, str | None]]
) -> Iterator[str]:
    names = {name: renames.get(("name", name, name), name) for name in original}
    if set(names.values()) != set(copy):
        yield from (f"the variable {name}" for name in sorted(set(names.values()) ^ set(copy)))
        return
    if list(names.values()) != list(copy) and ("order", None) not in excused:
        yield "the order of the variables"
    for field in ("name", "description", "properties"):
        kept = (
            _kept(original, copy, field) or renames.get((field, None, original.name)) == copy.name
        )
        if not kept and (field, None) not in excused:
            yield f"the network's {field}"
    for name, variable in original.items():
        twin = copy[names[name]]
        states = tuple(renames.get(("states", name, state), state) for state in variable.states)
        same = {
            "states": twin.states == states,
            "parents": twin.parents == tuple(names[parent] for parent in variable.parents),
            "table": np.array_equal(original.table(name), copy.table(twin.name)),
            "label": variable.label in ("", twin.label or twin.name),
        }
        for field in ("description", "position", "edges", "properties"):
            same[field] = _kept(variable, twin, field)
        for field, kept in same.items():
            if not kept and excused.isdisjoint({(field, name), (field, None)}):
                yield f"the {field} of {name}"


def _kept(original: Network | Variable, copy: Network | Variable, field: str) -> bool:
    """A format may add to what it is given, as GeNIe's adds positions."""
    if field == "properties":
        return original.properties.items() <= copy.properties.items()
    value = getattr(original, field)
    return not value or value == getattr(copy, field)
