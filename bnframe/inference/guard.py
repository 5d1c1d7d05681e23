"""Stands between bnframe and another package's solver, so that its faults are named as its own."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.errors import PluginError
from bnframe.core.model import Model
from bnframe.core.queries import Beliefs, Query
from bnframe.hooks.registry import Entry


class Guarded:
    """A solver whose crashes name its package, and whose posteriors are checked to be such."""

    def __init__(self, solver: Any, entry: Entry, model: Model) -> None:
        self._solver, self._entry, self._model = solver, entry, model

    def __getattr__(self, method: str) -> Callable[[Any], Any]:
        def call(request: Any) -> Any:
            with self._entry.blamed():
                result = getattr(self._solver, method)(request)
                if method == "with_tables":
                    return Guarded(result, self._entry, request)
                return self._checked(result, request) if method == "marginals" else result

        return call

    def _checked(self, beliefs: Beliefs, query: Query) -> Beliefs:
        if not isinstance(beliefs, Beliefs):
            raise PluginError(f"{self._entry} returned {type(beliefs).__name__}, not Beliefs")
        if not math.isfinite(beliefs.log_evidence):
            raise PluginError(
                f"{self._entry} gave log_evidence {beliefs.log_evidence}; for impossible "
                "evidence it must raise ImpossibleEvidenceError"
            )
        marginals = {v: np.asarray(beliefs.marginals.get(v, ()), float) for v in query.targets}
        for variable, marginal in marginals.items():
            shaped = marginal.shape == (self._model.cardinalities[variable],)
            if not (shaped and marginal.min() >= -1e-12 and abs(marginal.sum() - 1) <= 1e-6):
                raise PluginError(
                    f"{self._entry} gave {marginal.tolist()} for {self._model.names[variable]}, "
                    "which is not a distribution over its states"
                )
        errors = beliefs.standard_errors
        if errors is not None:
            errors = {v: np.asarray(errors[v], float) for v in query.targets}
        log_evidence = float(beliefs.log_evidence)
        return replace(
            beliefs, marginals=marginals, standard_errors=errors, log_evidence=log_evidence
        )
