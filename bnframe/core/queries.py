"""What a backend is asked and what it replies, in integers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from bnframe.core.limits import DEFAULT_MEMORY
from bnframe.core.mixtures import Mixture
from bnframe.core.model import Model
from bnframe.core.tables import Array
from bnframe.core.traces import Trace

Codes: TypeAlias = npt.NDArray[np.signedinteger[Any]]
"""Rows of data, of shape (variables, rows). A cell is a state's position, or MISSING."""

MISSING = -1

T = TypeVar("T")


def code_type(cardinalities: Sequence[int]) -> type[np.signedinteger[Any]]:
    """The smallest integer type that holds every state's position."""
    return np.int8 if max(cardinalities, default=0) <= 127 else np.int16


def opens_older_pickles(cls: type[T]) -> type[T]:
    """A pickle lists the fields that a class had then. This gives the others their defaults."""

    def set_state(self: Any, state: Sequence[Any]) -> None:
        self.__init__(**{each.name: value for each, value in zip(fields(self), state)})

    cls.__setstate__ = set_state  # type: ignore[attr-defined]
    return cls


@opens_older_pickles
@dataclass(frozen=True, slots=True)
class Query:
    """A question about `targets`, none of which is in `evidence` or `numbers`.

    `evidence` gives observed states. `likelihood` gives, for other variables, a weight for each
    state, the largest being 1. `top` is the number of explanations wanted from `mpe`. `numbers`
    gives the observed values of continuous variables. If the user wants the workings, `trace` is
    where `marginals` writes them. Only a backend with the capability "trace" is given one.
    """

    targets: Sequence[int] = ()
    evidence: Mapping[int, int] = field(default_factory=dict)
    likelihood: Mapping[int, Array] = field(default_factory=dict)
    top: int = 1
    numbers: Mapping[int, float] = field(default_factory=dict)
    trace: Trace | None = None

    @property
    def variables(self) -> list[int]:
        """The targets and the variables with findings."""
        return [*self.targets, *self.evidence, *self.likelihood, *self.numbers]


@opens_older_pickles
@dataclass(frozen=True, slots=True)
class Batch:
    """Many rows of evidence, with a weight for each where they are to be counted.

    A continuous variable's codes are MISSING. If it was observed in any row, `numbers` has an
    array for it, with NaN in the other rows.
    """

    codes: Codes
    targets: Sequence[int] = ()
    weights: Array | None = None
    numbers: Mapping[int, Array] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Preparation:
    """A network to prepare for about `queries` queries, or for `rows` rows in batches.

    `query` is the question, when a cost is wanted for one in particular.
    """

    model: Model
    queries: int = 1
    rows: int = 0
    query: Query | None = None
    seed: int = 0
    max_memory: int = DEFAULT_MEMORY

    @property
    def typical(self) -> Query:
        """The question if it is known, or else the hardest one: all marginals with no findings."""
        return self.query or Query(range(len(self.model)))


@dataclass(frozen=True, slots=True)
class Cost:
    """An estimate for all the work of a `Preparation`, from the network's shape alone."""

    seconds: float
    bytes: int


def cells_of(batch: Batch) -> Array:
    """States and numbers in one array of variables by rows, with NaN for a blank."""
    cells = np.where(batch.codes == MISSING, np.nan, batch.codes)
    for variable, numbers in batch.numbers.items():
        cells[variable] = numbers
    return cells


class StateVector(Mapping[int, Array]):
    """Marginals that lie in one array, which is the quickest form for an `Answer` to read.

    Args:
        values: One number for every state of every variable.
        offsets: Where each variable's states start in `values`, as in `Model.offsets`.
        targets: The variables whose numbers are filled in. They are the keys.

    Example:
        >>> import numpy as np
        >>> from bnframe.plugin import StateVector
        >>> StateVector(np.array([0.0, 0.0, 0.3, 0.7]), [0, 2, 4], [1])[1].tolist()
        [0.3, 0.7]
    """

    __slots__ = ("_offsets", "_targets", "_values")  # Pickled answers name these.

    def __init__(self, values: Array, offsets: Sequence[int], targets: Sequence[int]) -> None:
        self._values, self._offsets, self._targets = values, offsets, targets

    def __getitem__(self, variable: int) -> Array:
        return self._values[self._offsets[variable] : self._offsets[variable + 1]]

    def __iter__(self) -> Iterator[int]:
        return iter(self._targets)

    def __len__(self) -> int:
        return len(self._targets)


@opens_older_pickles
@dataclass(frozen=True, slots=True)
class Beliefs:
    """The posterior of each target, and the natural logarithm of the findings' probability.

    A sampler adds standard errors. `diagnostics` holds figures such as the effective sample size.

    A continuous target is in `mixtures` and not in `marginals`, and its standard errors are those
    of its mean and its sd. With observed numbers, `log_evidence` is the logarithm of a density.
    """

    marginals: Mapping[int, Array]
    log_evidence: float
    standard_errors: Mapping[int, Array] | None = None
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    mixtures: Mapping[int, Mixture] = field(default_factory=dict)


@opens_older_pickles
@dataclass(frozen=True, slots=True)
class BatchBeliefs:
    """For each target an array of shape (states, rows), and each row's log-probability.

    An impossible row has log-probability -inf, and its marginals mean nothing. A continuous
    target is in `moments`, with an array of shape (2, rows) for its mean and its sd.
    """

    marginals: Mapping[int, Array]
    log_evidence: Array
    moments: Mapping[int, Array] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ExpectedCounts:
    """Family posteriors summed over the possible rows, shaped like the tables.

    A gate's counts are shaped like its `rows`: how often each cause produced each effect.
    A Gaussian's are, for each combination of its discrete parents, the sum of the matrices z zᵀ,
    where z is 1, then its continuous parents, and then the variable.

    `impossible` is the weight of the other rows, which add nothing to the log-likelihood.
    """

    tables: Sequence[Array]
    log_likelihood: float
    impossible: float = 0.0

    def __add__(self, other: ExpectedCounts) -> ExpectedCounts:
        return ExpectedCounts(
            [mine + theirs for mine, theirs in zip(self.tables, other.tables)],
            self.log_likelihood + other.log_likelihood,
            self.impossible + other.impossible,
        )


@dataclass(frozen=True, slots=True)
class Derivatives:
    """The derivative of `log_evidence` by each entry of a table, with all other entries held.

    `tables` covers the query's variables and their ancestors; no other table can matter. A gate's
    derivatives are by the entries of its `rows`.
    """

    tables: Mapping[int, Array]
    log_evidence: float


@dataclass(frozen=True, slots=True)
class Assignment:
    """A state for each target, and the log-probability of those states with the findings."""

    states: Sequence[int]
    log_joint: float
