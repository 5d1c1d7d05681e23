"""Ranked nodes: a whole table from a weight for each parent and one spread.

The method is Fenton, Neil and Caballero's (Using ranked nodes to model qualitative judgments in
Bayesian networks, 2007). Each variable's states cut a scale from 0 to 1 into equal intervals. The
child is a normal distribution, cut off at 0 and 1, around a weighted function of its parents.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from bnframe.core.canonical import TableRule
from bnframe.core.errors import NetworkError, OptionError, listing, warn
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.editing.quadrature import averaged_table

_WIDEST_SD = 1e6  # past which the distribution is uniform, and subtraction would lose its digits

# The words by which the ends of a scale are recognised.
_LOW = re.compile(r"(?i)(very[ _-]?)?(low(est)?|small|poor|bad|weak|none|no|false)")
_HIGH = re.compile(r"(?i)(very[ _-]?)?(high(est)?|large|good|strong|severe|yes|true)")


def ranked(
    weights: Mapping[str, float], *, sd: float, function: Literal["mean", "min", "max"] = "mean"
) -> TableRule:
    """A table for ordinal variables, in which the child follows a weighted function of its parents.

    Each variable's states are equal steps on a scale from 0 to 1, with the first state lowest. A
    row is the mean over where the parents lie within their steps.

    Args:
        weights: The weight of each parent. A negative one turns that parent's scale round, so that
            a high parent makes a low child.
        sd: The spread around the function, on that scale. With five states, 0.2 is one step. It
            is the square root of the variance that Fenton, Neil and Caballero (2007) speak of.
        function: "mean" is the weighted mean. With "min", one low parent pulls the child down, and
            with "max" one high parent pulls it up. There a weight of 1 for all gives the plain
            mean, and larger weights come closer to the true minimum or maximum.

    Returns:
        A rule, to be given to `Network` or `Network.add` in place of a table.

    Raises:
        OptionError: `function` is unknown, `sd` is negative, or a weight is 0 or not a number.
        NetworkError: When the rule is used, the weights are not for the variable's parents.

    Example:
        >>> levels = ["low", "medium", "high"]
        >>> network = bf.Network().add("Skill", levels, [0.2, 0.5, 0.3])
        >>> network = network.add("Haste", levels, [0.3, 0.4, 0.3])
        >>> rule = bf.ranked({"Skill": 3, "Haste": -1}, sd=0.1)
        >>> network = network.add("Quality", levels, rule, parents=["Skill", "Haste"])
        >>> network.table("Quality")[2, 0].round(2).tolist()
        [0.0, 0.1, 0.9]
    """
    if function not in ("mean", "min", "max"):
        raise OptionError(f"the function must be 'mean', 'min' or 'max', not {function!r}")
    if not isinstance(sd, Real) or not 0 <= sd < math.inf:
        raise OptionError(f"the sd must be a number that is at least 0, not {sd!r:.40}")
    if not isinstance(weights, Mapping) or not weights:
        raise OptionError("the weights must be a dict with a number for each parent")
    for name, weight in weights.items():
        if not isinstance(weight, Real) or not 0 < abs(weight) < math.inf:
            raise OptionError(
                f"the weight of {name} must be a number other than 0, not {weight!r:.40}"
            )

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        names = [parent.name for parent in parents]
        if set(weights) != set(names):
            raise NetworkError(
                f"{child.name} has the parents {listing(names) or 'none'} but weights for "
                f"{listing(weights)}",
                child.name,
            )
        _warn_of_falling_scales(child, parents, function)
        signed = np.array([weights[name] for name in names], np.float64)[:, None]
        sizes = np.array([len(parent.states) for parent in parents])[:, None]

        def chances(states: Sequence[Any], offsets: Sequence[Array], _: int) -> Iterator[Array]:
            levels = (np.array(states) + np.array(offsets)) / sizes
            centres = _centres(np.where(signed < 0, 1 - levels, levels), abs(signed), function)
            return _truncated_normal(centres, min(sd, _WIDEST_SD), len(child.states))

        return averaged_table(child, parents, chances)

    return rule


def _centres(levels: Array, weights: Array, function: str) -> Any:
    """The paper's WMEAN, WMIN or WMAX. Both arrays have a row for each parent."""
    if function == "mean":
        return (weights * levels).sum(axis=0) / weights.sum()
    # Each parent in turn has its own weight, while all the others have a weight of 1.
    means = ((weights - 1) * levels + levels.sum(axis=0)) / (weights + len(weights) - 1)
    return means.min(axis=0) if function == "min" else means.max(axis=0)


def _truncated_normal(centres: Array, sd: float, size: int) -> Iterator[Array]:
    """The probability of each of so many equal intervals from 0 to 1."""
    from scipy.special import ndtr

    below = [ndtr((bound - centres) / sd) for bound in np.linspace(0, 1, size + 1)]
    for low, high in itertools.pairwise(below):
        yield (high - low) / (below[-1] - below[0])


def _warn_of_falling_scales(child: Variable, parents: Sequence[Variable], function: str) -> None:
    """A mean is the same if all scales fall, but a minimum then becomes a maximum."""
    rising = [member.name for member in (*parents, child) if _runs(member, _LOW, _HIGH)]
    falling = [member.name for member in (*parents, child) if _runs(member, _HIGH, _LOW)]
    if falling and (rising or function != "mean"):
        warn(
            f"the ranked node {child.name} takes each first state for the lowest, but the states "
            f"of {listing(falling)} seem to run from high to low; reorder them"
        )


def _runs(variable: Variable, start: re.Pattern[str], end: re.Pattern[str]) -> bool:
    return bool(start.fullmatch(variable.states[0]) and end.fullmatch(variable.states[-1]))
