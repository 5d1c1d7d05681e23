"""Judges learners by cross-validation, and networks on rows that they have not seen."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from bnframe.core import progress
from bnframe.core.errors import DataError, OptionError, collected_warnings, counted, listing, warn
from bnframe.core.limits import DEFAULT_MEMORY
from bnframe.core.network import Network, check_is_network
from bnframe.core.queries import MISSING, Batch, code_type
from bnframe.core.values import MissingCells
from bnframe.files.streams import PathLike
from bnframe.hooks.options import Settings
from bnframe.inference.backends import AUTO
from bnframe.inference.dispatch import Dispatcher
from bnframe.learning.arcs import Arcs, read_structure
from bnframe.learning.design import DEFAULT_BINS, Design, Roles, design, hidden_states
from bnframe.learning.workflow import learn
from bnframe.rows.coding import (
    Coder,
    column_names,
    encode_block,
    match_columns,
    most_probable_states,
    unobserved_note,
)
from bnframe.rows.notes import Note, Tally, messages_of
from bnframe.rows.parts import PART_ROWS, Part, parts_of
from bnframe.rows.reading import ReadOptions, as_names, find_columns
from bnframe.rows.runners import LocalRunner


@dataclass(frozen=True)
class Evaluation:
    """Results on held-out rows. Without a class, only the likelihood can be judged.

    `log_likelihood` is the mean for a row, `log_loss` the mean of -log P(the true class), and
    `confusion[true][predicted]` a number of rows. `parameters` is the mean over the folds.
    """

    learner: str | None
    rows: int
    log_likelihood: float
    parameters: float
    accuracy: float | None = None
    log_loss: float | None = None
    confusion: Mapping[str, Mapping[str, int]] | None = None


def evaluate(
    rows: Any,
    *,
    network: Network | None = None,
    learner: str | None = None,
    class_variable: str | None = None,
    folds: int = 10,
    structure: Network | PathLike | Arcs | None = None,
    score: str = "bic",
    options: Mapping[str, object] | None = None,
    hidden: Mapping[str, int | None] | None = None,
    max_parents: int | None = None,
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
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
) -> Evaluation:
    """Score `network` on the rows or, with no network, cross-validate `learn` on them.

    A network's variables that are named in `ignore` or `hidden` are left unobserved.
    """
    settings = Settings.of(options, seed, max_memory)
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
    hidden, ignore = hidden_states(hidden), as_names(ignore)
    class_name = None if class_variable is None else str(class_variable)
    judge = _Judge(Settings(*settings.core))
    if network is not None:
        if learner or structure is not None:
            raise OptionError("give either a network to score or a learner to cross-validate")
        check_is_network(network)
        is_given = {
            "--folds": folds != 10,
            "--score": score != "bic",
            "options": bool(settings.options),
            "--max-parents": max_parents is not None,
            "--bins": bins != DEFAULT_BINS,
        }
        if unused := [flag for flag, given in is_given.items() if given]:
            warn(f"nothing is learnt when a network is scored, so {listing(unused)} had no effect")
        target = class_name and network[class_name].name
        unseen = [*ignore, *(network[name].name for name in hidden)]
        judge.add(network, parts_of(rows, reading, network), target, reading, unseen)
        return judge.verdict(None)

    given = None if structure is None else read_structure(structure, encoding)
    roles = Roles(given, hidden, class_name, ignore=ignore)
    parts = parts_of(rows, reading, roles.expected)
    plan = design(parts, roles, reading, max(bins, 2), LocalRunner())
    for note in [note for note in plan.notes if not note.startswith("binned")]:
        warn(note)
    to_bin = [name for name in plan.binned if name != plan.class_name]
    table = _tidied(parts, plan, to_bin, judge.tally)
    if not 2 <= folds <= table.num_rows:
        raise OptionError(f"folds must be from 2 to the {table.num_rows:,} rows, not {folds}")
    fold_of = _folds(table, plan.class_name, folds, settings.seed)
    as_tidied = ReadOptions(MissingCells(frozenset(), unknown=True))
    for fold in range(folds):
        progress.report(f"fold {fold + 1} of {folds}")
        with progress.heard_by(None), collected_warnings() as caught:
            learnt = learn(
                table.filter(fold_of != fold),
                structure=given,
                learner=learner,
                score=score,
                options=settings.options,
                hidden=hidden,
                class_variable=plan.class_name,
                max_parents=max_parents,
                bins=bins if to_bin and plan.class_name in (None, *plan.binned) else DEFAULT_BINS,
                missing=[],
                numeric=to_bin,
                categorical=[name for name in table.column_names if name not in to_bin],
                seed=settings.seed,
                max_memory=settings.max_memory,
            )
        judge.tally.update(map(Note, caught))
        held_out = parts_of(table.filter(fold_of == fold), as_tidied)
        judge.add(learnt.network, held_out, plan.class_name, as_tidied, learnt.hidden)
    return judge.verdict(learnt.learner)


def _tidied(parts: Sequence[Part], plan: Design, raw: Collection[str], tally: Tally) -> Any:
    """The rows with every fold's states agreed, but with the numbers left for each fold to bin."""
    variables = [variable for variable in plan.variables if variable.name in plan.columns.names]
    batches = []
    for block, places in (pair for part in parts for pair in plan.columns.blocks(part)):
        columns = {}
        for variable in variables:
            place = places[variable.name]
            codes = plan.columns.coder(variable).codes(block, place)
            if variable.name in raw:
                column = block.column(place)
                numbers = np.append(column.numbers(), np.nan).take(column.places)
                columns[variable.name] = pa.array(numbers, mask=codes < 0)
            else:
                states = pa.array(variable.states)
                columns[variable.name] = pa.DictionaryArray.from_arrays(
                    codes, states, mask=codes < 0
                )
        batches.append(pa.record_batch(columns))
        tally.update(block.tally)
    return pa.Table.from_batches(batches).combine_chunks()


def _folds(table: Any, class_name: str | None, folds: int, seed: int) -> Any:
    """Each row's fold, with every class dealt out evenly."""
    order = np.random.default_rng(seed).permutation(table.num_rows)
    if class_name:
        classes = table[class_name].combine_chunks().indices.fill_null(MISSING).to_numpy()
        order = order[np.argsort(classes[order], kind="stable")]
    return np.argsort(order) % folds


class _Judge:
    """Adds up how networks do on rows."""

    def __init__(self, settings: Settings) -> None:
        self.tally = Tally()
        self._settings = settings
        self._parameters = list[int]()
        self._rows, self._log_likelihood, self._loss = 0, 0.0, 0.0
        self._outcomes = Counter[tuple[str, str | None]]()
        self._states = list[str]()

    def add(
        self,
        network: Network,
        parts: Iterable[Part],
        class_name: str | None,
        reading: ReadOptions,
        unseen: Sequence[str],
    ) -> None:
        """Score a network on some rows, without the columns or variables that are `unseen`."""
        dispatcher = Dispatcher(network.model, AUTO, self._settings, 0, PART_ROWS)
        names = list(network)
        self._parameters.append(network.parameters)
        for part in parts:
            header, _ = part.header()
            columns = column_names(header, names, part.origin)
            skipped = find_columns(unseen, list(dict.fromkeys([*columns, *names])))
            if class_name in skipped:
                raise OptionError(f"{class_name} is the class, so it cannot be ignored or hidden")
            found = match_columns([n for n in names if n not in skipped], columns, part.origin)
            if not found or (class_name and class_name not in found):
                raise DataError(f"{part.origin} has no column for {class_name or listing(names)}")
            if absent := [name for name in names if name not in found and name not in skipped]:
                self.tally[unobserved_note(absent)] = 1
            own_reading = reading.match_names(columns)
            coders = [Coder(variable, own_reading) for variable in network.values()]
            places = [found.get(name) for name in names]
            for block in part.blocks():
                codes = encode_block(block, coders, places, code_type(network.model.cardinalities))
                beliefs, doubts = dispatcher.batch(Batch(codes))
                self._rows += codes.shape[1]
                self._log_likelihood += float(beliefs.log_evidence.sum())
                if class_name:
                    self._states = list(network[class_name].states)
                    self._classify(dispatcher, codes, names.index(class_name))
                self.tally.update(block.tally + Tally(map(Note, doubts)))

    def verdict(self, learner: str | None) -> Evaluation:
        if not self._rows:
            raise DataError("there are no rows to score")
        for remark in messages_of(self.tally):
            warn(remark)
        if self._log_likelihood == -math.inf:
            warn("some held-out rows have probability 0, so the log-likelihood is infinite")
        parameters = float(np.mean(self._parameters))
        outcomes = self._outcomes
        result = Evaluation(learner, self._rows, self._log_likelihood / self._rows, parameters)
        if not self._states:
            return result
        if not (total := outcomes.total()):
            raise DataError("no row has a class")
        if total < self._rows:
            warn(f"{counted(self._rows - total, 'row')} with no class: left out of the accuracy")
        return replace(
            result,
            accuracy=sum(outcomes[state, state] for state in self._states) / total,
            log_loss=self._loss / total,
            confusion={a: {b: outcomes[a, b] for b in self._states} for a in self._states},
        )

    def _classify(self, dispatcher: Dispatcher, codes: Any, target: int) -> None:
        codes = codes[:, codes[target] >= 0]
        truth, codes[target] = codes[target].copy(), MISSING
        beliefs, _ = dispatcher.batch(Batch(codes, [target]))
        posterior = beliefs.marginals[target]
        possible = beliefs.log_evidence > -np.inf
        with np.errstate(divide="ignore"):
            self._loss -= float(
                np.log(np.where(possible, posterior[truth, range(len(truth))], 0)).sum()
            )
        for actual, guess, known in zip(
            truth.tolist(), most_probable_states(posterior).tolist(), possible
        ):
            self._outcomes[self._states[actual], self._states[guess] if known else None] += 1
