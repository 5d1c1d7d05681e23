"""`learn`: from rows and what the user knows to a network and a report."""

from __future__ import annotations

import hashlib
import math
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from bnframe import progress
from bnframe.equivalence import UNDECIDED, Pattern
from bnframe.errors import DataError, OptionError, listing, warn
from bnframe.inference.choice import Choice
from bnframe.inference.reasoner import Reasoner
from bnframe.learning.arcs import Arcs, constraints, parse_arcs, read_structure
from bnframe.learning.dataset import Dataset
from bnframe.learning.design import Design, Roles, design, hidden_states
from bnframe.learning.doubts import warn_of_too_many_bins, warn_of_unused_features
from bnframe.learning.method import Method, default_learner, model_of
from bnframe.learning.monitor import Watch
from bnframe.learning.results import CONFIDENCE, Interrupted, Learnt
from bnframe.limits import DEFAULT_MEMORY, MAX_HIDDEN_STATES
from bnframe.network import Network, by_name, parent_indices
from bnframe.options import Settings
from bnframe.queries import MISSING, Batch
from bnframe.registry import registry
from bnframe.rows.frames import frame_of, with_weights
from bnframe.rows.notes import remarks
from bnframe.rows.parts import parts_of
from bnframe.rows.reading import Reading, as_names
from bnframe.rows.runners import runner
from bnframe.streams import PathLike, check_writable
from bnframe.tables import Array
from bnframe.tasks import Fit, Task
from bnframe.values import loose


def learn(
    rows: Any,
    *,
    structure: Network | PathLike | Arcs | None = None,
    learner: str | None = None,
    score: str = "bic",
    options: Mapping[str, object] | None = None,
    hidden: Mapping[str, int | None] | None = None,
    class_variable: str | None = None,
    weights: str | npt.ArrayLike | None = None,
    update: float | None = None,
    freeze: Collection[str] = (),
    require: Arcs = (),
    forbid: Arcs = (),
    tiers: Iterable[Iterable[str]] = (),
    max_parents: int | None = None,
    bootstrap: int = 0,
    bins: int = 5,
    ignore: Collection[str] = (),
    missing: Sequence[str] | None = None,
    unknown: Literal["error", "missing"] = "error",
    encoding: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
    time_limit: float | None = None,
    checkpoint: PathLike | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    client: Any = None,
) -> Learnt:
    """Learn a network from a file, a folder of parts, or a table in memory.

    With no `learner`, one is chosen to suit what is given. docs/learning.md has each argument.
    """
    _check_least(update=(update, 0), max_parents=(max_parents, 0), bootstrap=(bootstrap, 0))
    _check_least(bins=(bins, 2), time_limit=(time_limit, 0))
    settings = Settings.of(options, seed, max_memory)
    hidden, freeze = hidden_states(hidden), as_names(freeze)
    watch = Watch(time_limit, checkpoint)
    if checkpoint is not None and not os.path.exists(checkpoint):  # noqa: PTH110
        check_writable(checkpoint, DataError)
    reading = Reading.of(
        missing=missing,
        unknown=unknown,
        encoding=encoding,
        delimiter=delimiter,
        header_row=header_row,
        decimal=decimal,
        sheet=sheet,
        categorical=categorical,
        numeric=numeric,
    )
    given = None if structure is None else read_structure(structure, encoding)
    known = given if isinstance(given, Network) else None
    if (update is not None or freeze) and known is None:
        raise OptionError("to update or freeze tables, give a network with --structure")
    searches = (
        "structure" in registry().find("learner", learner).component.capabilities
        if learner
        else given is None
    )
    if bootstrap and not searches:
        raise OptionError("bootstrap confidence is for learnt arcs, and the structure is given")

    required, forbidden = parse_arcs(require), parse_arcs(forbid)
    levels = [as_names(tier) for tier in tiers]
    constrained = [name for names in (*required, *levels) for name in names]
    class_name = None if class_variable is None else str(class_variable)
    roles = Roles(given, hidden, class_name, None, as_names(ignore), constrained)
    if weights is None or np.isscalar(weights):
        roles = replace(roles, weight=None if weights is None else str(weights))
    elif isinstance(rows, str | os.PathLike):
        raise OptionError("for rows in a file, weights must be the name of a column")
    else:
        rows, column = with_weights(rows, frame_of(rows, header_row, roles.expected), weights)
        roles = replace(roles, weight=column)
    parts = parts_of(rows, reading, roles.expected)

    with runner(client) as where:
        plan = design(parts, roles, reading, bins, where)
        names = [variable.name for variable in plan.variables]
        limits = constraints(names, required, forbidden, levels, max_parents)
        parents = None if given is None else parent_indices(by_name(plan.variables))

        def attempt(plan: Design) -> _Run:
            data = Dataset.read(parts, plan.variables, plan.columns, where, settings, searches)
            classifier = _suits_a_classifier(plan, levels)
            name = learner or default_learner(given is not None, data.complete, classifier)
            method = Method(name, score, data.complete, settings)
            task = Task(
                names,
                data.sizes,
                data,
                method,
                limits,
                watch,
                parents,
                [names.index(name) for name in plan.hidden],
                names.index(plan.class_name) if plan.class_name else None,
                _prior(known, update, settings) if known and update else {},
                {names.index(known[n].name): known.table(n) for n in freeze} if known else {},
                settings.seed,
            )
            return _Run(plan, data, method, task, watch, known).finish()

        undecided = [
            name for name, count in hidden.items() if count is None and name not in (known or ())
        ]
        if undecided and checkpoint is not None:
            raise OptionError(f"with a checkpoint, give the number of states of {undecided[0]}")
        best = attempt(plan)
        for name in undecided:
            for count in range(3, MAX_HIDDEN_STATES + 1):
                if (
                    watch.expired
                    or (rival := attempt(best.plan.with_states(name, count))).score <= best.score
                ):
                    break
                best = rival
        return best.report(bootstrap)


@dataclass
class _Run:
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

    def finish(self) -> _Run:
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
        for remark in remarks(self.data.tally, serious=True):
            warn(remark)
        notes = [*remarks(self.data.tally, serious=False), *plan.notes, *fit.notes]
        if not self.data.complete and not self.method.penalises_likelihood:
            notes.append("with cells unobserved, the score is the Cheeseman-Stutz approximation")
        if plan.hidden:
            notes.append(f"hidden, having no column: {listing(plan.hidden)}")
        if self.method.searches and self.task.parents is not None:
            notes.append(f"{learner} learns its own arcs, and may not keep those of the structure")
        if watch.resumed:
            notes.append(f"resumed from {watch.checkpoint}")
        elif watch.checkpoint is not None and not watch.consulted:
            warn(f"{learner} keeps no checkpoint, so {watch.checkpoint} was not written")
        if watch.cut_short:
            warn("the time limit ended the search; this is the best network found by then")
        elif not fit.converged:
            warn(f"{learner} had not converged; raise -o max_iterations")
        converged = fit.converged and not watch.cut_short
        if self.method.searches and not watch.cut_short:
            warn_of_unused_features(self.task, fit.parents, self.method.classifies)
            warn_of_too_many_bins(self.task, fit.parents, [names.index(n) for n in plan.binned])
        arcs = [(parent, child) for child, own in enumerate(fit.parents) for parent in own]
        # A classifier's directions are set by its shape, so its report need not list them.
        undecided = [] if self.method.classifies else self._undecided(fit)
        shares = self._confidence(bootstrap, arcs) if bootstrap else {}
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
        arcs = [(parent, child) for child, own in enumerate(fit.parents) for parent in own]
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


def _prior(network: Network, rows: float, settings: Settings) -> dict[int, Array]:
    """The counts that so many rows from the network would be expected to give."""
    reasoner = Reasoner(network.model, Choice("circuit", Settings(max_memory=settings.max_memory)))
    nothing: Any = Batch(np.full((len(network), 1), MISSING, np.int8), (), np.array([float(rows)]))
    counts = reasoner.ask("expected_counts", nothing)[0].tables
    # A trace of each table keeps the rows that neither the network nor the data ever reach.
    return {v: counts[v] + 1e-300 * table for v, table in enumerate(network.model.tables)}


def _suits_a_classifier(plan: Design, tiers: Sequence[Sequence[str]]) -> bool:
    """A classifier's arcs lead from the class, which a tier before the class's rules out."""
    if plan.class_name is None or plan.hidden:
        return False
    later = [loose(name) for tier in tiers[1:] for name in tier]
    return loose(plan.class_name) not in later


def _check_least(**arguments: tuple[float | None, int]) -> None:
    for name, (value, least) in arguments.items():
        if value is not None and not least <= value < math.inf:
            raise OptionError(f"{name} must be at least {least}, not {value}")
