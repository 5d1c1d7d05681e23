"""The posterior of a continuous variable: a mixture of normal distributions."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from bnframe.core import notebook
from bnframe.core.errors import OptionError
from bnframe.core.results import Result, fields_of
from bnframe.core.tables import Array

_WIDEST = 40  # standard deviations, past which a normal distribution's tail is below any float


@dataclass(slots=True, eq=False, repr=False)
class Mixture(Result):
    """A weighted sum of normal distributions, which is what an `Answer` holds for a number.

    An exact posterior has a component for each combination of the discrete variables that
    matter to it. A sampler's has narrow components that summarise its samples.

    Args:
        weights: The probability of each component. They sum to 1.
        means: The mean of each component.
        sds: The standard deviation of each component. One of 0 makes it a point mass.

    Example:
        >>> from bnframe.plugin import Mixture
        >>> Mixture([0.5, 0.5], [-3, 3], [4, 4])
        <Mixture of 2: mean 0, sd 5>
    """

    weights: Array
    means: Array
    sds: Array

    def __post_init__(self) -> None:
        self.weights, self.means = np.asarray(self.weights, float), np.asarray(self.means, float)
        self.sds = np.asarray(self.sds, float)

    @property
    def mean(self) -> float:
        """The mean of the whole mixture."""
        # Offsets from one component keep their digits where the means dwarf the deviations.
        origin = self.means[self.weights.argmax()]
        return float(origin + self.weights @ (self.means - origin))

    @property
    def sd(self) -> float:
        """The standard deviation of the whole mixture."""
        if len(self.sds) == 1:
            return float(self.sds[0])
        return math.sqrt(self.weights @ (self.sds**2 + (self.means - self.mean) ** 2))

    def cdf(self, x: npt.ArrayLike) -> Any:
        """The probability that the variable is at most `x`.

        Args:
            x: A number, or an array of them.

        Returns:
            A probability for each.

        Example:
            >>> network = bf.Network().add("Height", (), bf.gaussian(1.7, sd=0.1))
            >>> round(bf.query(network)["Height"].cdf(1.8), 3)
            0.841
        """
        from scipy.special import ndtr

        offsets = np.asarray(x, float)[..., None] - self.means
        with np.errstate(all="ignore"):
            below = np.where(self.sds > 0, ndtr(offsets / self.sds), np.heaviside(offsets, 1))
        return _plain(np.minimum(below @ self.weights, 1))

    def pdf(self, x: npt.ArrayLike) -> Any:
        """The density at `x`. Point masses have none, and are left out.

        Args:
            x: A number, or an array of them.

        Returns:
            A density for each.

        Example:
            >>> network = bf.Network().add("Height", (), bf.gaussian(1.7, sd=0.1))
            >>> round(bf.query(network)["Height"].pdf(1.7), 3)
            3.989
        """
        is_spread = self.sds > 0
        weights, means, sds = self.weights[is_spread], self.means[is_spread], self.sds[is_spread]
        with np.errstate(over="ignore"):
            squares = ((np.asarray(x, float)[..., None] - means) / sds) ** 2
        return _plain(np.exp(-squares / 2) @ (weights / sds) / math.sqrt(2 * math.pi))

    def quantile(self, q: npt.ArrayLike) -> Any:
        """The least value at which `cdf` reaches `q`.

        Args:
            q: A probability, or an array of them. The median is at 0.5.

        Returns:
            A value for each. At 0 and 1 it is infinite, unless the mixture is all point masses.

        Raises:
            OptionError: `q` is not from 0 to 1.

        Example:
            >>> network = bf.Network().add("Height", (), bf.gaussian(1.7, sd=0.1))
            >>> round(bf.query(network)["Height"].quantile(0.975), 3)
            1.896
        """
        from scipy.special import ndtri

        levels = np.asarray(q, float)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise OptionError(f"a quantile needs a probability from 0 to 1, not {levels}")

        # The mixture's quantile lies between the least and the greatest of its components'.
        scores = ndtri(levels)
        of_components = self.means + np.clip(scores, -_WIDEST, _WIDEST)[..., None] * self.sds
        low, high = of_components.min(-1), of_components.max(-1)
        high = np.where(self.cdf(low) >= levels, low, high)
        # Bisection goes on until the ends are neighbouring floats, so that it finds a point mass.
        middle = low / 2 + high / 2
        while (is_open := (low < middle) & (middle < high)).any():
            is_reached = self.cdf(middle) >= levels
            high = np.where(is_open & is_reached, middle, high)
            low = np.where(is_open & ~is_reached, middle, low)
            middle = low / 2 + high / 2
        return _plain(np.where(np.isinf(scores) & self.sds.any(), scores, high))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mixture):
            return NotImplemented
        mine, theirs = [[each.weights, each.means, each.sds] for each in (self, other)]
        return np.array_equal(mine, theirs)

    def _content(self) -> Mapping[str, Any]:
        components = {name: array.tolist() for name, array in fields_of(self).items()}
        return {"mean": self.mean, "sd": self.sd, **components}

    def __repr__(self) -> str:
        return f"<Mixture of {len(self.weights)}: mean {self.mean:.6g}, sd {self.sd:.6g}>"

    def _repr_html_(self) -> str | None:
        return notebook.render(self)


class Normal(Mixture):
    """A mixture of one component, or with an `sd` of 0 a known value.

    It holds two floats and no arrays, since an answer may need thousands of these.
    """

    __slots__ = ("mean", "sd")
    mean: float
    sd: float

    def __init__(self, mean: float, sd: float) -> None:
        self.mean = mean
        self.sd = sd

    @property
    def weights(self) -> Array:  # type: ignore[override]
        return np.ones(1)

    @property
    def means(self) -> Array:  # type: ignore[override]
        return np.array([self.mean])

    @property
    def sds(self) -> Array:  # type: ignore[override]
        return np.array([self.sd])

    def __reduce__(self) -> tuple[Any, ...]:
        return Normal, (self.mean, self.sd)


def _plain(numbers: Any) -> Any:
    """An array as it is, or a single number as a Python float."""
    return numbers if np.ndim(numbers) else float(numbers)
