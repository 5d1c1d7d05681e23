"""Two habits of aGrUM that show in several formats: its descriptors and its parent order."""

from __future__ import annotations

import itertools
import re
import warnings
from dataclasses import dataclass
from typing import Literal

from bnframe import BnframeWarning, FormatError, Network
from bnframe.plugin import MAX_STATES, option
from bnframe_formats.shared.numbers import Order, floats, number_text


@dataclass(frozen=True)
class ParentOrder:
    """The option of a format whose tables pyAgrum reads and writes with the parents reversed."""

    order: Literal["standard", "agrum"] | None = option(
        None, "Parent order in tables: standard (the default), or agrum for pyAgrum's reverse"
    )

    @property
    def table_order(self) -> Order:
        return "parents-reversed" if self.order == "agrum" else "child-last"

    def suspect_agrum(self, network: Network) -> None:
        """Warn, if the order was left to the default and makes a difference."""
        if self.order is None and any(len(variable.parents) > 1 for variable in network.values()):
            warnings.warn(
                "the file looks written by pyAgrum, which reverses the parents in its tables; it "
                "was read in the standard order, so if it is pyAgrum's, convert it with "
                "-o importer.order=agrum",
                BnframeWarning,
                stacklevel=2,
            )


def parse_descriptor(descriptor: str) -> tuple[str, list[str], list[float] | None]:
    """The name, states and interval edges in `A{x|y}`, `A[2]`, `A[1,5]` or `A[1,5,10]`."""
    if match := re.fullmatch(r"([^{]+)\{(.*)\}", descriptor, re.S):
        return match[1], match[2].split("|"), None
    if not (match := re.fullmatch(r"(.+?)\+?\[([^\[\]]+)\]", descriptor, re.S)):
        raise FormatError(f"{descriptor!r:.60} is not an aGrUM variable such as A{{x|y}} or A[2]")
    name = match[1]
    numbers = floats(match[2].split(","), f"the variable {match[1]}").tolist()
    if len(numbers) > 2 or not all(number.is_integer() for number in numbers):
        return name, interval_labels(numbers), numbers
    low, high = map(int, numbers if len(numbers) == 2 else (0, numbers[0] - 1))
    if high - low >= MAX_STATES:
        raise FormatError(f"{name} has more than the limit of {MAX_STATES:,} states")
    return name, [str(state) for state in range(low, high + 1)], None


def interval_labels(edges: list[float]) -> list[str]:
    """aGrUM's names for intervals: `[1;5[`, and `[5;10]` for the last."""
    labels = [f"[{number_text(a)};{number_text(b)}[" for a, b in itertools.pairwise(edges)]
    return [*labels[:-1], *(label[:-1] + "]" for label in labels[-1:])]
