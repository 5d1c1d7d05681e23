"""Sends requests about a model with continuous variables to Gaussian conditioning, or to a sampler.

`dispatcher_for` is the way to get a dispatcher for any model. It asks `kinds/admission.py` whether
the backend takes the model as it is, or is to be asked only about its discrete variables.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from bnframe.core.distributions import DISCRETE_KINDS
from bnframe.core.errors import DeclinedError
from bnframe.core.model import Model
from bnframe.core.queries import (
    MISSING,
    Batch,
    BatchBeliefs,
    Beliefs,
    ExpectedCounts,
    Preparation,
    Query,
)
from bnframe.core.tables import Array
from bnframe.hooks.options import Settings
from bnframe.hooks.registry import Entry
from bnframe.inference import fallbacks
from bnframe.inference.backends import (
    AUTO,
    PreparedBackend,
    configure_backends,
    sampler_for_numbers,
)
from bnframe.inference.dispatch import Dispatcher
from bnframe.kinds.admission import declared_kinds, needs_conditioning
from bnframe.kinds.continuous import (
    discrete_part,
    nonlinear_equations,
    why_not_gaussian,
    with_gaussians_recognised,
)

if TYPE_CHECKING:  # these bring numba with them, which a discrete network may not need
    from bnframe.inference.gaussian.batches import GaussianBatch
    from bnframe.inference.gaussian.questions import GaussianQuestion
    from bnframe.inference.gaussian.regressions import Regressions

CONDITIONING = "gaussian"
"""What an answer gives as its backend if `auto` needed no discrete backend for it."""

TYPICAL_ROWS = 100_000
"""The number of rows to choose a backend for, where the true number is not known."""

_MANY_CASES = 1000  # in one row of a batch, past which a query for that row is quicker

_layouts: WeakKeyDictionary[Model, Regressions] = WeakKeyDictionary()


def dispatcher_for(
    model: Model, backend: str, settings: Settings, queries: int = 1, rows: int = 0
) -> Dispatcher:
    """The dispatcher for a model of any kinds, which expects about so many queries and rows."""
    if model.kinds <= DISCRETE_KINDS:
        return Dispatcher(model, backend, settings, queries, rows)
    named = None if backend == AUTO else configure_backends(backend, settings)[0][1]
    if named is None or not model.kinds <= declared_kinds(named):
        model = with_gaussians_recognised(model)
    if named is None or needs_conditioning(model, named):
        return HybridDispatcher(model, backend, settings, queries, rows)
    return Dispatcher(model, backend, settings, queries, rows)


class HybridDispatcher(Dispatcher):
    """Conditions a model's Gaussians, and asks an exact backend about its discrete variables.

    The targets of any method but `marginals` and `batch` must be discrete. A question that needs a
    nonlinear equation is declined, and `auto` then samples.
    """

    def marginals_as_asked(self, query: Query) -> tuple[Beliefs, PreparedBackend]:
        if not any(self.model.cardinalities):
            self._check_is_gaussian(query.variables)
            from bnframe.inference.gaussian.questions import gaussian_marginals

            budget = self.settings.max_memory
            beliefs = gaussian_marginals(self.model, self._regressions, query, budget)
            return beliefs, self._conditioning_alone
        beliefs, prepared = self._question(query).marginals()
        return beliefs, prepared or self._conditioning_alone

    def joint(self, query: Query) -> tuple[Array, str]:
        self._check_is_gaussian(query.variables, "a joint posterior")
        dispatcher, discrete_query, _ = self._question(query).as_discrete()
        return dispatcher.joint(discrete_query)

    def run(self, method: str, query: Query) -> tuple[Any, PreparedBackend]:
        """As for any dispatcher, except that a `posterior` is that of the discrete part alone."""
        if method == "marginals":
            return self.marginals_as_asked(query)
        if method == "mpe":
            self._check_is_gaussian(query.variables, "mpe")
        dispatcher, discrete_query, log_scale = self._question(query).as_discrete()
        result, prepared = dispatcher.run(method, discrete_query)
        if method == "mpe":
            result = [replace(each, log_joint=each.log_joint + log_scale) for each in result]
        elif method == "derivatives":
            discrete = [v for v, size in enumerate(self.model.cardinalities) if size]
            tables = {v: result.tables[v] for v in discrete if v in result.tables}
            result = replace(result, tables=tables, log_evidence=result.log_evidence + log_scale)
        return result, prepared

    def batch(self, batch: Batch, skip_declined: bool = False) -> tuple[BatchBeliefs, set[str]]:
        def one_by_one(rows: Batch) -> tuple[BatchBeliefs, set[str]]:
            return fallbacks.batch_by_rows(self.model, rows, self.marginals, skip_declined)

        observed = np.flatnonzero((batch.codes != MISSING).any(axis=1)).tolist()
        needed = [*batch.targets, *batch.numbers, *observed]
        with suppress(DeclinedError):
            rows = self._rows(batch, needed)
            is_hard = rows.case_counts > _MANY_CASES
            if not is_hard.any():
                return rows.beliefs()
            easy_rows, hard_rows = [fallbacks.rows_of(batch, kept) for kept in (~is_hard, is_hard)]
            easy, warnings = self._rows(easy_rows, needed).beliefs()
            hard, more_warnings = one_by_one(hard_rows)
            return fallbacks.merged(easy, hard, is_hard), warnings | more_warnings
        return one_by_one(batch)

    def expected_counts(
        self, batch: Batch, count_states: Callable[[Batch], ExpectedCounts] | None = None
    ) -> ExpectedCounts:
        """`count_states` may stand in for the `expected_counts` of `discrete_for_rows`."""
        rows = self._rows(batch, range(len(self.model)))
        return rows.expected_counts(count_states or self.discrete_for_rows.expected_counts)

    def draw_numbers(self, batch: Batch, generator: np.random.Generator) -> Batch:
        """The rows with every blank number drawn from its posterior.

        Their blank discrete parents are drawn too. Given those, the other discrete variables do
        not depend on the numbers.
        """
        return self._rows(batch, range(len(self.model))).draw(generator)

    def shared(self, method: str = "marginals") -> PreparedBackend | None:
        """No one backend answers for the whole model, but the discrete part's is prepared."""
        if self.backend != AUTO:
            self._check_is_gaussian(range(len(self.model)))
        if any(self.model.cardinalities) and method == "marginals":
            self._discrete.shared()
        return None

    def exact_marginals(self, query: Query, purpose: str) -> Beliefs:
        self._check_is_gaussian(query.variables, purpose)
        return self.marginals_as_asked(query)[0]

    def as_discrete(self, query: Query) -> tuple[Model, Query]:
        """The discrete part, and findings on it that weigh its states as the query's do."""
        dispatcher, discrete_query, _ = self._question(query).as_discrete()
        return dispatcher.model, discrete_query

    def check_can_condition(self, query: Query) -> None:
        """Decline, without running it, a query that needs a nonlinear equation or much memory."""
        self._question(query).check_fits()

    def with_model(self, model: Model) -> Dispatcher:
        request = self.request
        other = HybridDispatcher(model, self.backend, self.settings, request.queries, request.rows)
        for name in ("_discrete", "discrete_for_rows"):
            if name in vars(self):  # it has been made, and its backend may have a plan to keep
                vars(other)[name] = getattr(self, name).with_model(discrete_part(model))
        return other

    @cached_property
    def discrete_for_rows(self) -> Dispatcher:
        """The dispatcher of the discrete variables, with a backend that suits batches."""
        # A row with blanks becomes many cases, so even a few rows are worth a batch backend.
        rows = max(self.request.rows, TYPICAL_ROWS)
        return Dispatcher(discrete_part(self.model), self.backend, self.settings, 0, rows)

    @cached_property
    def _discrete(self) -> Dispatcher:
        model, queries = discrete_part(self.model), max(self.request.queries, 1)
        return Dispatcher(model, self.backend, self.settings, queries)

    @cached_property
    def _conditioning_alone(self) -> PreparedBackend:
        """What stands for the backend in an answer that the discrete variables had no part in."""
        entry = self._backends[0][0]
        if self.backend == AUTO:
            entry = Entry("backend", CONDITIONING, HybridDispatcher, entry.package, entry.version)
        return PreparedBackend(entry, frozenset({"exact"}), self.model, self)

    def _start(self, request: Preparation) -> None:
        super()._start(request)
        self._nonlinear = nonlinear_equations(self.model)

    def _sampler(self) -> tuple[Entry, Any]:
        return sampler_for_numbers(self.settings)

    @cached_property
    def _regressions(self) -> Regressions:
        """The model's layout, which all its dispatchers share so that one `query` is quick."""
        from bnframe.inference.gaussian.regressions import Regressions

        if self.model not in _layouts:
            _layouts[self.model] = Regressions(self.model)
        return _layouts[self.model]

    def _question(self, query: Query) -> GaussianQuestion:
        self._check_is_gaussian(query.variables)
        from bnframe.inference.gaussian.questions import GaussianQuestion

        return GaussianQuestion(self.model, self._regressions, self._discrete, query)

    def _rows(self, batch: Batch, needed: Iterable[int]) -> GaussianBatch:
        variables = self.model.ancestors(needed)
        self._check_is_gaussian(variables)
        from bnframe.inference.gaussian.batches import GaussianBatch

        regressions, discrete = self._regressions, self.discrete_for_rows
        return GaussianBatch(self.model, regressions, discrete, batch, variables)

    def _check_is_gaussian(self, variables: Iterable[int], purpose: str = "") -> None:
        """Decline a question about these variables if it needs a nonlinear equation."""
        for variable in self.model.ancestors(variables) if self._nonlinear else ():
            if variable in self._nonlinear:
                problem = why_not_gaussian(self.model, variable)
                if purpose:
                    raise DeclinedError(
                        f"{purpose} needs exact inference, and {problem}; first cut the numbers "
                        "into intervals with `save(bins=N)`"
                    )
                raise DeclinedError(
                    f"{problem}; only its marginals can be had, by sampling, as with "
                    f'`backend="{self._sampler()[0].name}"`'
                )
