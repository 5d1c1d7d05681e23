"""The conditional linear Gaussian distribution (Lauritzen and Wermuth, 1989).

A continuous variable is a linear function of its continuous parents, plus normal noise. Each
combination of its discrete parents' states has a regression of its own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from bnframe.core.errors import NetworkError, listing, suggestion, warn
from bnframe.core.tables import Array, row_name
from bnframe.core.tabulation import Tabular, Tabulation
from bnframe.core.variables import Variable


@dataclass(frozen=True, eq=False)
class Gaussian(Tabular):
    """A distribution of the kind `gaussian`.

    Users make one with `gaussian`. An importer or a learner can give one wherever it would give
    a table. The arrays have an axis for each discrete parent, in the order of the parents.

    Args:
        intercepts: The variable's mean where all its continuous parents are 0.
        coefficients: The slopes, with one more axis, for the continuous parents in their order.
        sds: The standard deviations of the noise. Where one is 0, there is no noise.
        parent_sizes: The number of states of each parent, which is 0 for a continuous one.
        family: The parents and then the variable, if it was taken from a network. With them,
            its numbers follow their names into a network that has another order.

    Example:
        >>> import numpy as np
        >>> from bnframe.plugin import Gaussian
        >>> Gaussian(np.array([1.2, 1.3]), np.full((2, 1), 0.03), np.full(2, 0.1), (2, 0)).shape
        (2, 0, 0)
    """

    kind: ClassVar[str] = "gaussian"

    intercepts: Array
    coefficients: Array
    sds: Array
    parent_sizes: tuple[int, ...]
    family: tuple[Variable, ...] = field(default=(), repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states of each parent, and then of the variable, which has none."""
        return (*self.parent_sizes, 0)

    def _tabulate(self) -> Tabulation:
        *parents, child = self.family
        slopes = [f"× {parent.name}" for parent in parents if parent.continuous]
        mean = "the intercept plus each slope times its parent" if slopes else "the intercept"
        return Tabulation._by_parents(
            "Regressions" if any(self.parent_sizes) else "Regression",
            self.family,
            ("intercept", *slopes, "sd"),
            regression_rows(self),
            note=f"{child.name} is normal, and its mean is {mean}.",
        )


@dataclass(frozen=True)
class Regression:
    """What `gaussian` returns: one regression, whose coefficients go by their parents' names."""

    intercept: float
    coefficients: Mapping[str, float]
    sd: float


def gaussian(
    intercept: float, coefficients: Mapping[str, float] | None = None, *, sd: float
) -> Regression:
    """The distribution of a continuous variable: a linear regression with normal noise.

    A continuous variable has no states. If it has discrete parents, give it a dict of these
    regressions, keyed by the parents' states or, for several parents, by tuples of them.

    Args:
        intercept: The variable's mean where all its continuous parents are 0.
        coefficients: The slope for each continuous parent, by name.
        sd: The standard deviation of the noise, which may be 0.

    Returns:
        A rule, to be given to `Network` or `Network.add` in place of a table.

    Raises:
        NetworkError: When the rule is used, the coefficients do not name the continuous parents,
            a number is not finite, or `sd` is negative.

    Example:
        >>> network = bf.Network().add("Age", (), bf.gaussian(10, sd=2))
        >>> rule = bf.gaussian(0.8, {"Age": 0.06}, sd=0.1)
        >>> network.add("Height", (), rule, parents=["Age"]).parameters
        5
    """
    return Regression(intercept, {} if coefficients is None else coefficients, sd)


def point_mass(value: float) -> Gaussian:
    """The distribution of a variable that has no parents and always has this value."""
    return Gaussian(np.array(float(value)), np.zeros(0), np.array(0.0), ())


def regression_rows(distribution: Gaussian) -> Array:
    """The numbers as one array, whose last axis has the intercept, the slopes and the sd."""
    intercepts, sds = distribution.intercepts[..., None], distribution.sds[..., None]
    return np.concatenate([intercepts, distribution.coefficients, sds], axis=-1)


def gaussian_from_rows(rows: Array, parent_sizes: Sequence[int]) -> Gaussian:
    """The reverse of `regression_rows`. The result shares the array's memory."""
    return Gaussian(rows[..., 0], rows[..., 1:-1], rows[..., -1], tuple(parent_sizes))


def is_regression(given: object) -> bool:
    """Whether a user's distribution is a regression, or a dict of them."""
    if isinstance(given, Mapping):
        return any(isinstance(value, Regression) for value in given.values())
    return isinstance(given, Regression)


def gaussian_from_regressions(given: Any, child: Variable, parents: Sequence[Variable]) -> Gaussian:
    """Arrange a regression, or a dict of them keyed by the discrete parents' states."""
    discrete = [parent for parent in parents if not parent.continuous]
    continuous = [parent.name for parent in parents if parent.continuous]
    regressions = {(): given} if isinstance(given, Regression) else given

    sizes = [len(parent.states) for parent in discrete]
    rows = np.zeros((*sizes, len(continuous) + 2))
    is_given = np.zeros(sizes, bool)
    with_slopes: set[str] = set()
    for key, regression in regressions.items():
        states = key if isinstance(key, tuple) else (key,)
        if len(states) != len(discrete) or not isinstance(regression, Regression):
            raise _wrong_keys(child, discrete)
        where = tuple(parent.index(state) for parent, state in zip(discrete, states))
        if is_given[where]:
            raise _error(child, f"has two regressions for {row_name(discrete, where)}")
        slopes = _slopes(regression, child, continuous)
        rows[where] = _as_numbers(regression, [slopes.get(name, 0) for name in continuous], child)
        is_given[where] = True
        with_slopes.update(slopes)

    if not is_given.all():
        missing = row_name(discrete, np.argwhere(~is_given)[0].tolist())
        raise _error(child, f"has no regression for {missing}")
    unused = [name for name in continuous if name not in with_slopes]
    if unused:
        warn(f"{child.name} has no coefficient for {listing(unused)}: taken as 0")
    return gaussian_from_rows(rows, [len(parent.states) for parent in parents])


def _slopes(regression: Regression, child: Variable, continuous: Sequence[str]) -> dict[str, Any]:
    """A regression's coefficients, once each is seen to name a continuous parent."""
    if not hasattr(regression.coefficients, "items"):
        raise _error(child, "needs its coefficients as a dict, keyed by its continuous parents")
    slopes = {str(name): slope for name, slope in regression.coefficients.items()}
    for name in slopes:
        if name not in continuous:
            hint = suggestion(name, continuous)
            raise _error(child, f"has a coefficient for {name!r}, not a continuous parent; {hint}")
    return slopes


def _as_numbers(regression: Regression, slopes: Sequence[Any], child: Variable) -> list[float]:
    try:
        return [float(number) for number in (regression.intercept, *slopes, regression.sd)]
    except (TypeError, ValueError, OverflowError):
        raise _error(child, "needs a number for its intercept, its sd and each slope") from None


def _wrong_keys(child: Variable, discrete: Sequence[Variable]) -> NetworkError:
    if not discrete:
        return _error(child, "has no discrete parents, so it needs one gaussian() and not a dict")
    names = listing(parent.name for parent in discrete)
    return _error(child, f"needs a dict with a gaussian() for each combination of {names}")


def _error(child: Variable, problem: str) -> NetworkError:
    return NetworkError(f"{child.name} {problem}", child.name)
