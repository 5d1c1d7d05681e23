"""Answers ordinary questions about an influence diagram, by following its best policy.

The policy is the one that `decide` gives for the same findings. Findings on consequences of open
decisions cannot inform it, and only condition the network that follows it. `records.py` has the
rule for rows of data.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bnframe.core.decisions import Utility
from bnframe.core.distributions import DIAGRAM_KINDS, DISCRETE_KINDS
from bnframe.core.errors import ImpossibleEvidenceError, listing, note, warn
from bnframe.core.gaussians import Gaussian
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Batch, BatchBeliefs, Beliefs, Preparation, Query
from bnframe.decisions.order import check_kinds_of_findings
from bnframe.decisions.records import Records
from bnframe.decisions.solving import DiagramSolver, Solved, solver_for
from bnframe.hooks.options import Settings
from bnframe.inference import fallbacks
from bnframe.inference.backends import AUTO, PreparedBackend, configure_backends
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import Findings
from bnframe.inference.hybrid import TYPICAL_ROWS, dispatcher_for
from bnframe.inference.posterior import Posterior
from bnframe.kinds.admission import declared_kinds
from bnframe.kinds.continuous import discrete_part
from bnframe.kinds.diagrams import at_random, following

LOCAL_OPTIMUM = (
    "the policy is a local optimum: no single decision can do better, but several together might, "
    "since some do not know all that others did and there were too many policies to try"
)

_KEPT_SOLUTIONS = 64
_FINDINGS_NAMED = 3
_NO_FINDINGS = Findings({}, {}, {}, {})


class DiagramDispatcher(Dispatcher):
    """Gives, for any findings, the dispatcher of the network that follows their best policy."""

    has_decisions = True

    def __init__(
        self, network: Network, backend: str, settings: Settings, queries: int = 1
    ) -> None:
        self.backend, self.settings = backend, settings
        self.network, self.model = network, compact_model(network)
        self.request = Preparation(self.model, queries, 0, None, *settings.core)
        self._followers: dict[Hashable, tuple[Solved, Dispatcher]] = {}
        if backend != AUTO or settings.options:
            configure_backends(backend, settings)  # which refuses an unknown name

    @cached_property
    def solver(self) -> DiagramSolver:
        """The default solver."""
        return solver_for(self.model, None, None, self.settings.max_memory)

    def for_findings(self, findings: Findings) -> Dispatcher:
        return self._follow(findings)[1]

    def open_decisions(self, findings: Findings) -> list[int]:
        return self.solver.order.open(findings)

    def note_policy(self, findings: Findings | None) -> None:
        in_rows, findings = findings is None, findings or _NO_FINDINGS
        solved, follower = self._follow(findings)
        open_decisions = self.open_decisions(findings)
        if not open_decisions:
            return
        names = listing((self.model.names[decision] for decision in open_decisions), 4)
        too_early = self.solver.order.too_early(findings)
        unseen = self._unseen(findings.without(too_early), solved)
        if Utility.kind not in self.model.kinds:
            warn(
                f"the diagram has no utility, so every policy ties; the first is taken for {names}"
            )
        elif in_rows:
            note(
                f"the best policy is followed for {names} where a row has no choice of its own. It "
                "goes only by what the arcs let a decision see; to choose by all the cells of each "
                "row, query the rows as `scenarios`"
            )
        elif unseen:
            # Many are not named, so that the scenarios of one table share one note.
            known = listing(unseen) if len(unseen) <= _FINDINGS_NAMED else "the findings"
            note(
                f"the best policy is followed for {names}, as if {known} had been known before "
                "deciding; to keep the policy for no findings, use `decide().network`"
            )
        else:
            note(f"the best policy is followed for {names}")
        if not solved.solution.exact:
            warn(LOCAL_OPTIMUM)
        if too_early:
            self._check_policy_can_lead_to(findings, follower, too_early.values())

    def shared(self, method: str = "marginals") -> PreparedBackend | None:
        return None

    def marginals(self, query: Query) -> tuple[Beliefs, PreparedBackend]:
        return self.for_findings(_NO_FINDINGS).marginals(query)

    def batch(self, batch: Batch, skip_declined: bool = False) -> tuple[BatchBeliefs, set[str]]:
        return self._records.batch(batch, skip_declined)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.network, self.backend, self.settings, self.request.queries)

    @cached_property
    def _records(self) -> Records:
        solved, _ = self._follow(_NO_FINDINGS)
        return Records(self.model, solved, partial(self._dispatcher_of, rows=TYPICAL_ROWS))

    def _follow(self, findings: Findings) -> tuple[Solved, Dispatcher]:
        key = _key_of_findings(findings)
        found = self._followers.get(key)
        if found is None:
            check_kinds_of_findings(self.model, findings)
            in_time = findings.without(self.solver.order.too_early(findings))
            solved = self.solver.solve(self.network, in_time)
            model = following(self.model, solved.solution.policies, solved.taken)
            found = solved, self._dispatcher_of(model, rows=0)
            kept = self._followers if len(self._followers) < _KEPT_SOLUTIONS else {}
            self._followers = {**kept, key: found}  # a new dict, so that threads need no lock
        return found

    def _dispatcher_of(self, model: Model, rows: int) -> Dispatcher:
        if self.backend != AUTO and self.model.kinds <= DISCRETE_KINDS | DIAGRAM_KINDS:
            [(_, backend)] = configure_backends(self.backend, self.settings)
            if "exact" not in backend.capabilities and Gaussian.kind not in declared_kinds(backend):
                return _WithExactUtilities(model, self.backend, self.settings)
        return dispatcher_for(model, self.backend, self.settings, 0 if rows else 1, rows)

    def _unseen(self, findings: Findings, solved: Solved) -> list[str]:
        """The observations that informed the policy, and that some open decision has no arc for."""
        known = solved.diagram.known
        unseen = []
        for variable in (*findings.evidence, *findings.likelihood, *findings.fixed):
            is_seen = all(variable in known[decision] for decision in solved.solution.policies)
            if not is_seen and variable not in known:
                unseen.append(self.model.names[variable])
        return unseen

    def _check_policy_can_lead_to(
        self, findings: Findings, follower: Dispatcher, causes: Iterable[int]
    ) -> None:
        """Where findings are possible, but not under the policy, name that as the cause."""
        exactly = partial(dispatcher_for, backend=AUTO, settings=Settings(*self.settings.core))
        try:
            Posterior(self.network, exactly(follower.model), findings).marginals()
        except ImpossibleEvidenceError as error:
            Posterior(self.network, exactly(at_random(self.model)), findings).marginals()
            names = listing(dict.fromkeys(self.model.names[each] for each in causes))
            raise ImpossibleEvidenceError(
                f"{error} if the best policy is followed; if {names} was decided otherwise, give "
                "that as `evidence` too",
                error.conflict,
            ) from None


class _WithExactUtilities(Dispatcher):
    """For an approximate backend that takes no numbers. It answers for all but the utilities."""

    def _start(self, request: Preparation) -> None:
        super()._start(request)
        self._states = Dispatcher(discrete_part(self.model), self.backend, self.settings)
        self._utilities = dispatcher_for(self.model, AUTO, Settings(*self.settings.core))

    def shared(self, method: str = "marginals") -> PreparedBackend | None:
        return self._states.shared(method)

    def batch(self, batch: Batch, skip_declined: bool = False) -> tuple[BatchBeliefs, set[str]]:
        return fallbacks.batch_by_rows(self.model, batch, self.marginals, skip_declined)

    def marginals(self, query: Query) -> tuple[Beliefs, PreparedBackend]:
        sizes = self.model.cardinalities
        discrete = [target for target in query.targets if sizes[target]]
        utilities = [target for target in query.targets if not sizes[target]]
        beliefs, prepared = self._states.marginals(replace(query, targets=discrete))
        if not utilities:
            return beliefs, prepared
        exact = self._utilities.exact_marginals(replace(query, targets=utilities), "a utility")
        errors = beliefs.standard_errors
        if errors is not None:
            errors = {**errors, **dict.fromkeys(utilities, np.zeros(2))}
        return replace(beliefs, mixtures=exact.mixtures, standard_errors=errors), prepared


def _key_of_findings(findings: Findings) -> Hashable:
    def items(weights: Mapping[int, Any]) -> frozenset[Any]:
        return frozenset((variable, array.tobytes()) for variable, array in weights.items())

    hard = frozenset(findings.evidence.items()), frozenset(findings.do.items())
    return hard, items(findings.likelihood), items(findings.fixed)
