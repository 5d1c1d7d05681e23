"""What a network remembers of the rows that it was learnt from, in its properties.

A table's property `counts` has the parameters of its Dirichlet posterior, which are its counts plus
the smoothing. A Gaussian's has its regressions, each with the moments that it was fitted to. Either
way the property repeats the distribution, and so shows when an edit has made it stale.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bnframe.core.distributions import Distribution, stored_numbers
from bnframe.core.gates import NoisyMax
from bnframe.core.gaussians import Gaussian
from bnframe.core.limits import MAX_MAGNITUDE
from bnframe.core.network import Network
from bnframe.core.tables import Array
from bnframe.core.variables import Variable

COUNTS = "counts"
BLANKS = "blanks"
"""The property that has the share of the rows in which a variable was blank, if any were."""

SEEN = "seen"
"""The one that has, if a family had blanks, the cases of each row that showed all of it."""

# These are properties of the network.
ROWS, LEARNER, CLASS, SMOOTHING = "rows", "learner", "class", "smoothing"
INTERVENED = "intervened"

DEFAULT_LEVEL = 0.9
"""The probability of a credible interval."""

_ROUNDING = 1e-5  # of a number that a file format has kept to few digits


def has_counts(network: Network) -> bool:
    """Whether the network was learnt with its counts kept, even if some have gone stale since."""
    has_record = recorded_number(network.properties, ROWS) > 0 and LEARNER in network.properties
    return has_record and any(COUNTS in variable.properties for variable in network.values())


def is_hidden(variable: Variable) -> bool:
    """Whether no row had a variable when it was learnt. That is recorded even with no counts."""
    return recorded_number(variable.properties, BLANKS) == 1


def has_hidden_member(network: Network, name: str) -> bool:
    """Whether a variable or any of its parents was hidden, so that all its counts were inferred."""
    return any(is_hidden(network[each]) for each in (*network[name].parents, name))


def recorded_number(properties: Mapping[str, str], key: str) -> float:
    """The number under a key, or 0 if there is none of a size that rows could give."""
    try:
        number = float(properties.get(key, 0))
    except ValueError:
        return 0.0
    return number if 1 / MAX_MAGNITUDE <= number <= MAX_MAGNITUDE else 0.0


def counts_as_text(rows: Array) -> str:
    """An array with its last axis between semicolons, as the property holds it."""
    lines = rows.reshape(-1, rows.shape[-1]).tolist()
    return "; ".join(" ".join(f"{number:.12g}" for number in line) for line in lines)


def counts_of(network: Network, name: str) -> Array | None:
    """What a variable's property holds, or None if it has none that fits its distribution.

    For a table or a gate, the array is shaped like its numbers. For a Gaussian, it has a row for
    each regression: the intercept, the slopes and the sd; the weight of the cases; the means of the
    continuous parents and of the variable; and their sums of products.
    """
    held: Distribution = network.distribution(name)
    text = network[name].properties.get(COUNTS)
    if text is None or not isinstance(held, np.ndarray | NoisyMax | Gaussian):
        return None
    numbers = np.asarray(stored_numbers(held))
    width = numbers.shape[-1]
    try:
        rows = np.array(text.replace(";", " ").split(), float).reshape(numbers.size // width, -1)
    except ValueError:
        return None
    if not np.isfinite(rows).all():
        return None

    own = numbers.reshape(-1, width)
    if isinstance(held, Gaussian):
        columns = width - 1
        has_shape = rows.shape[1] == width + 1 + columns + columns**2
        is_current = has_shape and np.allclose(rows[:, :width], own, _ROUNDING, 0)
        return rows if is_current and _could_be_moments(*moments_in(rows, held)) else None
    if rows.shape != own.shape or rows.min() < 0 or rows.max() > MAX_MAGNITUDE:
        return None
    totals = rows.sum(axis=1, keepdims=True)
    is_current = (abs(rows - own * totals) <= _ROUNDING * totals).all()
    return rows.reshape(numbers.shape) if is_current else None


def moments_in(rows: Array, gaussian: Gaussian) -> tuple[Array, Array, Array]:
    """The weights, the means and the sums of products, in what `counts_of` gives for a Gaussian."""
    columns = gaussian.coefficients.shape[-1] + 1
    _, weights, means, products = np.split(rows, np.cumsum([columns + 1, 1, columns]), axis=1)
    return weights[:, 0], means, products.reshape(-1, columns, columns)


def _could_be_moments(weights: Array, means: Array, products: Array) -> bool:
    """Whether rows of numbers within the limits could have given these."""
    if weights.min() < 0 or max(weights.max(), abs(means).max()) > MAX_MAGNITUDE:
        return False
    squares = products.diagonal(axis1=1, axis2=2)
    if (squares[:, :-1] < 0).any() or ((2 * MAX_MAGNITUDE) ** 2 * weights < squares.T).any():
        return False
    # No sum of products exceeds the largest sum of squares. The half allows for rounding.
    return bool((abs(squares).max(axis=1) >= abs(products).T / 2).all())


def seen_of(network: Network, name: str) -> Array | None:
    """Those of `cases_of` that showed the whole family."""
    cases = cases_of(network, name)
    try:
        seen = np.array(network[name].properties[SEEN].split(), float)
    except (KeyError, ValueError):
        return cases
    return np.fmin(seen, cases).clip(0) if cases is not None and len(seen) == len(cases) else cases


def cases_of(network: Network, name: str) -> Array | None:
    """How many cases stand behind each row of a variable's numbers, seen or inferred."""
    counts, held = counts_of(network, name), network.distribution(name)
    if counts is None:
        return None
    if isinstance(held, Gaussian):
        return moments_in(counts, held)[0]
    smoothing = recorded_number(network.properties, SMOOTHING) * counts.shape[-1]
    cases: Array = np.maximum(counts.sum(axis=-1) - smoothing, 0).ravel().round(6)
    return cases
