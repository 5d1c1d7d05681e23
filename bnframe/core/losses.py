"""The record of what reading or writing a file format dropped or changed in a network."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from bnframe.core.errors import listing
from bnframe.core.results import Result


@dataclass(frozen=True)
class Loss(Result):
    """One thing that was dropped or changed in reading or writing a network.

    `save` returns a list of these. An importer or exporter adds one to its `losses` for each
    thing that it cannot carry over. `str(loss)` describes it in one line.

    Args:
        kind: What happened. The thing was "dropped", "renamed", "expanded" from a compact form
            into a full table, or "changed" in some other way.
        what: A field of a variable or network ("name", "states", "label", "description",
            "position", "edges" or "properties"), "table", "order", or a format's word for
            something that networks do not have.
        variable: The name of the variable concerned, or None for the network as a whole.
        old: For a renaming, the name before it. Otherwise a detail to show, or None.
        new: For a renaming, the name after it. Otherwise None.

    Example:
        >>> print(bf.Loss("renamed", "states", "Age", old="<30", new="_30"))
        renamed states: '<30' to '_30' in Age
        >>> print(bf.Loss("dropped", "description"))
        dropped description: the network
    """

    kind: Literal["dropped", "renamed", "expanded", "changed"]
    what: str
    variable: str | None = None
    old: str | None = None
    new: str | None = None

    def __str__(self) -> str:
        return summary([self])[0]


def subject(loss: Loss) -> str:
    """What was lost, in a message's words. "Edges" would read as if arcs were lost."""
    return "interval bounds" if loss.what == "edges" else loss.what


def is_among(loss: Loss, kinds: Iterable[str]) -> bool:
    """Whether a user has named this loss: by what happened, by what it happened to, or by both."""
    whats = {_words(loss.what), _words(subject(loss))}
    names = {loss.kind, *whats, *(f"{loss.kind} {what}" for what in whats)}
    return any(_words(kind) in names for kind in kinds)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def summary(losses: Iterable[Loss]) -> list[str]:
    """One line for each kind of loss, with a few examples."""
    groups: dict[tuple[str, str], list[str]] = {}
    for loss in losses:
        groups.setdefault((loss.kind, subject(loss)), []).append(_example(loss))

    lines = []
    for (kind, what), examples in groups.items():
        distinct = dict.fromkeys(examples)
        lines.append(f"{kind} {what}: {listing(distinct, 4)}")
    return lines


def _example(loss: Loss) -> str:
    """Where a loss happened, with its detail or its two names."""
    where = "the network" if loss.variable is None else loss.variable
    if loss.new is not None:
        renaming = f"{loss.old!r} to {loss.new!r}"
        if loss.old == loss.variable:  # the variable itself was renamed
            return renaming
        return f"{renaming} in {where}"
    if loss.old is not None:
        return f"{where} ({loss.old})"
    return where
