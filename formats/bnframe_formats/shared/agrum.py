"""Two conventions of aGrUM that appear in several formats.

pyAgrum reads and writes XDSL and UAI tables with the parents in reverse order. In jgum and
XMLBIF, aGrUM describes a variable by a short string such as `A{x|y}`, its descriptor.
"""

from __future__ import annotations

import itertools
import re
import warnings
from dataclasses import dataclass
from typing import Literal

from bnframe import BnframeWarning, FormatError, Network
from bnframe.plugin import MAX_STATES, option
from bnframe_formats.shared.numbers import Order, number_text, parse_floats

_LABELS_IN_BRACES = re.compile(r"(?P<name>[^{]+)\{(?P<labels>.*)\}", re.S)
_NUMBERS_IN_BRACKETS = re.compile(r"(?P<name>.+?)\+?\[(?P<numbers>[^\[\]]+)\]", re.S)


@dataclass(frozen=True)
class ParentOrder:
    """The option of a format whose tables pyAgrum reads and writes with the parents reversed."""

    order: Literal["standard", "agrum"] | None = option(
        None, "Parent order in tables: standard (the default), or agrum for pyAgrum's reverse"
    )

    @property
    def table_order(self) -> Order:
        return "parents-reversed" if self.order == "agrum" else "child-last"

    def warn_if_order_matters(self, network: Network) -> None:
        """Warn about a file from pyAgrum, if no order was chosen and the order matters."""
        if self.order is None and any(len(variable.parents) > 1 for variable in network.values()):
            warnings.warn(
                "the file looks written by pyAgrum, which reverses the parents in its tables; it "
                "was read in the standard order, so if it is pyAgrum's, convert it with "
                '`options={"importer.order": "agrum"}`',
                BnframeWarning,
                stacklevel=2,
            )


def parse_descriptor(descriptor: str) -> tuple[str, list[str], list[float] | None]:
    """The name, the states and the interval edges, if any, that a descriptor gives.

    `A{x|y}` lists the states, `A[2]` means 0 and 1, `A[1,5]` means the integers from 1 to 5,
    and `A[1,5,10]` gives the edges of two intervals.
    """
    match = _LABELS_IN_BRACES.fullmatch(descriptor)
    if match:
        return match["name"], match["labels"].split("|"), None

    match = _NUMBERS_IN_BRACKETS.fullmatch(descriptor)
    if not match:
        raise FormatError(f"{descriptor!r:.60} is not an aGrUM variable such as A{{x|y}} or A[2]")
    name = match["name"]
    numbers = parse_floats(match["numbers"].split(","), f"the variable {name}").tolist()
    if len(numbers) > 2 or not all(number.is_integer() for number in numbers):
        return name, _interval_labels(numbers), numbers

    if len(numbers) == 2:
        first, last = int(numbers[0]), int(numbers[1])
    else:
        first, last = 0, int(numbers[0]) - 1
    if last - first >= MAX_STATES:
        raise FormatError(f"{name} has more than the limit of {MAX_STATES:,} states")
    return name, [str(state) for state in range(first, last + 1)], None


def _interval_labels(edges: list[float]) -> list[str]:
    """aGrUM's names for intervals: `[1;5[`, and `[5;10]` for the last."""
    labels = []
    for lower, upper in itertools.pairwise(edges):
        labels.append(f"[{number_text(lower)};{number_text(upper)}[")
    if labels:
        labels[-1] = labels[-1].removesuffix("[") + "]"
    return labels
