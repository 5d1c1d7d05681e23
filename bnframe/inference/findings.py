"""The four kinds of finding, checked and turned from names into integers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

import numpy as np

from bnframe.errors import QueryError, listing, unknown
from bnframe.network import Network
from bnframe.tables import ROUNDING, Array
from bnframe.variables import Variable

States: TypeAlias = Mapping[str, object] | None
Weights: TypeAlias = Mapping[str, Sequence[float] | Mapping[str, float]] | None

_WIDEST_RATIO = 1e300


class Findings(TypedDict, total=False):
    """The keyword arguments that state what is known."""

    evidence: States
    likelihood: Weights
    fixed: Weights
    do: States


@dataclass(slots=True)
class Case:
    """Findings by position. Likelihoods have a largest weight of 1, having lost `log_scale`."""

    evidence: dict[int, int]
    likelihood: dict[int, Array]
    fixed: dict[int, Array]
    do: dict[int, int]
    log_scale: float = 0.0


class Index:
    """The positions of a network's variables and states."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.positions = {name: position for position, name in enumerate(network)}
        self._states: dict[tuple[str, str], tuple[int, int]] = {}

    def position(self, name: str) -> int:
        if name not in self.positions:
            raise unknown("variable", name, self.network)
        return self.positions[name]

    def targets(self, names: Iterable[str | Iterable[str]]) -> dict[str, int]:
        """Names, given singly or in lists, with their positions."""
        lists = ([item] if isinstance(item, str) else item for item in names)
        return {name: self.position(name) for each in lists for name in each}

    def case(
        self,
        evidence: States = None,
        likelihood: Weights = None,
        fixed: Weights = None,
        do: States = None,
    ) -> Case:
        case = Case(self._observed(evidence) if evidence else {}, {}, {}, {})
        if not (likelihood or fixed or do):
            return case
        given = Counter(name for kind in (evidence, likelihood, fixed, do) for name in kind or ())
        for name in [name for name, count in given.items() if count > 1]:
            raise QueryError(f"{name} has two kinds of finding; a variable takes only one")
        case.do = self._observed(do or {})
        for name, numbers in (likelihood or {}).items():
            weights = _weights(self.network[name], numbers, "likelihood")
            if weights[weights > 0].min() < weights.max() / _WIDEST_RATIO:
                raise QueryError(f"the likelihood of {name} has a ratio past {_WIDEST_RATIO:g}")
            case.likelihood[self.positions[name]] = weights / weights.max()
            case.log_scale += math.log(weights.max())
        for name, numbers in (fixed or {}).items():
            weights = _weights(self.network[name], numbers, "fixed distribution")
            if not abs((total := sum(weights.tolist())) - 1) <= ROUNDING:
                raise QueryError(f"the fixed distribution of {name} sums to {total:g}, not 1")
            case.fixed[self.positions[name]] = weights / total
        return case

    def _observed(self, states: Mapping[str, Any]) -> dict[int, int]:
        try:
            return dict(map(self._states.__getitem__, states.items()))
        except (KeyError, TypeError):
            found = {}
            for name, value in states.items():
                variable = self.position(name)
                state = self.network[name].index(value)
                self._states[name, self.network[name].states[state]] = variable, state
                found[variable] = state
            return found


def _weights(variable: Variable, given: Any, kind: str) -> Array:
    what = f"the {kind} of {variable.name}"
    if isinstance(given, Mapping):
        by_state = {variable.index(state): weight for state, weight in given.items()}
        given = [weight for _, weight in sorted(by_state.items())]
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise QueryError(f"{what} must be numbers, not {given!r}") from None
    if weights.shape != (len(variable.states),):
        count = len(variable.states)
        raise QueryError(f"{what} needs {count} numbers, for {listing(variable.states)}")
    if not (weights.min() >= 0 and 0 < weights.max() < math.inf):
        raise QueryError(f"{what} must be finite, not negative and not all zero")
    return weights
