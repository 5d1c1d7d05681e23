"""The four kinds of finding, checked and turned from names into integers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from bnframe.core.equivalence import UNDECIDED
from bnframe.core.errors import QueryError, UnknownNameError, listing, warn
from bnframe.core.labelled import columns_of, in_state_order, is_frame
from bnframe.core.limits import MAX_MAGNITUDE
from bnframe.core.network import Network, compact_model, positions_of, variables_of
from bnframe.core.rounding import rounded
from bnframe.core.slices import unknown_variable
from bnframe.core.tables import ROUNDING, Array
from bnframe.core.values import MissingCells, StateNames, is_null, text_of
from bnframe.core.variables import Variable, number_for
from bnframe.inference import conditions

States: TypeAlias = Mapping[str, object] | None
Weights: TypeAlias = Mapping[str, Sequence[float] | Mapping[str, float]] | None

_WIDEST_RATIO = 1e300  # between two weights of one likelihood


class FindingKeywords(TypedDict, total=False):
    """The keyword arguments that state what is known. `Engine` describes them."""

    evidence: States
    likelihood: Weights
    fixed: Weights
    do: States
    missing: Sequence[str] | None
    unknown: Literal["error", "missing"]


@dataclass(slots=True)
class Findings:
    """What is known, with variables and states as integers.

    In `evidence` and `do`, a continuous variable has its number, which is always a float.

    Each likelihood is scaled to a largest weight of 1, and `log_scale` is the logarithm of the
    factor that was taken out of them all. Evidence that leaves several states open is a likelihood
    too, and its variable is among the `conditions`.
    """

    evidence: dict[int, Any]
    likelihood: dict[int, Array]
    fixed: dict[int, Array]
    do: dict[int, Any]
    log_scale: float = 0.0
    conditions: frozenset[int] = frozenset()

    @property
    def keywords(self) -> dict[int, str]:
        """Each variable that has a finding, with the keyword that it was given under."""
        keywords: dict[int, str] = {}
        for keyword in ("evidence", "likelihood", "fixed", "do"):
            keywords |= dict.fromkeys(getattr(self, keyword), keyword)
        return keywords

    def without(self, variables: Iterable[int]) -> Findings:
        """The findings of all other variables. Their likelihoods count as scaled, from now on."""
        left_out = set(variables)

        def rest(findings: dict[int, Any]) -> dict[int, Any]:
            return {v: finding for v, finding in findings.items() if v not in left_out}

        kinds = rest(self.evidence), rest(self.likelihood), rest(self.fixed), rest(self.do)
        return Findings(*kinds, conditions=self.conditions - left_out)

    def over(self, others: Findings) -> Findings:
        """These findings, and the others' for each variable that has none here.

        None of the others' likelihoods may be replaced, since they have one scale between them.
        """
        rest = others.without(self.keywords)
        return Findings(
            rest.evidence | self.evidence,
            rest.likelihood | self.likelihood,
            rest.fixed | self.fixed,
            rest.do | self.do,
            self.log_scale + others.log_scale,
            rest.conditions | self.conditions,
        )

    def describe(self, variable: Variable, position: int) -> str:
        """One variable's finding in a few words."""
        if position in self.conditions:
            return conditions.describe(variable, np.flatnonzero(self.likelihood[position]))
        if position in self.fixed:
            return f"the fixed distribution of {variable.name}"
        if position in self.likelihood:
            return f"the likelihood of {variable.name}"
        value = self.do[position] if position in self.do else self.evidence[position]
        text = f"{variable.name}={variable.states[value] if variable.states else rounded(value, 0)}"
        return f"do({text})" if position in self.do else text


def describe_findings(network: Network, findings: Findings) -> list[str]:
    """Each finding in words, with the numbers of a likelihood or a fixed distribution."""
    variables, texts = list(network.values()), []
    for position in findings.keywords:
        variable, text = variables[position], findings.describe(variables[position], position)
        weights = (findings.likelihood | findings.fixed).get(position)
        if weights is not None and position not in findings.conditions:
            pairs = [f"{state} {weight:.6g}" for state, weight in zip(variable.states, weights)]
            text += f" ({', '.join(pairs)})"
        texts.append(text)
    return texts


def position_of(network: Network, name: object) -> int:
    """The position of a variable. A number stands for its text, as in a frame's columns."""
    position = positions_of(network).get(str(name))
    if position is None:
        raise unknown_variable(name, network)
    return position


def read_targets(network: Network, names: Iterable[str | Iterable[str]]) -> dict[str, int]:
    """Names that were given singly or in lists, each with its position."""
    return {str(name): position_of(network, name) for name in each_name(names)}


def each_name(targets: Iterable[Any]) -> list[Any]:
    """Names that were given singly or in lists."""
    names = []
    for item in targets:
        if isinstance(item, str) or np.isscalar(item):
            names.append(item)
        else:
            names.extend(item)
    return names


def warn_of_findings_among(targets: Iterable[Any]) -> None:
    """Warn of a dict that follows the targets with no keyword, as pgmpy's evidence does."""
    for item in targets:
        if isinstance(item, dict) and any(value is not None for value in item.values()):
            warn(
                f"the keys of a dict, {listing(map(str, item), 4)}, were taken as targets, and its "
                "values were not used; give findings by keyword, as in evidence={...}"
            )


def read_findings(
    network: Network,
    /,
    evidence: States = None,
    likelihood: Weights = None,
    fixed: Weights = None,
    do: States = None,
    missing: Sequence[str] | None = None,
    unknown: str = "error",
) -> Findings:
    """Check the findings that a user gave by name."""
    findings = _read_evidence(network, evidence, missing, unknown)
    if likelihood is None and fixed is None and do is None:
        return findings

    positions = positions_of(network)
    for name, value in _by_variable(network, do, "do").items():
        findings.do[positions[name]] = _state_or_number(network[name], value)

    likelihoods = _by_variable(network, likelihood, "likelihood")
    for name, numbers in likelihoods.items():
        weights = _weights(network[name], numbers, "likelihood")
        if weights[weights > 0].min() < weights.max() / _WIDEST_RATIO:
            raise QueryError(f"the likelihood of {name} has a ratio past {_WIDEST_RATIO:g}")
        findings.likelihood[positions[name]] = weights / weights.max()
        findings.log_scale += math.log(weights.max())

    for name, numbers in _by_variable(network, fixed, "fixed").items():
        weights = _weights(network[name], numbers, "fixed distribution")
        total = sum(weights.tolist())
        if not abs(total - 1) <= ROUNDING:
            raise QueryError(f"the fixed distribution of {name} sums to {total:g}, not 1")
        findings.fixed[positions[name]] = weights / total

    weighed = [positions[name] for name in likelihoods]
    given = Counter(
        [*findings.evidence, *findings.conditions, *weighed, *findings.fixed, *findings.do]
    )
    for position, count in given.items():
        if count > 1:
            name = list(network)[position]
            is_both = position in findings.do and position in findings.evidence
            unless = ", except in a query with `counterfactual=True`" if is_both else ""
            raise QueryError(f"{name} has two kinds of finding; a variable takes only one{unless}")
    return findings


def intervention_warnings(network: Network, findings: Findings) -> list[str]:
    """A warning for each intervention whose effect rests on arcs that might be the other way."""
    warnings = []
    names = list(network) if findings.do else []
    for position in findings.do:
        name = names[position]
        neighbours = network[name].properties.get(UNDECIDED)
        if neighbours:
            warnings.append(
                f"the data could not decide the direction of the arcs between {name} and "
                f"{neighbours}, so do({name}) may not be its causal effect; learn again "
                "with `tiers` or `require` to say what causes what"
            )
    return warnings


def _read_evidence(
    network: Network, evidence: Any, missing: Sequence[str] | None, unknown: str
) -> Findings:
    """The observations in a record. A single value is read as `predict` reads a cell."""
    if evidence is None:
        return Findings({}, {}, {}, {})
    positions = positions_of(network)
    if type(evidence) is dict and missing is None and unknown == "error":
        variables, states = variables_of(network), {}
        try:  # Most evidence names its variables and states exactly, and this way is quick.
            for name, state in evidence.items():
                states[positions[name]] = variables[name].states.index(state)
            return Findings(states, {}, {}, {})
        except (KeyError, TypeError, ValueError):
            plain = _plain_evidence(network, evidence)
        if plain is not None:
            return Findings(plain, {}, {}, {})

    rules = MissingCells.of(missing, unknown)
    observed, likelihood = {}, {}
    for name, value in _by_variable(network, evidence, "evidence", rules.unknown).items():
        found = _observed_value(network[name], value, rules)
        if isinstance(found, frozenset):
            likelihood[positions[name]] = np.zeros(len(network[name].states))
            likelihood[positions[name]][list(found)] = 1
        elif found is not None:
            observed[positions[name]] = found
    return Findings(observed, likelihood, {}, {}, conditions=frozenset(likelihood))


def _plain_evidence(network: Network, evidence: dict[Any, Any]) -> dict[int, Any] | None:
    """The evidence if it has only exact names, exact states and usable floats, or else None."""
    positions, sizes = positions_of(network), compact_model(network).cardinalities
    observed: dict[int, Any] = {}
    for name, value in evidence.items():
        variable = positions.get(name)
        if variable is None:
            return None
        if isinstance(value, float) and not sizes[variable] and abs(value) <= MAX_MAGNITUDE:
            observed[variable] = float(value)
        elif type(value) is str and value in network[name].states:
            observed[variable] = network[name].states.index(value)
        else:
            return None
    return observed


def _by_variable(
    network: Network, findings: Any, keyword: str, skip_unknown: bool = False
) -> dict[str, Any]:
    """The findings under one keyword, with their names matched as the columns of a table are."""
    items = finding_items(findings, keyword, network)
    needs_matching = any(name not in network for name, _ in items)
    names = list(network) if needs_matching else []
    spellings = StateNames(names)

    found, skipped = {}, []
    for name, value in items:
        if name not in network:
            position = spellings.loosely(str(name))
            if position is None and skip_unknown:
                skipped.append(name)
                continue
            if position is None:
                raise unknown_variable(name, network)
            name = names[position]
        if name in found:
            raise QueryError(f"{name} is given twice in `{keyword}`")
        found[name] = value
    if skipped:
        warn(f"the network has no variable for {listing(skipped)}: passed over")
    return found


def finding_items(findings: Any, keyword: str, variables: Collection[str]) -> list[tuple[Any, Any]]:
    """The names and values in a dict, a series, a named tuple or a table."""
    if findings is None:
        return []
    if is_frame(findings) and keyword in ("evidence", "do"):
        if len(findings) != 1:
            raise QueryError(
                f"`{keyword}` must be one row, not {len(findings):,}; predict takes many"
            )
        cells = [(name, values[0]) for name, values in columns_of(findings)]
        index_names = findings.index.names if hasattr(findings, "index") else ()
        for name in index_names:
            if name in variables and name not in findings.columns:
                cells.append((name, findings.index.get_level_values(name)[0]))
        return cells
    if hasattr(findings, "_asdict"):  # `itertuples` gives each row's label as Index
        fields = findings._asdict()
        if "Index" not in variables:
            fields.pop("Index", None)
        return list(fields.items())
    if isinstance(findings, np.void) and findings.dtype.names:
        return [(name, findings[name]) for name in findings.dtype.names]
    if hasattr(findings, "items"):
        return list(findings.items())
    if isinstance(findings, list | tuple | str) and not findings:
        return []
    raise QueryError(
        f"`{keyword}` must be a dict whose keys are variables, not a {type(findings).__name__}"
    )


def _state_or_number(variable: Variable, value: object) -> int | float:
    return number_for(variable, value) if variable.continuous else variable.index(value)


def _observed_value(
    variable: Variable, value: object, rules: MissingCells
) -> int | float | frozenset[int] | None:
    """The state, number or several states that a value stands for, or None if it is missing."""
    if is_null(value):
        if str(value) in variable.states:
            warn(f"{variable.name} was left unobserved; for its state {value}, pass {str(value)!r}")
        return None
    text = text_of(value)
    if rules.means_missing(text, is_state=text.strip() in variable.states):
        return None
    try:
        found = _state_or_number(variable, value)
        if variable.states and "," in text:
            conditions.warn_if_also_list(variable, text, int(found))
        return found
    except (UnknownNameError, QueryError):
        if not rules.unknown or conditions.is_several(value):
            states = conditions.states_meeting(variable, value)
            if states is None:
                raise
            return min(states) if len(states) == 1 else states
    expected = "number for" if variable.continuous else "state of"
    warn(f"{text!r} is not a {expected} {variable.name}: counted as missing")
    return None


def _weights(variable: Variable, given: Any, description: str) -> Array:
    what = f"the {description} of {variable.name}"
    if variable.continuous:
        raise QueryError(
            f"{variable.name} is continuous, and so takes no {description}; give it a number with "
            "`evidence` or `do`"
        )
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
