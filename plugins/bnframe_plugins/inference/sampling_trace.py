"""The stages of a sampler: its first weighted samples, and the estimate as it settles."""

from __future__ import annotations

from typing import Any

import numpy as np

from bnframe.plugin import Array, Model, Query, Trace
from bnframe_plugins.inference import traces
from bnframe_plugins.inference.batches import Samples
from bnframe_plugins.inference.tally import Tally

_SAMPLES_SHOWN = 10


class SamplingTrace:
    """Watches the batches of one run, and notes the estimates after 10, 100, 1,000... samples.

    Those numbers fall within batches, so it splits the batches for a tally of its own.
    """

    def __init__(self, trace: Trace, model: Model, query: Query, tally: Tally) -> None:
        self._trace, self._model, self._query, self._tally = trace, model, query, tally
        self._targets = query.targets[: traces.MAX_COLUMNS]
        self._first: tuple[Samples, Array] | None = None
        self._estimates: list[list[Any]] = []

    def add(self, samples: Samples, log_weights: Array) -> None:
        """Take in a batch."""
        if self._first is None:
            self._first = _some(samples, slice(_SAMPLES_SHOWN)), log_weights[:_SAMPLES_SHOWN]
        start = 0
        while start < len(log_weights):
            next_power_of_ten = 10 ** len(str(self._tally.count))
            part = slice(start, start + next_power_of_ten - self._tally.count)
            self._tally.add(_some(samples, part), log_weights[part])
            if self._tally.count == next_power_of_ten:
                self._note_estimates()
            start = part.stop

    def finish(self, how: str) -> None:
        """Write the stages. `how` says how a sample is drawn and weighted."""
        if not self._estimates or self._estimates[-1][0] != self._tally.count:
            self._note_estimates()
        traces.add_relevant_part(self._trace, self._model, self._query)
        self._add_first_samples(how)
        self._trace.add(
            "The estimate as it settles",
            "A state's estimate is the weight of the samples that have it, over the weight of all. "
            "The effective size is the number of equal samples that would tell as much.",
            ["samples", "effective size", *(self._model.names[each] for each in self._targets)],
            self._estimates,
        )

    def _note_estimates(self) -> None:
        if not self._tally.mass:
            self._estimates.append([self._tally.count, 0, *(None for _ in self._targets)])
            return
        beliefs = self._tally.beliefs(wanted_error=None)
        row: list[Any] = [self._tally.count, round(beliefs.diagnostics["effective_sample_size"])]
        for target in self._targets:
            if target in beliefs.mixtures:
                row.append(
                    {"mean": beliefs.mixtures[target].mean, "sd": beliefs.mixtures[target].sd}
                )
            else:
                row.append(traces.by_state(self._trace, target, beliefs.marginals[target]))
        self._estimates.append(row)

    def _add_first_samples(self, how: str) -> None:
        assert self._first is not None
        samples, log_weights = self._first
        model, query = self._model, self._query
        needed = model.ancestors(query.variables)
        drawn = [each for each in needed if each in samples and each not in query.evidence]
        drawn = [each for each in drawn if each not in query.numbers]
        if len(drawn) > traces.MAX_COLUMNS:
            how += f" Only {traces.MAX_COLUMNS} of the {len(drawn):,} that are drawn are shown."
            targets_first = sorted(drawn, key=lambda each: each not in self._targets)
            drawn = [each for each in drawn if each in targets_first[: traces.MAX_COLUMNS]]

        heading, weights = traces.weight_cells(log_weights)
        rows = []
        for number, weight in enumerate(weights):
            values = [self._value(variable, samples[variable][number]) for variable in drawn]
            rows.append([number + 1, *values, weight])
        names = [model.names[variable] for variable in drawn]
        self._trace.add("The first samples", how, ["sample", *names, heading], rows)

    def _value(self, variable: int, value: Any) -> Any:
        has_states = self._model.cardinalities[variable]
        return self._trace.state(variable, int(value)) if has_states else float(value)


def _some(samples: Samples, part: slice) -> Samples:
    return {variable: np.asarray(values)[part] for variable, values in samples.items()}
