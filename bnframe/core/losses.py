"""What a conversion could not carry over."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from bnframe.core.errors import listing


@dataclass(frozen=True)
class Loss:
    """One thing dropped or changed.

    `what` is a field of a variable or network (`name`, `states`, `label`, `description`,
    `position`, `edges`, `properties`), `table`, `order`, or a format's word for something that
    networks do not have. `variable` is None for the network as a whole. A renaming has `old`
    and `new`.
    """

    kind: Literal["dropped", "renamed", "expanded", "changed"]
    what: str
    variable: str | None = None
    old: str | None = None
    new: str | None = None

    def __str__(self) -> str:
        return summary([self])[0]


def summary(losses: Iterable[Loss]) -> list[str]:
    """One line for each kind of loss, with a few examples."""
    groups: dict[tuple[str, str], dict[str, None]] = {}
    for loss in losses:
        example = "the network" if loss.variable is None else loss.variable
        if loss.new is not None:
            change = f"{loss.old!r} to {loss.new!r}"
            example = change if loss.old == loss.variable else f"{change} in {example}"
        elif loss.old is not None:
            example += f" ({loss.old})"
        groups.setdefault((loss.kind, loss.what), {})[example] = None
    return [f"{kind} {what}: {listing(examples, 4)}" for (kind, what), examples in groups.items()]
