"""Bucket elimination (Dechter, 1999), for the questions that are not about single variables.

1. Take the tables that the question needs as factors, sliced at the evidence.
2. Choose an elimination order (`planning.plan`), and put each factor in the bucket of whichever of
   its variables comes first.
3. For each variable in turn, multiply the factors in its bucket, and sum or maximise over the
   variable. The result is a factor over its separator, and goes into a later bucket (`_Buckets`).

`Eliminator` reads a joint distribution, the most probable explanations or a posterior network from
the buckets. All factors hold logarithms, so adding them multiplies the probabilities.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from bnframe import ImpossibleEvidenceError
from bnframe.plugin import Array, Assignment, Model, Preparation, Query
from bnframe_plugins.inference.factors import (
    Factor,
    distribution,
    known_states,
    log,
    log_sum,
    sliced,
)
from bnframe_plugins.inference.planning import plan

CAPABILITIES = frozenset({"exact", "joint", "mpe", "posterior"})

# Where an assignment does not take the best state: pairs of a place in the decoding order and the
# state taken there, by increasing place.
_Deviations = tuple[tuple[int, int], ...]
# A variable's best state, and each other possible state with the log-probability that it loses.
_Choices = tuple[int, list[tuple[int, float]]]


class Eliminator:
    """The methods that the solvers of `clustering` and `circuit` have in common."""

    def __init__(self, request: Preparation) -> None:
        self.request = request
        self.model = request.model

    def joint(self, query: Query) -> Array:
        """The posterior of the targets together, with an axis for each."""
        buckets = _Buckets(self.request, query, maximised=query.targets, room_for_joint=True)
        shape = [self.model.cardinalities[target] for target in query.targets]
        log_joint = np.zeros(shape)
        for factor in buckets.after_summing:
            log_joint = log_joint + factor.along(query.targets)
        return distribution(log_joint.ravel()).reshape(shape)

    def mpe(self, query: Query) -> list[Assignment]:
        """The likeliest states of the targets, best first, with all other variables summed out."""
        buckets = _Buckets(self.request, query, maximised=query.targets)
        explanations = []
        for states, log_joint in buckets.best_assignments(query.top):
            target_states = [states[target] for target in query.targets]
            explanations.append(Assignment(target_states, log_joint))
        return explanations

    def posterior(self, query: Query) -> Model:
        """A network whose prior is this one's posterior, so that it can be sampled forwards.

        The product of a variable's bucket, normalised, is its distribution given its separator and
        the findings. So the separator becomes its parents. Barren variables keep their tables.
        """
        buckets = _Buckets(self.request, query)
        parents = list(self.model.parents)
        tables = list(self.model.tables)
        for variable, state in buckets.known.items():
            parents[variable] = ()
            tables[variable] = np.zeros(self.model.cardinalities[variable])
            tables[variable][state] = 1
        for variable, separator in buckets.separators.items():
            table = distribution(np.moveaxis(buckets.product(variable), 0, -1))
            # A row of zeros is never reached, but it must still be a distribution.
            table[table.sum(-1) == 0] = 1 / table.shape[-1]
            parents[variable] = separator
            tables[variable] = table
        return Model(self.model.names, parents, tables)


class _Buckets:
    """One run of elimination: it sums out the other variables, and then maximises over `maximised`.

    With `room_for_joint`, the memory budget must also hold one table over all of `maximised`.

    Attributes:
        known: The state of each variable that is observed or has only one.
        separators: Each eliminated variable, in order, with the other variables of its bucket.
        after_summing: The factors that were left between the summing and the maximising. Their
            product is proportional to the joint posterior of `maximised`.
    """

    def __init__(
        self,
        request: Preparation,
        query: Query,
        maximised: Collection[int] = (),
        room_for_joint: bool = False,
    ) -> None:
        model = request.model
        self.known = known_states(model, query.evidence)
        self._maximised = set(maximised) - self.known.keys()
        factors = sliced(model, model.ancestors(query.variables), self.known)
        for variable, weights in query.likelihood.items():
            factors.append(Factor((variable,), weights).given(self.known))

        scopes = [factor.scope for factor in factors]
        if room_for_joint:
            scopes.append(tuple(sorted(self._maximised)))
        # The order is constrained only if there is something to sum out before maximising.
        anything_to_sum = not all(map(self._maximised.issuperset, scopes))
        order = plan(model, scopes, last=self._maximised if anything_to_sum else ())
        # Nothing is maximised for `posterior`, which also keeps a table for every bucket.
        bytes_per_cell = 8 if maximised else 24
        order.check(
            model, bytes_per_cell * order.cells + 24 * order.largest_cells, request.max_memory
        )

        self.separators = order.separators
        self.after_summing: list[Factor] = []
        self._position = {variable: place for place, variable in enumerate(self.separators)}
        self._buckets: dict[int, list[Factor]] = {variable: [] for variable in self.separators}
        self._log_constants: list[float] = []
        self._known_choices: dict[tuple[int, ...], _Choices] = {}
        for factor in factors:
            self._put_in_bucket(Factor(factor.scope, log(factor.table)), from_maximising=False)
        for variable, separator in self.separators.items():
            product = self.product(variable)
            if variable in self._maximised:
                self._put_in_bucket(Factor(separator, product.max(0)), from_maximising=True)
            else:
                self._put_in_bucket(Factor(separator, log_sum(product, 0)), from_maximising=False)

        # Only constants are left. Their product is P(the best assignment, findings).
        self._log_best = math.fsum(self._log_constants)
        if self._log_best == -math.inf:
            raise ImpossibleEvidenceError

    def product(self, variable: int) -> Array:
        """The logarithm of the product of a bucket, with axes (variable, *separator)."""
        axes = (variable, *self.separators[variable])
        # Taking the small factors first keeps the product small for as long as possible.
        smallest, *others = sorted(self._buckets[variable], key=lambda factor: factor.table.size)
        product = smallest.along(axes)
        for factor in others:
            product = product + factor.along(axes)
        return product

    def best_assignments(self, count: int) -> Iterator[tuple[dict[int, int], float]]:
        """Up to `count` possible assignments, best first, each with log P(assignment, findings).

        An assignment is decoded in the reverse of the elimination order. Given the states chosen so
        far, a variable's bucket tells its best state, and exactly how much each other state loses.

        So any assignment can be written as its deviations from those best states. Its successors
        are the assignments with one more deviation, later than all of its own. This reaches each
        assignment once, and never before a better one: it is Lawler's partition of those not yet
        listed.
        """
        order = [variable for variable in reversed(self.separators) if variable in self._maximised]
        # A candidate's loss is minus its log-probability, so the heap gives the best one first.
        candidates: list[tuple[float, _Deviations]] = [(-self._log_best, ())]
        still_wanted = count
        worst_wanted = math.inf  # Enough candidates are known that lose no more than this.
        while candidates and still_wanted > 0:
            loss, deviations = heapq.heappop(candidates)
            still_wanted -= 1
            forced_states = dict(deviations)
            last_deviation = max(forced_states, default=-1)

            states = dict(self.known)
            for place, variable in enumerate(order):
                best, extra_losses = self._choices(variable, states)
                states[variable] = forced_states.get(place, best)
                if still_wanted == 0 or place <= last_deviation:
                    continue
                for state, extra_loss in extra_losses:
                    if loss + extra_loss <= worst_wanted:
                        successor = (*deviations, (place, state))
                        heapq.heappush(candidates, (loss + extra_loss, successor))

            if 0 < 2 * still_wanted < len(candidates):
                candidates = heapq.nsmallest(still_wanted, candidates)  # sorted, so still a heap
                worst_wanted = candidates[-1][0]
            yield states, -loss

    def _choices(self, variable: int, states: Mapping[int, int]) -> _Choices:
        """What a variable's bucket says, at these states of its separator."""
        key = (variable, *[states[other] for other in self.separators[variable]])
        if key not in self._known_choices:
            first, *others = self._buckets[variable]
            scores = first.given(states).table
            for factor in others:
                scores = scores + factor.given(states).table
            best = int(scores.argmax())
            extra_losses = []
            for state, extra_loss in enumerate((scores[best] - scores).tolist()):
                if state != best and extra_loss < math.inf:
                    extra_losses.append((state, extra_loss))
            self._known_choices[key] = best, extra_losses
        return self._known_choices[key]

    def _put_in_bucket(self, factor: Factor, from_maximising: bool) -> None:
        """Give a factor to the bucket of whichever of its variables is eliminated first."""
        if not factor.scope:
            self._log_constants.append(float(factor.table))
            return
        first_eliminated = min(factor.scope, key=self._position.__getitem__)
        self._buckets[first_eliminated].append(factor)
        if not from_maximising and self._maximised.issuperset(factor.scope):
            self.after_summing.append(factor)
