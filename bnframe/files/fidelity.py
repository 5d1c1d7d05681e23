"""Compares a network with the copy that was read back from its file.

Every difference must be accounted for by a `Loss` that the exporter reported.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bnframe.core.distributions import same_numbers
from bnframe.core.losses import Loss
from bnframe.core.network import Network
from bnframe.core.slices import DYNAMIC
from bnframe.core.tables import DENSE
from bnframe.core.variables import Variable

_Renames = dict[tuple[str, str | None, str | None], str]
"""The new name for each field, variable and old name."""
_Reported = set[tuple[str, str | None]]
"""Each field and variable with a loss other than a renaming. None stands for every variable."""


def unreported_changes(original: Network, copy: Network, losses: Sequence[Loss]) -> list[str]:
    """Name whatever is missing or different in the copy, unless a loss accounts for it."""
    reported = {(loss.what, loss.variable) for loss in losses if loss.kind != "renamed"}
    changes = list(_changes(original, copy, {}, reported))
    renames = _renames(losses)
    if not changes or not renames:
        return changes
    # Some formats give the original names back and some keep the new ones, so try both.
    changes_after_renaming = list(_changes(original, copy, renames, reported))
    return min(changes, changes_after_renaming, key=len)


def expanded_gates(original: Network, copy: Network, losses: Sequence[Loss]) -> list[str]:
    """The gates that came back as full tables, without a loss that says so."""
    if original.kinds <= {DENSE}:
        return []
    renames = _renames(losses)
    reported = {loss.variable for loss in losses if loss.kind == "expanded"}
    expanded = []
    for name in original:
        copied_name = name if name in copy else renames.get(("name", name, name), name)
        was_gate = original.distribution(name).kind != DENSE
        if was_gate and name not in reported and copy.distribution(copied_name).kind == DENSE:
            expanded.append(name)
    return expanded


def _renames(losses: Sequence[Loss]) -> _Renames:
    return {(loss.what, loss.variable, loss.old): loss.new for loss in losses if loss.new}


def _changes(
    original: Network, copy: Network, renames: _Renames, reported: _Reported
) -> Iterator[str]:
    copied_names = {name: renames.get(("name", name, name), name) for name in original}
    missing_or_extra = set(copied_names.values()) ^ set(copy)
    if missing_or_extra:
        for name in sorted(missing_or_extra):
            yield f"the variable {name}"
        return
    if list(copied_names.values()) != list(copy) and ("order", None) not in reported:
        yield "the order of the variables"

    if DYNAMIC in original.kinds ^ copy.kinds:
        yield "whether the last slice repeats"
    for field in ("name", "description", "properties"):
        was_renamed = renames.get((field, None, original.name)) == copy.name
        if not (_is_kept(original, copy, field) or was_renamed or (field, None) in reported):
            yield f"the network's {field}"

    for name, variable in original.items():
        copied = copy[copied_names[name]]
        states = [renames.get(("states", name, state), state) for state in variable.states]
        parents = [copied_names[parent] for parent in variable.parents]
        is_same = {
            "states": list(copied.states) == states,
            "parents": list(copied.parents) == parents,
            "table": same_numbers(original.distribution(name), copy.distribution(copied.name)),
            "label": variable.label in ("", copied.label or copied.name),
        }
        for field in ("description", "position", "edges", "properties"):
            is_same[field] = _is_kept(variable, copied, field)
        for field, same in is_same.items():
            if not (same or (field, name) in reported or (field, None) in reported):
                yield f"the {field} of {name}"


def _is_kept(original: Network | Variable, copy: Network | Variable, field: str) -> bool:
    """Whether the copy has all that the original has in a field.

    It may have more, since a format may add to what it is given, as XDSL adds positions.
    """
    if field == "properties":
        return original.properties.items() <= copy.properties.items()
    value = getattr(original, field)
    return not value or value == getattr(copy, field)
