"""Adds up how well networks predict rows that they were not learnt from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bnframe.core.distributions import DISCRETE_KINDS
from bnframe.core.errors import DataError, OptionError, listing
from bnframe.core.gates import NoisyMax
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import MISSING, Batch, BatchBeliefs, Codes, code_type
from bnframe.core.tables import Array
from bnframe.core.variables import EFFECT_OF
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.hybrid import dispatcher_for
from bnframe.learning.job import BackendOptions
from bnframe.learning.metrics import AreaUnderCurve, RegressionErrors, squared_error
from bnframe.learning.observed_families import SplitDispatcher
from bnframe.rows.coding import (
    Coder,
    column_names,
    encode_block,
    match_columns,
    most_probable_states,
    numbers_in_block,
    unobserved_note,
)
from bnframe.rows.notes import Note, Tally
from bnframe.rows.parts import PART_ROWS, Part
from bnframe.rows.reading import ReadOptions, find_columns

_LOG_UNDERFLOW = -700

_AnyDispatcher = Dispatcher | SplitDispatcher


def dispatcher_for_rows(model: Model, backend: BackendOptions) -> _AnyDispatcher:
    """What scores batches of rows. It needs no inference for a gate whose causes are observed."""
    dispatcher = dispatcher_for(model, backend.name, backend.settings, 0, rows=PART_ROWS)
    can_split = NoisyMax.kind in model.kinds and model.kinds <= DISCRETE_KINDS
    return SplitDispatcher(dispatcher) if can_split else dispatcher


class HeldOutScorer:
    """Totals over every network and part that it is given.

    `outcomes` counts the rows by their true and their predicted class. A row whose other cells
    are impossible has the prediction None. A continuous class has `regression_errors` instead.
    `blanks` counts each column's blank cells, and `tally` gathers the warnings.
    """

    def __init__(self, backend: BackendOptions) -> None:
        self.rows = 0
        self.log_likelihood = 0.0
        self.log_loss = 0.0
        self.squared_error = 0.0
        self.area_under_curve = AreaUnderCurve()
        self.outcomes = Counter[tuple[str, str | None]]()
        self.class_states: list[str] = []
        self.regression_errors: RegressionErrors | None = None
        self.parameter_counts: list[int] = []
        self.blanks = Counter[str]()
        self.tally = Tally()
        self._backend = backend

    def add(
        self,
        network: Network,
        parts: Iterable[Part],
        class_name: str | None,
        reading: ReadOptions,
        unobserved: Sequence[str],
    ) -> None:
        """Score a network on some rows, without the columns or variables named `unobserved`."""
        model = compact_model(network)
        dispatcher = dispatcher_for_rows(model, self._backend)
        names = list(network)
        self.parameter_counts.append(network.parameters)
        for part in parts:
            header, _ = part.header()
            columns = column_names(header, names, part.origin)
            places = self._find_places(network, columns, class_name, unobserved, part.origin)
            part_reading = reading.match_names(columns)
            coders = [Coder(variable, part_reading) for variable in network.values()]
            for block in part.blocks():
                codes = encode_block(block, coders, places, code_type(model.cardinalities))
                numbers = numbers_in_block(block, coders, places)
                beliefs, warnings = dispatcher.batch(Batch(codes, numbers=numbers))
                self.rows += codes.shape[1]
                for variable, name in enumerate(names):
                    cells = numbers.get(variable)
                    is_blank = codes[variable] == MISSING if cells is None else np.isnan(cells)
                    self.blanks[name] += int(is_blank.sum()) if places[variable] is not None else 0
                self.log_likelihood += float(beliefs.log_evidence.sum())
                if class_name and network[class_name].continuous:
                    warnings |= self._regress(dispatcher, codes, numbers, names.index(class_name))
                elif class_name:
                    self.class_states = list(network[class_name].states)
                    target = names.index(class_name)
                    self._classify(
                        dispatcher, Batch(codes, [target], None, numbers), beliefs.log_evidence
                    )
                self.tally.update(block.tally + Tally(map(Note, warnings)))

    def add_numbers(self, beliefs: BatchBeliefs, target: int, truth: Array) -> None:
        """Score the posterior means of a continuous class."""
        # An impossible row has no posterior, and so its error has no bound.
        means = np.where(beliefs.log_evidence > -np.inf, beliefs.moments[target][0], np.inf)
        self.regression_errors = self.regression_errors or RegressionErrors()
        self.regression_errors.add(means, truth)

    def add_classes(
        self, beliefs: BatchBeliefs, target: int, truth: Codes, log_joint: Array | None = None
    ) -> None:
        """Score the posteriors of a class. `log_joint` is of each row with its true class."""
        posterior = beliefs.marginals[target]
        possible = beliefs.log_evidence > -np.inf

        chance_of_truth = np.where(possible, posterior[truth, range(len(truth))], 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_chance = np.log(chance_of_truth)
            log_ratio = log_chance if log_joint is None else log_joint - beliefs.log_evidence
        # Far out in a Gaussian's tail the chance rounds to 0, though its logarithm is known.
        self.log_loss -= float(np.where(log_ratio < _LOG_UNDERFLOW, log_ratio, log_chance).sum())
        # An impossible row has no posterior, so it is taken to favour no class.
        forecast = np.where(possible, posterior, 1 / len(posterior))
        self.squared_error += squared_error(forecast, truth)
        self.area_under_curve.add(forecast, truth)

        states = self.class_states
        predictions = most_probable_states(posterior).tolist()
        for true, predicted, is_possible in zip(truth.tolist(), predictions, possible):
            self.outcomes[states[true], states[predicted] if is_possible else None] += 1

    def _find_places(
        self,
        network: Network,
        columns: Sequence[str],
        class_name: str | None,
        unobserved: Sequence[str],
        origin: str,
    ) -> list[int | None]:
        """The place of each variable's column, or None for a variable that is not observed."""
        names = list(network)
        skipped = find_columns(unobserved, list(dict.fromkeys([*columns, *names])))
        if class_name in skipped:
            raise OptionError(f"{class_name} is the class, so it cannot be ignored or hidden")
        wanted = [name for name in names if name not in skipped]
        found = match_columns(wanted, columns, origin)
        if not found or (class_name and class_name not in found):
            raise DataError(f"{origin} has no column for {class_name or listing(names)}")
        absent = [name for name in wanted if name not in found]
        absent = [name for name in absent if EFFECT_OF not in network[name].properties]
        if absent:
            self.tally[unobserved_note(absent)] = 1
        return [found.get(name) for name in names]

    def _regress(
        self, dispatcher: _AnyDispatcher, codes: Codes, numbers: Mapping[int, Array], target: int
    ) -> set[str]:
        """Predict the number of each row that has one, and return the backend's warnings."""
        has_class = ~np.isnan(numbers[target])
        others = {variable: values[has_class] for variable, values in numbers.items()}
        truth = others.pop(target)
        beliefs, warnings = dispatcher.batch(Batch(codes[:, has_class], [target], None, others))
        self.add_numbers(beliefs, target, truth)
        return warnings

    def _classify(self, dispatcher: _AnyDispatcher, rows: Batch, log_joint: Array) -> None:
        """Predict the class of each row that has one, from the row's other cells.

        The class is the target of `rows`. `log_joint` is the log-probability of each whole row.
        """
        [target] = rows.targets
        has_class = rows.codes[target] >= 0
        codes = rows.codes[:, has_class]
        numbers = {variable: values[has_class] for variable, values in rows.numbers.items()}
        truth = codes[target].copy()
        codes[target] = MISSING
        beliefs, _ = dispatcher.batch(Batch(codes, [target], None, numbers))
        self.add_classes(beliefs, target, truth, log_joint[has_class])
