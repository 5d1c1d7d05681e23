"""From weighted samples to posteriors, their standard errors, and warnings."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from bnframe import DeclinedError
from bnframe.plugin import Array, Beliefs, Model, Query
from bnframe_plugins.inference.factors import Factor

Samples: TypeAlias = dict[int, npt.NDArray[np.int16]]

_FEW = 100  # effective samples, below which the standard errors are themselves unreliable
_NOTICEABLE = 0.01  # the share of the posterior that is worth a warning if it may be unsampled

# The "rule of three": an event that a run never saw may still be due three times in such a run.
_UNSEEN_SAMPLES = 3

# If a sample could weigh this many times the heaviest one drawn, that one is no guide to the rest.
_FAR_HEAVIER = 100

# The errors allow for the mass that scouts find, so it takes more of that to be worth a warning.
_MUCH_MISSED = 0.1


class Scouts(NamedTuple):
    """Samples from a broader distribution than the proposal, which look for mass that it misses.

    Each has two weights: its own, and the one that it would have if the proposal had drawn it.
    """

    log_weights: Array
    log_proposal_weights: Array


class Tally:
    """Sums of weights and of their squares, overall and for each state.

    They are kept in units of the heaviest weight so far, so that none underflows. `log_ceiling`
    is the logarithm of a bound on the weights, if one is known.
    """

    def __init__(
        self, model: Model, query: Query, log_ceiling: float | None, scouts: Scouts | None
    ) -> None:
        self.count, self.mass, self._squares = 0, 0.0, 0.0
        self._log_heaviest = -math.inf
        self._model, self._query = model, query
        self._log_ceiling, self._scouts = log_ceiling, scouts
        self._possible = _possible_states(model, query)
        self._sums = {v: np.zeros((2, model.cardinalities[v])) for v in self._possible}
        self._missed_share = 0.0

    def add(self, samples: Samples, log_weights: Array) -> None:
        self.count += len(log_weights)
        if log_weights.max() == -math.inf:
            return
        old = self._log_heaviest
        self._log_heaviest = max(old, float(log_weights.max()))
        weights = np.exp(log_weights - self._log_heaviest)
        shrink = math.exp(old - self._log_heaviest)
        squares = weights * weights
        targets = set(self._query.targets)
        self.mass = self.mass * shrink + float(weights.sum())
        self._squares = self._squares * shrink**2 + float(squares.sum())
        self._missed_share = self._share_beyond_heaviest()
        for variable, sums in self._sums.items():
            if variable in targets:
                states = samples[variable].astype(np.intp)
                sums[0] = sums[0] * shrink + np.bincount(states, weights, sums.shape[1])
                sums[1] = sums[1] * shrink**2 + np.bincount(states, squares, sums.shape[1])
            elif self._undrawn(variable).any():  # of the others, it only matters what was seen
                sums[0] += np.bincount(samples[variable], weights, sums.shape[1])

    def settled(self, target: float | None) -> bool:
        """Whether every standard error is within the target, and can be trusted."""
        if target is None or not self.mass or self._effective_size < _FEW:
            return False
        return all(self._errors(variable).max() <= target for variable in self._query.targets)

    def beliefs(self, target: float | None) -> Beliefs:
        if not self.mass:
            raise DeclinedError(
                f"none of {self.count:,} samples fitted the evidence, which may just be very "
                "unlikely; draw more with -o samples, or use another backend"
            )
        return Beliefs(
            {v: self._estimate(v) for v in self._query.targets},
            self._log_evidence,
            {v: self._errors(v) for v in self._query.targets},
            {
                "samples": self.count,
                "effective_sample_size": self._effective_size,
                "log_evidence_standard_error": self._log_evidence_error(),
            },
            self._warnings(target),
        )

    @property
    def _effective_size(self) -> float:
        return self.mass**2 / self._squares

    @property
    def _log_evidence(self) -> float:
        return self._log_heaviest + math.log(self.mass / self.count)

    def _estimate(self, variable: int) -> Array:
        weights = self._sums[variable][0]
        estimate: Array = weights / weights.sum()
        return estimate

    def _errors(self, variable: int) -> Array:
        """The delta method's error, combined with an allowance for samples that were not drawn.

        The delta method for a ratio estimator (Owen, Monte Carlo theory, equation 9.9) sees only
        the samples in hand. It is far too small for a state that has had few hits, or none of the
        rare heavy ones, since the estimate and its error then come out low together. The allowance
        is how far the estimate would move with the mass that may be unseen. It shrinks faster than
        the delta method's error, so it vanishes once no single sample matters.

        The Pareto k-hat diagnostic of Vehtari et al. is no substitute. The weights of a
        discrete network take few values, so it flags some runs whose weights are nearly equal; and
        it judges the run as a whole, so it passes runs in which a rare state is wrong.
        """
        possible, squares = self._possible[variable], self._sums[variable][1]
        if possible.sum() < 2:
            return np.zeros(len(possible))
        p = self._estimate(variable)
        variance = squares * (1 - p) ** 2 + (squares.sum() - squares) * p**2
        delta_method = np.sqrt(np.maximum(variance, 0)) / self.mass

        # New mass raises an estimate by 1 - p if it falls in the state, and else lowers it by p.
        allowance = min(self._unseen_share(), 1) * np.maximum(p, 1 - p) * possible
        errors: Array = np.hypot(delta_method, allowance)
        if (undrawn := self._undrawn(variable)).any():
            errors = np.maximum(errors, self._ceiling_share() * np.where(undrawn, 1, p))
        return errors

    def _log_evidence_error(self) -> float:
        """As for the posteriors, but an unseen sample counts only by its excess over the mean."""
        delta_method = math.sqrt(max(1 / self._effective_size - 1 / self.count, 0))
        excess = 1 - self.mass / self.count
        return math.hypot(delta_method, max(self._unseen_share() * excess, self._missed_share))

    def _unseen_share(self) -> float:
        """Three more samples as heavy as the heaviest, and the heavier ones that scouts found."""
        return _UNSEEN_SAMPLES / (self.mass + _UNSEEN_SAMPLES) + self._missed_share

    def _share_beyond_heaviest(self) -> float:
        """The scouts' estimate of the posterior's share where weights exceed all that were drawn.

        The run has no sample there at all, and nothing in its own weights can show that.
        """
        if self._scouts is None:
            return 0.0
        log_weights, log_proposal_weights = self._scouts
        beyond = log_proposal_weights > self._log_heaviest + 1e-6  # by more than rounding
        log_missed = np.logaddexp.reduce(log_weights[beyond]) - math.log(len(log_weights))
        return math.exp(log_missed - np.logaddexp(log_missed, self._log_evidence))

    def _warnings(self, target: float | None) -> list[str]:
        warnings = []
        if self._effective_size < _FEW:
            warnings.append(
                f"the effective sample size is only {self._effective_size:.3g} of {self.count:,}, "
                "too low to trust the estimates or their errors"
            )
        if unsampled := self._unsampled_mass():
            cause, share = unsampled
            warnings.append(f"{cause}, and unsampled mass could move the answer by {share:.2g}")
        if target is not None and not self.settled(target):
            warnings.append(f"sampling stopped before the standard error reached {target:g}")
        return warnings

    def _unsampled_mass(self) -> tuple[str, float] | None:
        """A reason to think that a noticeable share of the posterior was missed, and that share."""
        if self._missed_share > _MUCH_MISSED:
            return "the proposal passes over part of the posterior", self._missed_share
        share = self._ceiling_share()
        if share <= max(_NOTICEABLE, self._unseen_share()):  # the errors allow for the latter
            return None
        if names := [self._model.names[v] for v in self._sums if self._undrawn(v).any()]:
            listed = ", ".join(names[:3]) + (", ..." if names[3:] else "")
            return f"some states of {listed} were never drawn", share
        if self._log_headroom() > math.log(_FAR_HEAVIER):
            return "the findings could fit far better than in any sample drawn", share
        return None

    def _undrawn(self, variable: int) -> npt.NDArray[np.bool_]:
        undrawn: npt.NDArray[np.bool_] = self._possible[variable] & (self._sums[variable][0] == 0)
        return undrawn

    def _log_headroom(self) -> float:
        """The logarithm of the greatest possible weight over the heaviest drawn; 0 if unknown."""
        return 0 if self._log_ceiling is None else max(self._log_ceiling - self._log_heaviest, 0)

    def _ceiling_share(self) -> float:
        """The share of the mass that one more sample, of the greatest weight, would have."""
        return 1 / (1 + self.mass * math.exp(-self._log_headroom()))


def _possible_states(model: Model, query: Query) -> Mapping[int, npt.NDArray[np.bool_]]:
    """For each sampled variable, the states that the zeros near it do not plainly rule out."""
    variables = model.ancestors(query.variables)
    possible: dict[int, Any] = {v: np.ones(model.cardinalities[v], bool) for v in variables}
    possible |= {v: weights > 0 for v, weights in query.likelihood.items()}
    for variable in [*variables, *reversed(variables), *variables]:
        scope, table = Factor(model.family(variable), model.tables[variable]).given(query.evidence)
        if table.min() > 0:
            continue
        support = table > 0
        for axis, member in enumerate(scope):
            support = support & possible[member].reshape(-1, *[1] * (len(scope) - axis - 1))
        for axis, member in enumerate(scope):
            possible[member] = support.any(tuple(a for a in range(len(scope)) if a != axis))
    return {v: states for v, states in possible.items() if v not in query.evidence}
