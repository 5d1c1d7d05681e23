"""Answers one query about a conditional linear Gaussian network.

Given the observed numbers, the continuous variables fall into independent groups. A group's *scope*
is the set of its unobserved discrete parents, and it is conditioned once for each combination of
their states. That is done twice:

1. For the observed numbers and their ancestors, it gives a density on each scope, which
   `densities.py` adds to the findings of the discrete backend.
2. For the continuous targets, it gives the components of their mixtures. The discrete backend's
   posterior of the scope gives the weights.

The work grows exponentially with the largest scope. A strong junction tree has the same variables
together in one cluster (Lerner, 2002).
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bnframe.core.errors import ImpossibleEvidenceError, counted
from bnframe.core.limits import check_memory
from bnframe.core.mixtures import Mixture, Normal
from bnframe.core.model import Model
from bnframe.core.queries import Beliefs, Query
from bnframe.core.tables import Array
from bnframe.inference.backends import PreparedBackend
from bnframe.inference.dispatch import BYTES_PER_JOINT_STATE, Dispatcher
from bnframe.inference.gaussian import traces
from bnframe.inference.gaussian.densities import DiscreteQuestion, Factor, discrete_question
from bnframe.inference.gaussian.regressions import Cases, Conditioned, Integers, Regressions

Scope: TypeAlias = tuple[int, ...]

_FIRST_ROW = np.zeros(1, np.int64)
_MANY_COMBINATIONS = 1000  # past which it may pay to take the targets one at a time


class _Part(NamedTuple):
    """The groups that have one scope, and the targets among their members."""

    scope: Scope
    members: Integers
    targets: Sequence[int] = ()


def gaussian_marginals(
    model: Model, regressions: Regressions, query: Query, max_memory: int
) -> Beliefs:
    """The posteriors in a model with no discrete variable, which is a single Gaussian."""
    numbers = regressions.as_row(query.numbers)
    members = regressions.members_for(model, [*query.numbers, *query.targets])
    regressions.check_fits(members, numbers[0], max_memory)
    found = regressions.condition(members, Cases(numbers, _FIRST_ROW, {}), query.targets)
    log_density = found.log_densities.item()
    if log_density == -math.inf:
        raise ImpossibleEvidenceError
    normals = dict(zip(query.targets, map(Normal, *found.moments[:, :, 0].tolist())))
    if query.trace is not None:
        priors = gaussian_marginals(model, regressions, Query(query.targets), max_memory).mixtures
        traces.add_conditioning(query.trace, model, priors, normals)
    return Beliefs({}, log_density, mixtures=normals)


class GaussianQuestion:
    """One query, with the model's regressions and the dispatcher for its discrete variables."""

    def __init__(
        self, model: Model, regressions: Regressions, discrete: Dispatcher, query: Query
    ) -> None:
        self._model = model
        self._regressions = regressions
        self._discrete = discrete
        self._query = query
        self._numbers = regressions.as_row(query.numbers)

    def as_discrete(self) -> DiscreteQuestion:
        """The question about the discrete targets, with the numbers turned into findings."""
        factors = []
        for part in self._parts(()):
            found, shape = self._condition(part), self._shape(part.scope)
            logs, point_masses = found.log_densities.reshape(shape), found.point_masses
            last = self._regressions.variables[part.members[-1]]
            factors.append(Factor(last, part.scope, logs, point_masses.reshape(shape)))
        if self._query.trace is not None and factors:
            traces.add_densities(self._query.trace, self._model, factors)
        targets = [target for target in self._query.targets if self._model.cardinalities[target]]
        query = replace(self._query, targets=targets, numbers={}, trace=None)
        return discrete_question(self._discrete, query, factors)

    def marginals(self) -> tuple[Beliefs, PreparedBackend | None]:
        """The posteriors, and the discrete backend if one had any part in them."""
        targets = [each for each in self._query.targets if not self._model.cardinalities[each]]
        parts = self._parts_for(targets)
        for part in parts:
            self._check_fits(part)
        question = self.as_discrete()

        # One call gives the discrete targets, and the weights for every scope of one variable.
        alone = [part.scope[0] for part in parts if len(part.scope) == 1]
        asked, trace = {*question.query.targets, *alone}, self._query.trace
        if trace is not None:  # A joint leaves no trace, so its variables' marginals stand for it.
            asked.update(variable for part in parts for variable in part.scope)
        query = replace(question.query, targets=sorted(asked), trace=trace)
        beliefs, prepared = Beliefs({}, 0.0), None
        if query.variables or any(part.scope for part in parts):
            beliefs, prepared = question.dispatcher.marginals_as_asked(query)

        weights: dict[Scope, Array] = {(): np.ones(1)}
        weights |= {(variable,): beliefs.marginals[variable] for variable in alone}
        mixtures: dict[int, Mixture] = {}
        for part in parts:
            if part.scope not in weights:
                weights[part.scope] = question.joint(part.scope).ravel()
            moments = self._condition(part).moments
            mixtures.update(zip(part.targets, _mixtures(weights[part.scope], moments)))
            if trace is not None:
                components = traces.Components(part.scope, weights[part.scope], moments)
                traces.add_mixtures(trace, self._model, part.targets, components)
        log_evidence = beliefs.log_evidence + question.log_scale
        return replace(beliefs, log_evidence=log_evidence, mixtures=mixtures), prepared

    def check_fits(self) -> None:
        """Decline, without conditioning anything, if the marginals need too much memory."""
        targets = [each for each in self._query.targets if not self._model.cardinalities[each]]
        for part in self._parts_for(targets):
            self._check_fits(part)

    def _parts_for(self, targets: Sequence[int]) -> list[_Part]:
        """The parts that hold the targets.

        Targets tie groups together, and so each alone may need far fewer combinations than all.
        """
        chosen = []
        for part in self._parts(targets) if targets else ():
            combinations = math.prod(self._shape(part.scope))
            singly = []
            if combinations > _MANY_COMBINATIONS and len(part.targets) > 1:
                for target in part.targets:
                    singly += [each for each in self._parts([target]) if each.targets]
            if singly and sum(math.prod(self._shape(each.scope)) for each in singly) < combinations:
                chosen += singly
            elif part.targets:
                chosen.append(part)
        return chosen

    def _parts(self, targets: Sequence[int]) -> list[_Part]:
        """The observed numbers, these targets and their ancestors, split by scope."""
        regressions = self._regressions
        members = regressions.members_for(self._model, [*self._query.numbers, *targets])
        if not regressions.discrete_parents:
            return [_Part((), members, targets)] if len(members) else []

        groups = regressions.groups(members, self._numbers[0]).tolist()
        scopes: dict[int, set[int]] = {group: set() for group in groups}
        for member, group in zip(members.tolist(), groups):
            for parent, _ in regressions.discrete_parents.get(member, ()):
                if parent not in self._query.evidence:
                    scopes[group].add(parent)

        by_scope: dict[Scope, list[int]] = {}
        for member, group in zip(members.tolist(), groups):
            by_scope.setdefault(tuple(sorted(scopes[group])), []).append(member)
        is_target, parts = set(targets), []
        for scope, places in by_scope.items():
            variables = [regressions.variables[place] for place in places]
            its_targets = [variable for variable in variables if variable in is_target]
            parts.append(_Part(scope, np.array(places), its_targets))
        return parts

    def _condition(self, part: _Part) -> Conditioned:
        """Condition a part for each combination of its scope, with the last changing fastest."""
        self._check_fits(part)
        combinations = np.arange(math.prod(self._shape(part.scope)))
        states: Mapping[int, Any] = self._query.evidence
        if part.scope:
            of_scope = np.unravel_index(combinations, self._shape(part.scope))
            states = {**states, **dict(zip(part.scope, of_scope))}
        cases = Cases(self._numbers, np.zeros_like(combinations), states)
        return self._regressions.condition(part.members, cases, part.targets)

    def _check_fits(self, part: _Part) -> None:
        budget = self._discrete.settings.max_memory
        self._regressions.check_fits(part.members, self._numbers[0], budget)
        if part.scope:
            each = BYTES_PER_JOINT_STATE + 4 * len(part.members) + 40 * len(part.targets)
            name = self._model.names[self._regressions.variables[part.members[-1]]]
            what = f"the mixture for {name}, over {counted(len(part.scope), 'discrete variable')},"
            check_memory(what, each * math.prod(self._shape(part.scope)), budget)

    def _shape(self, scope: Scope) -> list[int]:
        return [self._model.cardinalities[variable] for variable in scope]


def _mixtures(weights: Array, moments: Array) -> Iterator[Mixture]:
    """Each target's mixture, with no component that has no weight or is the same as another."""
    if len(weights) == 1:
        yield from map(Normal, *moments[:, :, 0].tolist())
        return
    has_weight = weights > 0
    for means, sds in zip(*moments[:, :, has_weight]):
        # Complex numbers sort by both of their parts, which makes them serve as pairs.
        distinct, which = np.unique(means + 1j * sds, return_inverse=True)
        totals = np.asarray(np.bincount(which, weights[has_weight]), float)
        yield Mixture(totals, distinct.real, distinct.imag)
