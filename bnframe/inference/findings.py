"""The four kinds of finding, checked and turned from names into integers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from bnframe.core import errors
from bnframe.core.errors import QueryError, UnknownNameError, listing, warn
from bnframe.core.labelled import columns_of, in_state_order, is_frame
from bnframe.core.network import Network
from bnframe.core.tables import ROUNDING, Array
from bnframe.core.values import MissingCells, StateNames, is_null, text_of
from bnframe.core.variables import Variable

States: TypeAlias = Mapping[str, object] | None
Weights: TypeAlias = Mapping[str, Sequence[float] | Mapping[str, float]] | None

_WIDEST_RATIO = 1e300


class Findings(TypedDict, total=False):
    """The keyword arguments that state what is known.

    `missing` and `unknown` say how `evidence` is read, as they do for the rows of `predict`.
    """

    evidence: States
    likelihood: Weights
    fixed: Weights
    do: States
    missing: Sequence[str] | None
    unknown: Literal["error", "missing"]


@dataclass(slots=True)
class Case:
    """Findings by position. Likelihoods have a largest weight of 1, having lost `log_scale`."""

    evidence: dict[int, int]
    likelihood: dict[int, Array]
    fixed: dict[int, Array]
    do: dict[int, int]
    log_scale: float = 0.0

    @property
    def kinds(self) -> dict[int, str]:
        """The kind of finding of each variable that has one."""
        kinds: dict[int, str] = {}
        for kind in ("evidence", "likelihood", "fixed", "do"):
            kinds |= dict.fromkeys(getattr(self, kind), kind)
        return kinds

    def without(self, variables: Iterable[int]) -> Case:
        """The findings of all other variables."""
        gone = set(variables)

        def rest(findings: dict[int, Any]) -> dict[int, Any]:
            return {variable: own for variable, own in findings.items() if variable not in gone}

        return Case(rest(self.evidence), rest(self.likelihood), rest(self.fixed), rest(self.do))


class Index:
    """The positions of a network's variables and states."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.names = list(network)
        self.positions = {name: position for position, name in enumerate(network)}
        self._states: dict[tuple[str, str], tuple[int, int]] = {}

    def position(self, name: object) -> int:
        """The position of a variable. A number stands for its text, as in a frame's columns."""
        if str(name) not in self.positions:
            raise errors.unknown("variable", name, self.network)
        return self.positions[str(name)]

    def targets(self, names: Iterable[str | Iterable[str]]) -> dict[str, int]:
        """Names, given singly or in lists, with their positions."""
        found = {}
        for item in names:
            for name in [item] if isinstance(item, str | int | np.integer) else item:
                found[str(name)] = self.position(name)
        return found

    def case(
        self,
        evidence: States = None,
        likelihood: Weights = None,
        fixed: Weights = None,
        do: States = None,
        missing: Sequence[str] | None = None,
        unknown: str = "error",
    ) -> Case:
        """Check findings that were given by name."""
        case = Case(self._evidence(evidence, missing, unknown), {}, {}, {})
        if likelihood is None and fixed is None and do is None:
            return case

        for position, value in self._by_position(do, "do").items():
            case.do[position] = self._variable(position).index(value)
        for position, numbers in self._by_position(likelihood, "likelihood").items():
            variable = self._variable(position)
            weights = _weights(variable, numbers, "likelihood")
            if weights[weights > 0].min() < weights.max() / _WIDEST_RATIO:
                raise QueryError(
                    f"the likelihood of {variable.name} has a ratio past {_WIDEST_RATIO:g}"
                )
            case.likelihood[position] = weights / weights.max()
            case.log_scale += math.log(weights.max())
        for position, numbers in self._by_position(fixed, "fixed").items():
            variable = self._variable(position)
            weights = _weights(variable, numbers, "fixed distribution")
            if not abs((total := sum(weights.tolist())) - 1) <= ROUNDING:
                raise QueryError(
                    f"the fixed distribution of {variable.name} sums to {total:g}, not 1"
                )
            case.fixed[position] = weights / total

        given = Counter([*case.evidence, *case.likelihood, *case.fixed, *case.do])
        for position, count in given.items():
            if count > 1:
                name = self.names[position]
                raise QueryError(f"{name} has two kinds of finding; a variable takes only one")
        return case

    @cached_property
    def _spellings(self) -> StateNames:
        return StateNames(self.names)

    def _variable(self, position: int) -> Variable:
        return self.network[self.names[position]]

    def _evidence(
        self, evidence: Any, missing: Sequence[str] | None, unknown: str
    ) -> dict[int, int]:
        """The observed states in a record, read as `predict` reads a row."""
        if evidence is None:
            return {}
        if missing is None and unknown == "error":
            try:  # Most findings name their states exactly, and have been seen before.
                return dict(map(self._states.__getitem__, evidence.items()))
            except (KeyError, TypeError, AttributeError):
                pass

        rules = MissingCells.of(missing, unknown)
        observed = {}
        for position, value in self._by_position(evidence, "evidence", rules.unknown).items():
            variable = self._variable(position)
            state = _observed_state(variable, value, rules)
            if state is not None:
                observed[position] = state
                self._states[variable.name, variable.states[state]] = position, state
        return observed

    def _by_position(self, findings: Any, kind: str, skip_unknown: bool = False) -> dict[int, Any]:
        """One kind of finding, with its names matched as the columns of a table are."""
        found, skipped = {}, []
        for name, value in _items(findings, kind, self.positions):
            position = self.positions.get(name)
            if position is None:
                position = self._spellings.loosely(str(name))
            if position is None and skip_unknown:
                skipped.append(name)
            elif position is None:
                raise errors.unknown("variable", name, self.network)
            elif position in found:
                raise QueryError(f"{self.names[position]} is given twice in {kind}")
            else:
                found[position] = value
        if skipped:
            warn(f"the network has no variable for {listing(skipped)}: passed over")
        return found


def _items(findings: Any, kind: str, variables: Collection[str]) -> Iterable[tuple[Any, Any]]:
    """The names and values in a dict, a series, a named tuple or a table."""
    if findings is None:
        return []
    if is_frame(findings) and kind in ("evidence", "do"):
        if len(findings) != 1:
            raise QueryError(f"{kind} must be one row, not {len(findings):,}; predict takes many")
        cells = [(name, values[0]) for name, values in columns_of(findings)]
        for name in findings.index.names if hasattr(findings, "index") else ():
            if name in variables and name not in findings.columns:
                cells.append((name, findings.index.get_level_values(name)[0]))
        return cells
    if hasattr(findings, "_asdict"):  # `itertuples` gives each row's label as Index
        return [
            pair
            for pair in findings._asdict().items()
            if pair[0] != "Index" or "Index" in variables
        ]
    if isinstance(findings, np.void) and findings.dtype.names:
        return [(name, findings[name]) for name in findings.dtype.names]
    if hasattr(findings, "items"):
        return list(findings.items())
    if isinstance(findings, list | tuple | str) and not findings:
        return []
    raise QueryError(
        f"{kind} must be a dict whose keys are variables, not a {type(findings).__name__}"
    )


def _observed_state(variable: Variable, value: object, rules: MissingCells) -> int | None:
    """The state that a value of a record stands for, or None if it is missing."""
    if is_null(value):
        if str(value) in variable.states:
            warn(f"{variable.name} was left unobserved; for its state {value}, pass {str(value)!r}")
        return None
    text = text_of(value)
    if rules.means_missing(text, is_state=text.strip() in variable.states):
        return None
    try:
        return variable.index(value)
    except (UnknownNameError, QueryError):
        if not rules.unknown:
            raise
    warn(f"{text!r} is not a state of {variable.name}: counted as missing")
    return None


def _weights(variable: Variable, given: Any, kind: str) -> Array:
    what = f"the {kind} of {variable.name}"
    given = in_state_order(given, variable, lambda problem: QueryError(f"in {what}, {problem}"))
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise QueryError(f"{what} must be numbers, not {' '.join(repr(given).split())}") from None
    if weights.shape != (len(variable.states),):
        count = len(variable.states)
        raise QueryError(f"{what} needs {count} numbers, for {listing(variable.states)}")
    if not (weights.min() >= 0 and 0 < weights.max() < math.inf):
        raise QueryError(f"{what} must be finite, not negative and not all zero")
    return weights
