"""`learn`: from rows and what the user knows to a network and a report."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from bnframe.core.errors import DataError, OptionError
from bnframe.core.graphs import by_name, parent_indices
from bnframe.core.limits import DEFAULT_MEMORY, MAX_HIDDEN_STATES
from bnframe.core.network import Network
from bnframe.core.queries import MISSING, Batch
from bnframe.core.tables import Array
from bnframe.core.values import normalize_spelling
from bnframe.files.streams import PathLike, check_writable
from bnframe.hooks.options import Settings
from bnframe.hooks.registry import registry
from bnframe.hooks.tasks import Task
from bnframe.inference.dispatch import Dispatcher
from bnframe.learning.arcs import Arc, Arcs, constraints, parse_arcs, read_structure
from bnframe.learning.dataset import Dataset
from bnframe.learning.design import Design, Roles, design, hidden_states
from bnframe.learning.method import Method, default_learner
from bnframe.learning.monitor import Watch
from bnframe.learning.results import Learnt
from bnframe.learning.run import Run
from bnframe.rows.frames import frame_of, with_weights
from bnframe.rows.parts import parts_of
from bnframe.rows.reading import ReadOptions, as_names
from bnframe.rows.runners import runner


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
    reading = ReadOptions.of(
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
    levels = [as_names(tier) for tier in (() if tiers is None else tiers)]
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

        def attempt(plan: Design) -> Run:
            data = Dataset.read(parts, plan.variables, plan.columns, where, settings, searches)
            classifier = _suits_a_classifier(plan, levels, required)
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
            return Run(plan, data, method, task, watch, known).finish()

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


def _prior(network: Network, rows: float, settings: Settings) -> dict[int, Array]:
    """The counts that so many rows from the network would be expected to give."""
    dispatcher = Dispatcher(network.model, "circuit", Settings(max_memory=settings.max_memory))
    nothing: Any = Batch(np.full((len(network), 1), MISSING, np.int8), (), np.array([float(rows)]))
    counts = dispatcher.expected_counts(nothing).tables
    # A trace of each table keeps the rows that neither the network nor the data ever reach.
    return {v: counts[v] + 1e-300 * table for v, table in enumerate(network.model.tables)}


def _suits_a_classifier(
    plan: Design, tiers: Sequence[Sequence[str]], required: Sequence[Arc]
) -> bool:
    """A classifier's arcs lead from the class, so nothing may have to come before it."""
    if plan.class_name is None or plan.hidden:
        return False
    later = [normalize_spelling(name) for tier in tiers[1:] for name in tier]
    later += [normalize_spelling(child) for _, child in required]
    return normalize_spelling(plan.class_name) not in later


def _check_least(**arguments: tuple[float | None, int]) -> None:
    for name, (value, least) in arguments.items():
        if value is not None and (isinstance(value, str) or not least <= value < math.inf):
            raise OptionError(f"{name} must be at least {least}, not {value!r}")
