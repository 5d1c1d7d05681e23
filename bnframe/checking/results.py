"""What `check` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bnframe.core.results import Result

DEFAULT_ALPHA = 0.05
DEFAULT_OUTLIERS = 5


@dataclass(frozen=True)
class ArcStrength(Result):
    """How much the rows need one arc. Its figures are None if they cannot tell.

    Attributes:
        parent: Where the arc starts.
        child: Where it ends.
        strength: The change in the score if the arc is removed, as in bnlearn. The lower it is,
            the stronger the arc. Above 0, the rows would rather do without it.
        p_value: That of the two being independent given the child's other parents, uncorrected.
    """

    parent: str
    child: str
    strength: float | None
    p_value: float | None


@dataclass(frozen=True)
class Violation(Result):
    """An independence that the arcs claim and the rows reject.

    Attributes:
        between: The two variables.
        given: The variables that should make them independent.
        p_value: That of the test, corrected for the number of tests by Holm's method.
        statistic: That of the test, which ranks those whose p-values round to 0.
    """

    between: tuple[str, str]
    given: Sequence[str]
    p_value: float
    statistic: float


@dataclass(frozen=True)
class ThinRow(Result):
    """A row of a variable's numbers that rests on few cases.

    Attributes:
        variable: The variable.
        given: The state of each discrete parent. For a gate, it has one cause.
        cases: The cases that the network remembers for the row or, if it does not, those that the
            data has.
    """

    variable: str
    given: Mapping[str, str]
    cases: float


@dataclass(frozen=True)
class Outlier(Result):
    """A row of data that the network finds surprising, and the cell that makes it so.

    Attributes:
        row: Its number, from 1 below the header.
        input: The file that has it, or "the table".
        log_likelihood: The logarithm of its probability or density, which is -inf if impossible.
        variable: The variable whose cell fits the rest of the row worst.
        value: The state or the number in that cell.
        probability: That of the state given the rest of the row. It is None for a number, and if
            the rest is impossible too.
        expected: The likeliest state, or the mean, given the rest of the row.
    """

    row: int
    input: str
    log_likelihood: float
    variable: str
    value: str | float
    probability: float | None
    expected: str | float | None


@dataclass(frozen=True)
class Drift(Result):
    """A column that is not as the network expects.

    Attributes:
        variable: Its variable.
        kind: "values", or "blanks" for its share of blank cells.
        value: What is too common or too rare: a state, a range such as "at most 3.2", or "blank".
        given: The states of the parents, if the column is off only in the rows that have them.
        share: The share of the rows that have the value.
        expected: The share that the network expects. For blanks, if it has no record of them, it
            is that of the fuller columns.
        p_value: That of the gap, corrected for the number of comparisons by Holm's method.
    """

    variable: str
    kind: str
    value: str
    given: Mapping[str, str]
    share: float
    expected: float
    p_value: float


@dataclass(frozen=True)
class Check(Result):
    """How well a network fits some rows.

    Attributes:
        rows: The number of rows, or their weight.
        log_likelihood: The mean for a row, as a natural logarithm. Blank cells raise it.
        tests: The number of independences that were tested.
        arcs: Every arc with its strength, the strongest first.
        violations: The pairs that are not independent as the arcs claim, the worst first.
        thin_rows: The rows of tables that rest on few cases, the fewest first.
        outliers: The most surprising rows of data, the worst first.
        drift: The columns that are not as the network expects, the worst first.
        sentences: All this in a few plain sentences.
    """

    rows: float
    log_likelihood: float
    tests: int
    arcs: Sequence[ArcStrength] = field(repr=False)
    violations: Sequence[Violation] = field(repr=False)
    thin_rows: Sequence[ThinRow] = field(repr=False)
    outliers: Sequence[Outlier] = field(repr=False)
    drift: Sequence[Drift] = field(repr=False)
    sentences: Sequence[str]
