"""One run of a learner: its fit, its score, and the network and report that come of it."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bnframe.core import progress
from bnframe.core.equivalence import UNDECIDED, Pattern
from bnframe.core.errors import listing, warn
from bnframe.core.network import Network
from bnframe.hooks.options import options_of
from bnframe.hooks.tasks import Fit, Task
from bnframe.learning.dataset import Dataset
from bnframe.learning.design import Design
from bnframe.learning.doubts import warn_of_too_many_bins, warn_of_unused_features
from bnframe.learning.method import Method, model_of
from bnframe.learning.monitor import Watch
from bnframe.learning.results import CONFIDENCE, Interrupted, Learnt
from bnframe.rows.notes import messages_of


@dataclass
class Run:
    """One learner on one design."""

    plan: Design
    data: Dataset
    method: Method
    task: Task
    watch: Watch
    known: Network | None
    fit: Fit = Fit(())  # noqa: RUF009
    score: float = math.nan
    log_likelihood: float = math.nan

    def finish(self) -> Run:
        task, data = self.task, self.data
        if self.watch.checkpoint is not None:
            self.watch.fingerprint = self._fingerprint()
            self.watch.settings = self.method.settings()
            self.watch.settings["max_parents"] = str(task.constraints.max_parents)
        try:
            self.fit = self.method.with_tables(self.method.graph(task), task)
        except KeyboardInterrupt:
            if self.watch.best is None:
                raise
            hurried = replace(task, monitor=Watch(time_limit=0))
            raise Interrupted(
                self._network(self.method.with_tables(self.watch.best, hurried))
            ) from None
        self._network(self.fit)  # which refuses tables that are not distributions
        model = model_of(self.fit, task)
        expected = data.observed_counts(model) if data.complete else data.expected_counts(model)
        self.score = task.score_of(model, expected)
        self.log_likelihood = -math.inf if expected.impossible else expected.log_likelihood
        if self.log_likelihood == -math.inf:
            warn("the frozen tables make some rows impossible")
        return self

    def report(self, bootstrap: int) -> Learnt:
        fit, plan, names, watch = self.fit, self.plan, self.task.names, self.watch
        learner = self.method.entry.name
        for remark in messages_of(self.data.tally, serious=True):
            warn(remark)
        notes = [*messages_of(self.data.tally, serious=False), *plan.notes, *fit.notes]
        if not self.data.complete and not self.method.penalises_likelihood:
            notes.append("with cells unobserved, the score is the Cheeseman-Stutz approximation")
        if plan.hidden:
            notes.append(f"hidden, having no column: {listing(plan.hidden)}")
        if self.method.searches and self.task.parents is not None:
            notes.append(f"{learner} learns its own arcs, and may not keep those of the structure")
        if watch.resumed:
            notes.append(f"resumed from {watch.checkpoint}")
            if not watch.settings_checked:
                notes.append("the checkpoint does not record its score, which may have differed")
        elif watch.checkpoint is not None and not watch.consulted:
            warn(f"{learner} keeps no checkpoint, so {watch.checkpoint} was not written")
        if watch.cut_short:
            warn("the time limit ended the search; this is the best network found by then")
        elif not fit.converged:
            can_go_on = "max_iterations" in options_of(self.method.learner)
            warn(f"{learner} had not converged{'; raise -o max_iterations' if can_go_on else ''}")
        converged = fit.converged and not watch.cut_short
        if self.method.searches and not watch.cut_short:
            warn_of_unused_features(self.task, fit.parents, self.method.classifies)
            warn_of_too_many_bins(self.task, fit.parents, plan)
        # A classifier's directions are set by its shape, so its report need not list them.
        undecided = [] if self.method.classifies else self._undecided(fit)
        shares = self._confidence(bootstrap, _arcs(fit)) if bootstrap else {}
        return Learnt(
            self._network(fit, shares),
            learner,
            self.score,
            self.log_likelihood,
            self.data.rows,
            plan.hidden,
            [(names[parent], names[child]) for parent, child in undecided],
            {(names[p], names[c]): share for (p, c), share in shares.items()},
            list(fit.trace),
            converged,
            notes,
        )

    def _undecided(self, fit: Fit) -> list[tuple[int, int]]:
        """The learnt arcs whose reverse is allowed, and would fit equally well."""
        if not self.method.searches:
            return []
        arcs = _arcs(fit)
        one_way = [(p, c) for p, c in arcs if not self.task.constraints.allowed[c, p]]
        pattern = Pattern.of(fit.parents, one_way)
        return [(parent, child) for parent, child in arcs if parent in pattern.undirected[child]]

    def _confidence(
        self, samples: int, arcs: list[tuple[int, int]]
    ) -> dict[tuple[int, int], float]:
        """Friedman, Goldszmidt and Wyner, Data analysis with Bayesian networks, 1999."""
        links = Counter[frozenset[int]]()
        for number in range(samples):
            progress.report(f"bootstrap sample {number + 1} of {samples}")
            seed = self.task.seed * samples + number
            try:
                with progress.heard_by(None):
                    rows = self.data.resampled(seed)
                    task = replace(self.task, rows=rows, monitor=Watch(), seed=seed)
                    parents = self.method.graph(task).parents
            except KeyboardInterrupt:
                raise Interrupted(self._network(self.fit)) from None
            links.update(frozenset((p, c)) for c, own in enumerate(parents) for p in own)
            if self.watch.expired and number + 1 < samples:
                warn(f"the time limit allowed only {number + 1} bootstrap samples")
                break
        return {arc: links[frozenset(arc)] / (number + 1) for arc in arcs}

    def _network(
        self, fit: Fit, confidence: Mapping[tuple[int, int], float] | None = None
    ) -> Network:
        names, variables = self.task.names, []
        either_way: list[list[str]] = [[] for _ in names]
        for parent, child in self._undecided(fit):
            either_way[parent].append(names[child])
            either_way[child].append(names[parent])
        for child, (variable, own) in enumerate(zip(self.plan.variables, fit.parents)):
            properties = dict(variable.properties)
            if self.method.searches:  # what an earlier search noted is about other arcs
                for key in variable.properties:
                    if key == UNDECIDED or key.startswith(CONFIDENCE):
                        del properties[key]
            if either_way[child]:
                properties[UNDECIDED] = listing(either_way[child])
            if confidence:
                for parent in own:
                    properties[CONFIDENCE + names[parent]] = f"{confidence[parent, child]:.3g}"
            parents = [names[parent] for parent in own]
            variables.append(replace(variable, parents=parents, properties=properties))
        tables = dict(zip(names, fit.tables or ()))
        tables |= {names[variable]: table for variable, table in self.task.frozen.items()}
        return (self.known or Network()).replace(variables=variables, tables=tables)

    def _fingerprint(self) -> str:
        task = self.task
        pairs = [range(max(variable - 1, 0), variable + 1) for variable in range(len(task.names))]
        arrays = [
            *self.data.counts([*pairs, *([v] for v in range(len(pairs)))]),
            *task.prior.values(),
            *task.frozen.values(),
            *(
                [task.constraints.allowed, task.constraints.required]
                if self.method.searches
                else []
            ),
        ]
        facts = (self.plan.variables, task.seed, self.method.entry.name, sorted(task.frozen))
        settings = getattr(self.method.learner, "smoothing", None)
        # In single precision, as sums differ in their last bits.
        numbers = [np.float32(array).tolist() for array in arrays]
        return hashlib.sha256(repr((facts, settings, numbers)).encode()).hexdigest()


def _arcs(fit: Fit) -> list[tuple[int, int]]:
    return [(parent, child) for child, own in enumerate(fit.parents) for parent in own]
