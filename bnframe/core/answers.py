"""What users get back from a query, by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, cast

from bnframe.core import notebook
from bnframe.core.errors import UnknownNameError, listing
from bnframe.core.mixtures import Mixture, Normal
from bnframe.core.network import Network, variables_of
from bnframe.core.queries import Beliefs, StateVector
from bnframe.core.results import Result
from bnframe.core.traces import Stage
from bnframe.core.variables import Variable

_MOMENTS = ("mean", "sd")
_ENDS = ("low", "high")


@dataclass(slots=True, eq=False, repr=False)
class Answer(Result, Mapping[str, Any]):
    """A mapping from each target to its posterior, which maps each state to its probability.

    The posterior of a continuous target is a `Mixture`, which has a `mean` and an `sd`, and the
    methods `quantile`, `cdf` and `pdf`.

    Attributes:
        log_evidence: The natural logarithm of the probability of `evidence` and `likelihood`, or
            of their density if numbers were observed.
        backend: The name of the backend that answered.
        exact: Whether that backend is exact.
        joint: If it was asked for, the probability of each combination of the targets' states.
        intervals: If they were asked for, the two ends of a credible interval for each number of
            `marginals` and of `moments`, under the same keys.
        trace: If it was asked for, each `Stage` of the algorithm's work.

    Example:
        >>> answer = bf.query(bf.load("examples/burglary.bif"), "Burglary")
        >>> round(answer["Burglary"]["yes"], 3), answer.exact
        (0.001, True)
    """

    _network: Mapping[str, Variable]  # the network, or for a run of steps only the targets
    _targets: Mapping[str, int]
    _observed: Mapping[int, Any]  # states and numbers
    _beliefs: Beliefs
    log_evidence: float
    backend: str
    exact: bool
    joint: dict[tuple[str, ...], float] | None = field(default=None)
    intervals: dict[str, dict[str, tuple[float, float]]] | None = field(default=None)
    trace: Sequence[Stage] | None = field(default=None)
    # All the probabilities, where each variable's start, and the variables by name.
    _listed: tuple[list[float], Sequence[int], Mapping[str, Variable]] | None = field(
        default=None, init=False
    )

    @property
    def marginals(self) -> dict[str, dict[str, float]]:
        """The posteriors of the discrete targets."""
        return {name: self[name] for name in self if not self._network[name].continuous}

    @property
    def moments(self) -> dict[str, dict[str, float]]:
        """The `mean` and `sd` of each continuous target."""
        mixtures, moments = self._beliefs.mixtures, {}
        for name, variable in self._targets.items():
            if variable in mixtures:
                moments[name] = {"mean": mixtures[variable].mean, "sd": mixtures[variable].sd}
            elif self._network[name].continuous:
                moments[name] = {"mean": self._observed[variable], "sd": 0.0}
        return moments

    @property
    def standard_errors(self) -> dict[str, dict[str, float]] | None:
        """A sampler's standard errors, shaped like `marginals` and `moments`; otherwise None."""
        errors = self._beliefs.standard_errors
        if errors is None:
            return None
        named = {name: dict.fromkeys(self._network[name].states or _MOMENTS, 0.0) for name in self}
        for name, variable in self._targets.items():
            if variable not in self._observed:
                named[name].update(zip(named[name], errors[variable].tolist()))
        return named

    @property
    def diagnostics(self) -> Mapping[str, float]:
        """The backend's figures on its own work, such as `effective_sample_size`."""
        return self._beliefs.diagnostics

    @property
    def warnings(self) -> Sequence[str]:
        """Reasons to doubt an approximate answer. Each was also issued as a warning."""
        return self._beliefs.warnings

    def to_arrow(self) -> Any:
        """The posteriors as an Arrow table, with a row for each state of each target.

        Returns:
            The columns `variable`, `state`, `probability` and, from a sampler, `standard_error`.
            A continuous target has one row, with its `mean` and `sd` in two more columns, and
            with the standard error of the mean. With `intervals`, their ends are `low` and `high`.

        Example:
            >>> bf.query(bf.load("examples/burglary.bif"), "Alarm").to_arrow().column_names
            ['variable', 'state', 'probability']
        """
        import pyarrow

        errors = self.standard_errors
        rows = []
        for name, posterior in self.items():
            if isinstance(posterior, Mixture):
                entries = {"mean": {"mean": posterior.mean, "sd": posterior.sd}}
            else:
                entries = {s: {"state": s, "probability": p} for s, p in posterior.items()}
            for key, cells in entries.items():
                error = {"standard_error": errors[name][key]} if errors else {}
                ends = dict(zip(_ENDS, self.intervals[name][key])) if self.intervals else {}
                rows.append({"variable": name, **cells, **error, **ends})
        columns = ["variable", "state", "probability", *_MOMENTS, "standard_error", *_ENDS]
        used = [column for column in columns if any(column in row for row in rows)]
        return pyarrow.table({column: [row.get(column) for row in rows] for column in used})

    def to_pandas(self) -> Any:
        """The posteriors as a pandas data frame.

        Returns:
            The rows and columns of `to_arrow`.

        Raises:
            ImportError: pandas is not installed.

        Example:
            >>> bf.query(bf.load("examples/burglary.bif"), "Alarm").to_pandas().shape
            (2, 3)
        """
        return self.to_arrow().to_pandas()

    def _content(self) -> Mapping[str, Any]:
        content = {
            "backend": self.backend,
            "exact": self.exact,
            "log_evidence": self.log_evidence,
            "marginals": self.marginals,
            "diagnostics": self.diagnostics,
            "warnings": self.warnings,
        }
        if self.moments:
            content["moments"] = self.moments
        if self.standard_errors is not None:
            content["standard_errors"] = self.standard_errors
        if self.intervals is not None:
            content["intervals"] = self.intervals
        if self.trace is not None:
            content["trace"] = self.trace
        if self.joint is not None:
            content["joint"] = [
                {"assignment": dict(zip(self, states)), "probability": probability}
                for states, probability in self.joint.items()
            ]
        return content

    def __getitem__(self, name: str) -> Any:
        # On a small network, fetching every posterior takes longer than finding them all. So the
        # usual case has a short path.
        listed, variable = self._listed or self._list(), self._targets.get(name)
        if listed is None or variable is None:
            return self._posterior(name)
        probabilities, offsets, variables = listed
        states, start = variables[name].states, offsets[variable]
        if variable in self._observed:
            return _certain(states, self._observed[variable]) if states else self._posterior(name)
        if len(states) == 2:
            return {states[0]: probabilities[start], states[1]: probabilities[start + 1]}
        posterior = {}
        for state in states:
            posterior[state] = probabilities[start]
            start += 1
        return posterior

    def _list(self) -> tuple[list[float], Sequence[int], Mapping[str, Variable]] | None:
        """Convert all the probabilities at once, if they are in one array and nothing else is."""
        vector = self._beliefs.marginals
        if type(vector) is StateVector and not self._beliefs.mixtures:
            variables = variables_of(cast(Network, self._network))
            self._listed = vector._values.tolist(), vector._offsets, variables
        return self._listed

    def _posterior(self, name: str) -> Any:
        variable = self._targets.get(str(name))
        if variable is not None and variable in self._beliefs.mixtures:
            return self._beliefs.mixtures[variable]
        if variable is None:
            if isinstance(self._network, Network):
                _ = self._network[str(name)]  # which says so if there is no such variable
            raise UnknownNameError(f"{name} was not asked for; the targets are {listing(self)}")
        states = self._network[str(name)].states
        if not states:
            return Normal(self._observed[variable], 0.0)
        if variable in self._observed:
            return _certain(states, self._observed[variable])
        return dict(zip(states, self._beliefs.marginals[variable].tolist()))

    def __iter__(self) -> Iterator[str]:
        return iter(self._targets)

    def __len__(self) -> int:
        return len(self._targets)

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {each.name: getattr(self, each.name) for each in fields(self) if each.init}

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        self.__init__(**state[1])  # type: ignore[misc]

    def __repr__(self) -> str:
        shown = []
        figures = self.marginals | self.moments
        for name in self:
            beliefs = [f"{key}={value:.4g}" for key, value in figures[name].items()]
            shown.append(f"{name}: {' '.join(beliefs)}")
        return f"<Answer from {self.backend}: {listing(shown)}>"

    def _repr_html_(self) -> str | None:
        return notebook.render(self)


def _certain(states: Sequence[str], observed: int) -> dict[str, float]:
    """The posterior of a variable that was seen in one of its states."""
    posterior = {}
    for state in states:
        posterior[state] = 0.0
    posterior[states[observed]] = 1.0
    return posterior


@dataclass(frozen=True)
class Explanation(Result):
    """One of the likeliest joint states, as `Engine.mpe` returns them.

    Attributes:
        assignment: A state for each target.
        log_joint: The natural logarithm of the probability of those states with the findings.
        probability: Their probability given the findings.
    """

    assignment: dict[str, str]
    log_joint: float
    probability: float
