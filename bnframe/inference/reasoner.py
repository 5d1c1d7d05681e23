"""One model and a choice of backend: answers any request, deriving what the backend lacks."""

from __future__ import annotations

import math
import threading
from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.errors import DeclinedError, ImpossibleEvidenceError
from bnframe.core.limits import check_memory
from bnframe.core.model import Model
from bnframe.core.queries import Batch, BatchBeliefs, Beliefs, Preparation, Query
from bnframe.core.tables import Array
from bnframe.inference.choice import AUTO, Choice, Prepared

_MAX_DERIVED_JOINT = 10_000  # queries


class Reasoner:
    """Prepares backends on first use, for about so many `queries` or `rows`."""

    def __init__(self, model: Model, choice: Choice, queries: int = 1, rows: int = 0) -> None:
        settings = choice.settings
        self.model, self.choice = model, choice
        self.request = Preparation(model, queries, rows, None, settings.seed, settings.max_memory)
        self._general: dict[str, Prepared | None] = {}
        self._lock = threading.RLock()

    def general(self, method: str = "marginals") -> Prepared | None:
        """The backend that serves all such requests, or None if each needs its own choice."""
        if method in self._general:
            return self._general[method]
        with self._lock:
            prepared = next((p for p in self._general.values() if p and _offers(p, method)), None)
            automatic = self.choice.name == AUTO
            if not prepared and (not automatic or (method == "marginals" and self._is_reused)):
                try:
                    prepared = self.choice.exact(method, self.request)
                except DeclinedError:
                    if not automatic:
                        raise
            return self._general.setdefault(method, prepared)

    def ask(self, method: str, query: Query) -> tuple[Any, Prepared]:
        """Call one of a solver's methods, and say whose it was."""
        prepared = self.general(method) or self.choice.exact(method, self._only(query))
        return getattr(prepared.solver, method)(query), prepared

    def marginals(self, query: Query) -> tuple[Beliefs, Prepared]:
        """Posteriors, from a sampler if `auto` finds that nothing exact fits."""
        if prepared := self.general():
            return prepared.solver.marginals(query), prepared
        try:
            return self.ask("marginals", query)
        except DeclinedError as refusal:
            prepared = self.choice.approximate(self._only(query))
            beliefs = prepared.solver.marginals(query)
            cause = str(refusal).partition(";")[0]
            warning = f"the answer is approximate, from {prepared.name} sampling: {cause}"
            return replace(beliefs, warnings=[warning, *beliefs.warnings]), prepared

    def exact_marginals(self, query: Query, purpose: str) -> Beliefs:
        """Posteriors for a purpose that estimates would not serve."""
        if (prepared := self.general()) and "exact" not in prepared.capabilities:
            raise DeclinedError(f"{purpose} needs an exact backend, and {prepared.name} is not one")
        beliefs: Beliefs = self.ask("marginals", query)[0]
        return beliefs

    def joint(self, query: Query) -> tuple[Array, str]:
        """The targets' joint posterior, from a backend or by the chain rule, and whose it is."""
        shape = [self.model.cardinalities[target] for target in query.targets]
        check_memory("this joint posterior", 200 * math.prod(shape), self.request.max_memory)
        if self.choice.name == AUTO or self.choice.candidates[0].offers("joint"):
            table, prepared = self.ask("joint", query)
            return np.asarray(table, float), prepared.name
        if math.prod(shape[:-1]) > _MAX_DERIVED_JOINT:
            raise DeclinedError(
                f"{self.choice.name} cannot give so large a joint; use -b clustering"
            )
        joint = np.ones(())
        for place, target in enumerate(query.targets):
            earlier, joint = joint, np.zeros(shape[: place + 1])
            for states in map(tuple, np.argwhere(earlier > 0).tolist()):
                evidence = {**query.evidence, **dict(zip(query.targets, states))}
                weights = {v: w for v, w in query.likelihood.items() if v not in evidence}
                beliefs = self.exact_marginals(
                    Query([target], evidence, weights), "a joint posterior"
                )
                joint[states] = earlier[states] * beliefs.marginals[target]
        return joint, self.choice.name

    def batch(self, batch: Batch) -> tuple[BatchBeliefs, set[str]]:
        """Posteriors for many rows, from the backend or else row by row, and any warnings."""
        if (prepared := self.general()) and "batch" in prepared.capabilities:
            return prepared.solver.batch(batch), set()
        distinct, inverse = np.unique(batch.codes, axis=1, return_inverse=True)
        count, warnings = distinct.shape[1], dict[str, str]()
        marginals = {v: np.zeros((self.model.cardinalities[v], count)) for v in batch.targets}
        log_evidence = np.full(count, -np.inf)
        for row, states in enumerate(distinct.T.tolist()):
            evidence = {variable: state for variable, state in enumerate(states) if state >= 0}
            try:
                beliefs, used = self.marginals(Query(batch.targets, evidence))
            except ImpossibleEvidenceError:
                continue
            log_evidence[row] = beliefs.log_evidence
            for target, table in marginals.items():
                table[:, row] = beliefs.marginals[target]
            if "exact" not in used.capabilities:
                warnings["approximate"] = f"the results are approximate, from {used.name}"
            if beliefs.warnings:
                warnings["doubt"] = f"in some rows, {beliefs.warnings[-1]}"
        by_row = {target: table[:, inverse.ravel()] for target, table in marginals.items()}
        return BatchBeliefs(by_row, log_evidence[inverse.ravel()]), set(warnings.values())

    def with_model(self, model: Model) -> Reasoner:
        """A reasoner for another model, on the same plan if only the numbers differ."""
        other = Reasoner(model, self.choice, self.request.queries, self.request.rows)
        prepared = self._general.get("marginals")
        same = (model.parents, model.cardinalities) == (
            self.model.parents,
            self.model.cardinalities,
        )
        if same and prepared and "with_tables" in prepared.capabilities:
            other._general["marginals"] = replace(
                prepared, solver=prepared.solver.with_tables(model)
            )
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        return Reasoner, (self.model, self.choice, self.request.queries, self.request.rows)

    @property
    def _is_reused(self) -> bool:
        return self.request.queries + self.request.rows > 1

    def _only(self, query: Query) -> Preparation:
        return replace(self.request, queries=1, rows=0, query=query)


def _offers(prepared: Prepared, method: str) -> bool:
    return method == "marginals" or method in prepared.capabilities
