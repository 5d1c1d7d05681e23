"""Rows in some of which an experiment set variables (Cooper and Yoo, 1999).

Such a row says nothing about the distribution of a variable that was set, and as much as any row
about all the others. So it is left out of that variable's family, and of no other.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from bnframe.core.distributions import stored_numbers
from bnframe.core.errors import DataError, listing, warn
from bnframe.core.gaussians import Gaussian, point_mass
from bnframe.core.model import Model
from bnframe.core.queries import ExpectedCounts
from bnframe.hooks.moments import Moments
from bnframe.hooks.tasks import Counts, Families
from bnframe.kinds.builder import ModelBuilder
from bnframe.learning.chunks import Shard
from bnframe.learning.dataset import Dataset, hold_parts
from bnframe.learning.job import BackendOptions
from bnframe.learning.regimes import OBSERVED, Regime, read_regimes
from bnframe.learning.schema import Schema
from bnframe.rows.parts import Part
from bnframe.rows.runners import LocalRunner


@dataclass(frozen=True)
class Experiments(Dataset):
    """Implements `Rows`. Its own shards are those of all the `regimes` together."""

    regimes: Mapping[Regime, Dataset] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        parts: Sequence[Part],
        schema: Schema,
        backend: BackendOptions,
        runner: LocalRunner,
        keep_in_memory: bool,
    ) -> Experiments:
        held = hold_parts(read_regimes, parts, schema, backend, runner, keep_in_memory)
        found = set[Regime]().union(*runner.map(list, held))
        regimes = {}
        for regime in sorted(found, key=sorted):
            shards = runner.hold(partial(_shard_of, regime), held)
            regimes[regime] = Dataset.of(shards, schema, backend, runner)
        if not any(rows.size for rows in regimes.values()):
            raise DataError(f"{parts[0].origin} has no rows to learn from")
        experiments = _joined(regimes, regimes[OBSERVED])
        experiments._check(schema.columns.interventions)
        return experiments

    @property
    def interventions(self) -> list[Regime]:
        return [regime for regime in self.regimes if regime]

    def without_interventions_on(self, variable: int, /) -> Dataset:
        return self._left_alone.get(variable, self)

    def families(self, requests: Sequence[Families], /) -> list[Counts]:
        results = []
        for request in requests:
            [counts] = Dataset.families(self.without_interventions_on(request.child), [request])
            # Equivalent graphs keep equal scores only if every parameter has the same price.
            results.append(replace(counts, rows=self.size))
        return results

    def observed_counts(self, model: Model) -> ExpectedCounts:
        return self._sum_over_regimes(model, lambda rows, cut: (rows.observed_counts(cut), {}))[0]

    def expected_counts(self, model: Model, /) -> ExpectedCounts:
        return self.expected_moments(model)[0]

    def expected_moments(self, model: Model, /) -> tuple[ExpectedCounts, dict[int, Moments]]:
        return self._sum_over_regimes(model, Dataset.expected_moments)

    def completed(self, model: Model, draws: int, seed: int, /) -> Experiments:
        completed = {}
        for regime, rows in self.regimes.items():
            completed[regime] = rows.completed(_mutilated(model, regime, rows), draws, seed)
        return _joined(completed, replace(self, scale=self.scale / draws))

    def having(self, variable: int, /) -> Experiments:
        kept = {}
        for regime, rows in self.regimes.items():
            if rows.seen()[variable]:
                kept[regime] = rows.having(variable)
        return _joined(kept, self)

    def resampled(self, seed: int) -> Experiments:
        return _joined(
            {regime: rows.resampled(seed) for regime, rows in self.regimes.items()}, self
        )

    @cached_property
    def _left_alone(self) -> dict[int, Dataset]:
        """For each variable that was ever set, the rows in which it was not."""
        datasets = {}
        for variable in set[int]().union(*self.regimes):
            kept = [rows for regime, rows in self.regimes.items() if variable not in regime]
            datasets[variable] = Dataset(**_fields_of_union(kept, self))
        return datasets

    def _sum_over_regimes(
        self,
        model: Model,
        count: Callable[[Dataset, Model], tuple[ExpectedCounts, dict[int, Moments]]],
    ) -> tuple[ExpectedCounts, dict[int, Moments]]:
        """Count each regime with the arcs into its variables cut, and leave out their families."""
        all_counts, total_moments = [], dict[int, Moments]()
        for regime, rows in self.regimes.items():
            cut = _mutilated(model, regime, rows)
            counts, moments = count(rows, cut)
            tables, log_likelihood = list(counts.tables), counts.log_likelihood
            for variable in regime:
                held = model.distributions[variable]
                if isinstance(held, Gaussian):
                    stand_in: Any = cut.distributions[variable]
                    log_likelihood -= rows.moments([[variable]])[0].log_likelihood(stand_in)
                    tables[variable], moments[variable] = np.zeros(held.sds.shape), _no_rows(held)
                else:
                    log_likelihood += tables[variable].sum() * math.log(held.shape[-1])
                    tables[variable] = np.zeros(stored_numbers(held).shape)
            all_counts.append(ExpectedCounts(tables, log_likelihood, counts.impossible))
            for variable, more in moments.items():
                earlier = total_moments.get(variable)
                total_moments[variable] = more if earlier is None else earlier + more
        return reduce(operator.add, all_counts), total_moments

    def _check(self, column: str | None) -> None:
        for regime, rows in self.regimes.items():
            for variable in sorted(regime & rows.incomplete):
                raise DataError(
                    f"the column {column} says that {self.names[variable]} was set in rows that "
                    "have no value for it; fill those in, or leave the rows out"
                )
        if not self.interventions:
            warn(f"the column {column} names no variable, so every row was taken as observed")
        always = [
            self.names[each] for each, rows in sorted(self._left_alone.items()) if not rows.size
        ]
        if always:
            warn(f"every row sets {listing(always)}, so none tells what causes that, or how")


def _shard_of(regime: Regime, shards: Mapping[Regime, Shard]) -> Shard:
    return shards.get(regime) or Shard()


def _joined(regimes: Mapping[Regime, Dataset], like: Dataset) -> Experiments:
    with_rows = {regime: rows for regime, rows in regimes.items() if rows.size}
    return Experiments(**_fields_of_union(list(with_rows.values()), like), regimes=with_rows)


def _fields_of_union(datasets: Sequence[Dataset], like: Dataset) -> dict[str, Any]:
    """The fields of a dataset with the rows of all these, which are not copied."""
    shards = [shard for dataset in datasets for shard in dataset.shards]
    fields: dict[str, Any] = {
        "shards": shards or like.runner.hold(partial(_shard_of, OBSERVED), [{}])
    }
    for name in ("rows", "size", "blanks"):
        fields[name] = sum(getattr(dataset, name) for dataset in datasets)
    for name in ("runner", "names", "cardinalities", "backend", "tally", "scale"):
        fields[name] = getattr(like, name)
    return fields


def _mutilated(model: Model, regime: Regime, rows: Dataset) -> Model:
    """The model in which the variables that were set are roots, and could have any value."""
    builder = ModelBuilder(model)
    for variable in regime:
        if model.cardinalities[variable]:
            builder.make_uniform_root(variable)
            continue
        # Near the values themselves, the density that is later taken out loses no digits.
        [own] = rows.moments([[variable]])
        sd = math.sqrt(own.products.item() / own.weights.item()) or 1.0
        builder.replace(variable, (), replace(point_mass(own.means.item()), sds=np.array(sd)))
    return builder.build()


def _no_rows(gaussian: Gaussian) -> Moments:
    groups, columns = gaussian.sds.size, gaussian.coefficients.shape[-1] + 1
    return Moments(
        np.zeros(groups), np.zeros((groups, columns)), np.zeros((groups, columns, columns))
    )
