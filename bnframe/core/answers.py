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
    """A mapping from each target to its posterior: `answer["Burglary"]["yes"]`.

    `log_evidence` is the natural logarithm of the probability of `evidence` and `likelihood`.
    `joint`, when asked for, maps each combination of the targets' states to its probability.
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
        """A table of `variable`, `state`, `probability` and, from a sampler, `standard_error`."""
        import pyarrow

        errors = self.standard_errors
        return pyarrow.Table.from_pylist(
            [
                {"variable": name, "state": state, "probability": probability}
                | ({"standard_error": errors[name][state]} if errors else {})
                for name, posterior in self.items()
                for state, probability in posterior.items()
            ]
        )

    def to_pandas(self) -> Any:
        """The table of `to_arrow` as a pandas data frame."""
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
        shown = (
            f"{name}: " + " ".join(f"{state}={p:.4g}" for state, p in posterior.items())
            for name, posterior in self.items()
        )
        return f"<Answer from {self.backend}: {listing(shown)}>"

    def _repr_html_(self) -> str | None:
        return notebook.render(self)


@dataclass(frozen=True)
class Explanation:
    """States that may have held, their log-probability with the findings, and their posterior."""

    assignment: dict[str, str]
    log_joint: float
    probability: float
