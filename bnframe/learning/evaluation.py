"""Judges learners by cross-validation, and networks on rows that they have not seen."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from bnframe import progress
from bnframe.errors import BnframeWarning, DataError, OptionError, counted, listing, warn
from bnframe.inference.choice import AUTO, Choice
from bnframe.inference.reasoner import Reasoner
from bnframe.learning.arcs import Arcs, read_structure
from bnframe.learning.design import Design, design
from bnframe.learning.schema import Schema
from bnframe.learning.workflow import learn
from bnframe.limits import DEFAULT_MEMORY
from bnframe.network import Network
from bnframe.options import Settings
from bnframe.queries import MISSING, Batch, code_type
from bnframe.rows.cells import Reading
from bnframe.rows.coding import Coder, coded, likeliest, match_columns
from bnframe.rows.parts import PART_ROWS, Part, parts_of, remarks
from bnframe.rows.runners import Local
from bnframe.streams import PathLike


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
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
) -> Evaluation:
    """Score `network` on the rows or, with no network, cross-validate `learn` on them."""
    settings = Settings(*Settings.of(options, seed, max_memory).core)
    reading = Reading.of(missing, unknown, encoding)
    judge = _Judge(settings)
    if network is not None:
        if learner or structure is not None:
            raise OptionError("give either a network to score or a learner to cross-validate")
        target = class_variable and network[class_variable].name
        judge.add(network, parts_of(rows, encoding, list(network)), target, reading)
        return judge.verdict(None)

    parts = parts_of(rows, encoding, [class_variable] if class_variable else [])
    given = None if structure is None else read_structure(structure, encoding)
    schema = Schema(reading, max(bins, 2))
    plan = design(parts, given, hidden or {}, class_variable, None, ignore, schema, Local())
    for note in [note for note in plan.notes if not note.startswith("binned")]:
        warn(note)
    table = _tidied(parts, plan, schema.binned, judge.tally)
    if not 2 <= folds <= table.num_rows:
        raise OptionError(f"folds must be from 2 to the {table.num_rows:,} rows, not {folds}")
    fold_of = _folds(table, plan.class_name, folds, settings.seed)
    for fold in range(folds):
        progress.report(f"fold {fold + 1} of {folds}")
        with progress.heard_by(None), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", BnframeWarning)
            learnt = learn(
                table.filter(fold_of != fold),
                structure=given,
                learner=learner,
                score=score,
                options=options,
                hidden=hidden,
                class_variable=plan.class_name,
                max_parents=max_parents,
                bins=bins,
                missing=[],
                seed=seed,
                max_memory=max_memory,
            )
        judge.tally.update(str(warning.message) for warning in caught)
        held_out = parts_of(table.filter(fold_of == fold), None)
        judge.add(learnt.network, held_out, plan.class_name, Reading(frozenset(), True), False)
    return judge.verdict(learnt.learner)


def _tidied(parts: Sequence[Part], plan: Design, raw: Collection[str], tally: Counter[str]) -> Any:
    """The rows with every fold's states agreed, but with the numbers left for each fold to bin."""
    variables = [variable for variable in plan.variables if variable.name in plan.columns.names]
    batches = []
    for block, places in (pair for part in parts for pair in plan.columns.blocks(part)):
        columns = {}
        for variable in variables:
            place = places[variable.name]
            codes = Coder(variable, plan.columns.reading).codes(block, place)
            if variable.name in raw and variable.name != plan.class_name:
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
        self.tally = Counter[str]()
        self._choice = Choice(AUTO, settings)
        self._parameters = list[int]()
        self._rows, self._log_likelihood, self._loss = 0, 0.0, 0.0
        self._outcomes = Counter[tuple[str, str | None]]()
        self._states = list[str]()

    def add(
        self,
        network: Network,
        parts: Iterable[Part],
        class_name: str | None,
        reading: Reading,
        note_absent: bool = True,
    ) -> None:
        reasoner = Reasoner(network.model, self._choice, 0, PART_ROWS)
        names = list(network)
        coders = [Coder(variable, reading) for variable in network.values()]
        self._parameters.append(network.parameters)
        for part in parts:
            found = match_columns(names, part.columns(), part.origin)
            if not found or (class_name and class_name not in found):
                raise DataError(f"{part.origin} has no column for {class_name or listing(names)}")
            if note_absent and (absent := [name for name in names if name not in found]):
                self.tally[f"there is no column for {listing(absent)}: taken as unobserved"] = 1
            for block in part.blocks():
                places = [found.get(name) for name in names]
                codes = coded(block, coders, places, code_type(network.model.cardinalities))
                beliefs, doubts = reasoner.batch(Batch(codes))
                self._rows += codes.shape[1]
                self._log_likelihood += float(beliefs.log_evidence.sum())
                if class_name:
                    self._states = list(network[class_name].states)
                    self._classify(reasoner, codes, names.index(class_name))
                self.tally.update(block.tally + Counter(doubts))

    def verdict(self, learner: str | None) -> Evaluation:
        if not self._rows:
            raise DataError("there are no rows to score")
        for remark in remarks(self.tally):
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

    def _classify(self, reasoner: Reasoner, codes: Any, target: int) -> None:
        codes = codes[:, codes[target] >= 0]
        truth, codes[target] = codes[target].copy(), MISSING
        beliefs, _ = reasoner.batch(Batch(codes, [target]))
        posterior = beliefs.marginals[target]
        possible = beliefs.log_evidence > -np.inf
        with np.errstate(divide="ignore"):
            self._loss -= float(
                np.log(np.where(possible, posterior[truth, range(len(truth))], 0)).sum()
            )
        for actual, guess, known in zip(truth.tolist(), likeliest(posterior).tolist(), possible):
            self._outcomes[self._states[actual], self._states[guess] if known else None] += 1
