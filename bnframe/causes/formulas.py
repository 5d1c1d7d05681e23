"""Formulas in the observed distribution: sums of products of conditional probabilities.

The functions that make a formula simplify it as they go. It can then be written as text, or worked
out with any sort of factor.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import mul
from typing import Protocol, Self, TypeVar

from bnframe.core.errors import TooLargeError

_MAX_PROBABILITIES = 10_000  # in one formula


@dataclass(frozen=True)
class Probability:
    """P(variables | given)."""

    variables: frozenset[int]
    given: frozenset[int]
    size = 1

    @property
    def free(self) -> frozenset[int]:
        return self.variables | self.given


@dataclass(frozen=True)
class Sum:
    """A formula summed, or integrated, over the values of some variables."""

    over: frozenset[int]
    body: Formula

    @property
    def free(self) -> frozenset[int]:
        return self.body.free - self.over

    @property
    def size(self) -> int:
        return self.body.size


@dataclass(frozen=True)
class Formula:
    """The product of the terms `above`, divided by that of those `below`."""

    above: tuple[Probability | Sum, ...] = ()
    below: tuple[Probability | Sum, ...] = ()

    def __post_init__(self) -> None:
        if self.size > _MAX_PROBABILITIES:
            raise TooLargeError(
                f"the formula for this effect is past the limit of {_MAX_PROBABILITIES:,} terms"
            )

    @cached_property
    def free(self) -> frozenset[int]:
        """The variables on whose values it depends."""
        return frozenset[int]().union(*(term.free for term in (*self.above, *self.below)))

    @cached_property
    def size(self) -> int:
        """The number of probabilities in it."""
        return sum(term.size for term in (*self.above, *self.below))

    @cached_property
    def variables(self) -> frozenset[int]:
        """All the variables that it mentions, with those that it sums over."""
        sums = [term.body for term in (*self.above, *self.below) if isinstance(term, Sum)]
        return self.free.union(*(body.variables for body in sums))

    def __mul__(self, other: Formula) -> Formula:
        above, below = [*self.above, *other.above], []
        for term in (*self.below, *other.below):
            if term in above:
                above.remove(term)
            else:
                below.append(term)
        return Formula(tuple(above), tuple(below))

    def __truediv__(self, other: Formula) -> Formula:
        return self * Formula(other.below, other.above)


def probability(variables: Iterable[int], given: Iterable[int] = ()) -> Formula:
    """P(variables | given), which is 1 if there are none."""
    term = Probability(frozenset(variables), frozenset(given))
    return Formula((term,) if term.variables else ())


def summed(over: Iterable[int], formula: Formula) -> Formula:
    """A sum, without the probabilities that add up to 1, and with constant terms outside it."""
    remaining = set(over)
    while simpler := _with_one_summed_out(remaining, formula):
        variable, formula = simpler
        remaining.remove(variable)
    if not remaining:
        return formula
    above, below = (
        tuple(term for term in side if term.free & remaining)
        for side in (formula.above, formula.below)
    )
    inside = Formula(above, below)
    return formula / inside * Formula((Sum(frozenset(remaining), inside),))


def _with_one_summed_out(over: set[int], formula: Formula) -> tuple[int, Formula] | None:
    """A variable that only one term has, and the formula once that term is summed over it."""
    for variable in sorted(over):
        holders = [term for term in formula.above if variable in term.free]
        if len(holders) != 1 or any(variable in term.free for term in formula.below):
            continue
        [term] = holders
        rest = formula / Formula((term,))
        if isinstance(term, Sum):
            return variable, rest * summed(term.over | {variable}, term.body)
        if variable in term.variables:
            return variable, rest * probability(term.variables - {variable}, term.given)
    return None


def as_text(formula: Formula, names: Sequence[str], outer: Collection[int]) -> str:
    """A formula as in "sum_{Z} [P(Y | X, Z) P(Z)]".

    A variable that is summed over gets a prime if its name is in use, as those of `outer` are.
    """

    def write(part: Formula, in_use: Mapping[int, str]) -> str:
        above, below = (
            " ".join(write_term(term, in_use) for term in sorted(side, key=_is_sum))
            for side in (part.above, part.below)
        )
        if len(part.below) > 1:
            below = f"[{below}]"
        return f"{above or 1} / {below}" if below else above or "1"

    def write_term(term: Probability | Sum, in_use: Mapping[int, str]) -> str:
        if isinstance(term, Probability):
            given = f" | {_listed(term.given, in_use)}" if term.given else ""
            return f"P({_listed(term.variables, in_use)}{given})"
        inner = dict(in_use)
        for variable in term.over:
            inner[variable] = f"{in_use[variable]}'" if variable in in_use else names[variable]
        return f"sum_{{{_listed(term.over, inner)}}} [{write(term.body, inner)}]"

    return write(formula, {variable: names[variable] for variable in outer})


def _is_sum(term: Probability | Sum) -> bool:
    return isinstance(term, Sum)


def _listed(variables: Iterable[int], names: Mapping[int, str]) -> str:
    return ", ".join(names[variable] for variable in sorted(variables))


class Factor(Protocol):
    """A function of some variables' values."""

    @property
    def variables(self) -> Sequence[int]: ...

    def __mul__(self, other: Self) -> Self: ...

    def reciprocal(self) -> Self: ...

    def summed(self, variable: int) -> Self: ...


F = TypeVar("F", bound=Factor)


def evaluate(formula: Formula, factor_of: Callable[[Probability], F]) -> F:
    """A formula as a factor over its free variables, given what makes one for a probability."""
    return reduce(mul, _factors(formula, factor_of))


def _factors(formula: Formula, factor_of: Callable[[Probability], F]) -> list[F]:
    def of_term(term: Probability | Sum) -> F:
        if isinstance(term, Probability):
            return factor_of(term)
        return _eliminated(term.over, _factors(term.body, factor_of))

    return [*map(of_term, formula.above), *(of_term(term).reciprocal() for term in formula.below)]


def _eliminated(over: Iterable[int], factors: list[F]) -> F:
    """The sum of a product, by variable elimination, with the least connected variable first."""

    def neighbours(variable: int) -> int:
        scopes = [factor.variables for factor in factors if variable in factor.variables]
        return len(set[int]().union(*scopes))

    remaining = sorted(over)
    while remaining:
        variable = min(remaining, key=neighbours)
        remaining.remove(variable)
        product = reduce(mul, [factor for factor in factors if variable in factor.variables])
        factors = [factor for factor in factors if variable not in factor.variables]
        factors.append(product.summed(variable))
    return reduce(mul, factors)
