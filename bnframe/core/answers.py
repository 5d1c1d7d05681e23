"""What users get back from a query, by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bnframe.core import notebook
from bnframe.core.errors import UnknownNameError, listing
from bnframe.core.network import Network
from bnframe.core.queries import Beliefs


@dataclass(slots=True, eq=False, repr=False)
class Answer(Mapping[str, dict[str, float]]):
    """A mapping from each target to its posterior, which maps each state to its probability.

    Attributes:
        log_evidence: The natural logarithm of the probability of `evidence` and `likelihood`.
        backend: The name of the backend that answered.
        exact: Whether that backend is exact.
        joint: If it was asked for, the probability of each combination of the targets' states.

    Example:
        >>> answer = bf.query(bf.load("examples/burglary.bif"), "Burglary")
        >>> round(answer["Burglary"]["yes"], 3), answer.exact
        (0.001, True)
    """

    _network: Network
    _targets: Mapping[str, int]
    _observed: Mapping[int, int]
    _beliefs: Beliefs
    log_evidence: float
    backend: str
    exact: bool
    joint: dict[tuple[str, ...], float] | None = field(default=None)

    @property
    def standard_errors(self) -> dict[str, dict[str, float]] | None:
        """A sampler's standard errors, in the shape of the answer; otherwise None."""
        errors = self._beliefs.standard_errors
        if errors is None:
            return None
        named = {name: dict.fromkeys(self._network[name].states, 0.0) for name in self}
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

        Example:
            >>> bf.query(bf.load("examples/burglary.bif"), "Alarm").to_arrow().column_names
            ['variable', 'state', 'probability']
        """
        import pyarrow

        errors = self.standard_errors
        rows = []
        for name, posterior in self.items():
            for state, probability in posterior.items():
                row = {"variable": name, "state": state, "probability": probability}
                if errors:
                    row["standard_error"] = errors[name][state]
                rows.append(row)
        return pyarrow.Table.from_pylist(rows)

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

    def __getitem__(self, name: str) -> dict[str, float]:
        states = self._network[str(name)].states
        variable = self._targets.get(str(name))
        if variable is None:
            raise UnknownNameError(f"{name} was not asked for; the targets are {listing(self)}")
        if variable in self._observed:
            return dict.fromkeys(states, 0.0) | {states[self._observed[variable]]: 1.0}
        return dict(zip(states, self._beliefs.marginals[variable].tolist()))

    def __iter__(self) -> Iterator[str]:
        return iter(self._targets)

    def __len__(self) -> int:
        return len(self._targets)

    def __repr__(self) -> str:
        shown = []
        for name, posterior in self.items():
            beliefs = [f"{state}={probability:.4g}" for state, probability in posterior.items()]
            shown.append(f"{name}: {' '.join(beliefs)}")
        return f"<Answer from {self.backend}: {listing(shown)}>"

    def _repr_html_(self) -> str | None:
        return notebook.render(self)


@dataclass(frozen=True)
class Explanation:
    """One of the likeliest joint states, as `Engine.mpe` returns them.

    Attributes:
        assignment: A state for each target.
        log_joint: The natural logarithm of the probability of those states with the findings.
        probability: Their probability given the findings.
    """

    assignment: dict[str, str]
    log_joint: float
    probability: float
