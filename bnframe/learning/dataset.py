"""The rows as learners see them. Each method maps a function over the shards, and adds up."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from bnframe.core.errors import DataError
from bnframe.core.gates import NoisyMax
from bnframe.core.gaussians import Gaussian
from bnframe.core.limits import check_table_size
from bnframe.core.model import Model
from bnframe.core.queries import Batch, ExpectedCounts
from bnframe.core.tables import Array
from bnframe.hooks.moments import Moments
from bnframe.hooks.tasks import Counts, Families
from bnframe.learning.centring import Centres, counts_and_moments
from bnframe.learning.chunks import (
    Chunk,
    Shard,
    SpilledChunk,
    filter_shard,
    joined,
    read_shard,
    resample_shard,
    sample_shard,
)
from bnframe.learning.expectation import (
    complete_shard,
    shard_centred_counts,
    shard_expected_counts,
    shard_expected_counts_with_gates,
)
from bnframe.learning.job import BackendOptions
from bnframe.learning.likelihood import shard_log_likelihood
from bnframe.learning.moments import MomentCache, Scope, merge_lists, shard_moments
from bnframe.learning.observed_families import incomplete_variables
from bnframe.learning.schema import Schema
from bnframe.rows.notes import Tally
from bnframe.rows.parts import Part
from bnframe.rows.runners import LocalRunner
from bnframe.rows.threads import imap

RESIDENT_BYTES = 2**27
"""Coded rows past this go to disk, unless a search needs them at hand."""

_WORTH_THREADS = 10**7  # cells visited
_MAX_BIT_CELLS = 1024  # past this, a pass over the rows beats one over the bits for each cell
_MAX_BIT_STATES = 16  # for a variable on average; past this, the bits take too much memory
_NO_CANDIDATE = -1


@dataclass(frozen=True)
class Dataset:
    """Implements `Rows`.

    `shards` are the runner's handles to them. `rows` is the number of rows, `size` their total
    weight, and `blanks` the number of blank cells. Every sum is multiplied by `scale`.
    """

    runner: LocalRunner
    shards: Sequence[Any]
    names: Sequence[str]
    cardinalities: Sequence[int]
    backend: BackendOptions
    rows: int
    size: float
    blanks: int
    tally: Tally
    scale: float = 1.0

    @classmethod
    def read(
        cls,
        parts: Sequence[Part],
        schema: Schema,
        backend: BackendOptions,
        runner: LocalRunner,
        keep_in_memory: bool,
    ) -> Dataset:
        """Turn the cells into states. A search passes over them often, so it keeps them at hand."""
        shards = hold_parts(read_shard, parts, schema, backend, runner, keep_in_memory)
        dataset = cls.of(shards, schema, backend, runner)
        if not dataset.size:
            raise DataError(f"{parts[0].origin} has no rows to learn from")
        return dataset

    @classmethod
    def of(
        cls, shards: Sequence[Any], schema: Schema, backend: BackendOptions, runner: LocalRunner
    ) -> Dataset:
        cardinalities = [len(variable.states) for variable in schema.variables]
        return cls(runner, shards, schema.names, cardinalities, backend, *_totals(runner, shards))

    @property
    def interventions(self) -> list[frozenset[int]]:
        """Each set of variables that an experiment set together."""
        return []

    def __len__(self) -> int:
        return self.rows

    @property
    def complete(self) -> bool:
        return not self.blanks

    def counts(self, scopes: Sequence[Sequence[int]], /) -> list[Array]:
        shapes = []
        for scope in scopes:
            shape = tuple(self.cardinalities[variable] for variable in scope)
            check_table_size(self.names[scope[-1]] if scope else "", shape)
            shapes.append(shape)
        requests = [np.array(scope, np.int64) for scope in scopes]
        cells = [math.prod(shape) for shape in shapes]
        counter = _ShardCounter(_count_scope, self._sizes, requests, cells, passes=len(scopes))
        return [table.reshape(shape) for table, shape in zip(self._count(counter), shapes)]

    def moments(self, scopes: Sequence[Sequence[int]], /) -> list[Moments]:
        sizes = self.cardinalities
        split = []
        for scope in scopes:
            discrete = tuple([variable for variable in scope if sizes[variable]])
            split.append(Scope(discrete, tuple([each for each in scope if not sizes[each]])))
        return self._moment_cache.moments(split, self._sum_moments)

    def families(self, requests: Sequence[Families], /) -> list[Counts]:
        extensions, shapes, candidate_sizes = [], [], []
        for child, parents, candidates in requests:
            numbers = [_NO_CANDIDATE if each is None else each for each in candidates]
            added = np.array(numbers, np.int64)
            sizes = self._sizes.take(added)
            most_states = int(sizes.max(initial=1))
            family = [*parents, child]
            family_cells = math.prod(self.cardinalities[variable] for variable in family)
            shape = (len(added), most_states, family_cells)
            check_table_size(self.names[child], shape)
            use_bits = self.complete and family_cells * (most_states - 1) <= _MAX_BIT_CELLS
            offsets = self._offsets if use_bits else None
            extensions.append(_Extension(np.array(family, np.int64), added, offsets))
            shapes.append(shape)
            candidate_sizes.append(sizes)

        passes = sum(shape[0] for shape in shapes) // 4  # a candidate costs less than a scope
        counter = _ShardCounter(_count_extension, self._sizes, extensions, shapes, passes)
        results = []
        for request, table, sizes in zip(requests, self._count(counter), candidate_sizes):
            families, most_states, family_cells = table.shape
            states = self.cardinalities[request.child]
            table = table.reshape(families, most_states * family_cells // states, states)
            configurations = sizes * (family_cells / states)
            results.append(Counts(table, configurations, self.size, *self._names_in(request)))
        return results

    def expected_counts(self, model: Model, /) -> ExpectedCounts:
        if Gaussian.kind in model.kinds:
            return self.expected_moments(model)[0]
        if NoisyMax.kind in model.kinds:
            count = partial(shard_expected_counts_with_gates, model, self.incomplete, self.backend)
        elif self.complete and all(table.min() > 0 for table in model.tables):
            return self.observed_counts(model)
        else:
            count = partial(shard_expected_counts, model, self.backend)
        return self._sum_expected_counts(count)

    def expected_moments(self, model: Model, /) -> tuple[ExpectedCounts, dict[int, Moments]]:
        if Gaussian.kind not in model.kinds:
            return self.expected_counts(model), {}
        if self.complete:
            return self.observed_counts(model), self._observed_moments(model)
        count = partial(shard_centred_counts, model, self.centres, self.backend)
        return counts_and_moments(model, self._sum_expected_counts(count), self.centres)

    def observed_counts(self, model: Model) -> ExpectedCounts:
        """The counts of complete rows. One impossible row makes the log-likelihood -inf."""
        moments = self._observed_moments(model)
        discrete = [variable for variable in range(len(model)) if variable not in moments]
        counts = dict(zip(discrete, self.counts(list(map(model.family, discrete)))))
        log_likelihoods = []
        for variable, distribution in enumerate(model.distributions):
            if isinstance(distribution, Gaussian):
                counts[variable] = moments[variable].weights.reshape(distribution.sds.shape)
                log_likelihoods.append(moments[variable].log_likelihood(distribution))
                continue
            seen = counts[variable] > 0
            with np.errstate(divide="ignore"):
                logs = np.log(model.tables[variable][seen])
            log_likelihoods.append((counts[variable][seen] * logs).sum())
        tables = [counts[variable] for variable in range(len(model))]
        return ExpectedCounts(tables, math.fsum(log_likelihoods))

    def completed(self, model: Model, draws: int, seed: int, /) -> Dataset:
        complete = partial(complete_shard, model, self.backend, draws, seed)
        return replace(
            self,
            shards=self.runner.hold(complete, self.shards),
            blanks=0,
            rows=self.rows * draws,
            scale=self.scale / draws,
        )

    def having(self, variable: int, /) -> Dataset:
        if variable not in self.incomplete:
            return self
        shards = self.runner.hold(partial(filter_shard, variable, RESIDENT_BYTES), self.shards)
        rows, size, blanks, _ = _totals(self.runner, shards)
        if not size:
            raise DataError(f"no row has {self.names[variable]}")
        return replace(self, shards=shards, rows=rows, size=size * self.scale, blanks=blanks)

    def seen(self) -> list[float]:
        """For each variable, the weight of the rows in which it is not blank."""
        weights = [self.size] * len(self.names)
        incomplete = sorted(self.incomplete)
        for variable, own in zip(incomplete, self.moments([[each] for each in incomplete])):
            weights[variable] = float(own.weights.sum())
        return weights

    def without_interventions_on(self, variable: int, /) -> Dataset:
        return self

    def log_likelihood(self, model: Model) -> tuple[float, int]:
        """That of a regression with effects, and the number of rows for which it is an estimate."""
        of_shards = self.runner.map(partial(shard_log_likelihood, model, self.backend), self.shards)
        totals, estimated_rows = zip(*of_shards)
        return math.fsum(totals) * self.scale, sum(estimated_rows)

    def sample(self, limit: int, seed: int, /) -> Batch:
        threshold = self.size / self.scale / limit if self.rows > limit else 0.0
        samples = self.runner.map(partial(sample_shard, threshold, seed), self.shards)
        codes, weights, numbers = joined(itertools.chain.from_iterable(samples))
        return Batch(codes, (), weights * self.scale, dict(zip(self.continuous, numbers)))

    def resampled(self, seed: int) -> Dataset:
        """A bootstrap sample of the rows, or the rows themselves if the sample came out empty."""
        shards = self.runner.hold(partial(resample_shard, seed), self.shards)
        rows, size, _, _ = _totals(self.runner, shards)
        return replace(self, shards=shards, rows=rows, size=size) if size else self

    @cached_property
    def continuous(self) -> list[int]:
        return [variable for variable, size in enumerate(self.cardinalities) if not size]

    @cached_property
    def centres(self) -> Centres:
        """The mean of each continuous variable's cells, or 0 if it has none."""
        singles = self.moments([[variable] for variable in self.continuous])
        return {each: float(own.means[0, 0]) for each, own in zip(self.continuous, singles)}

    @cached_property
    def incomplete(self) -> set[int]:
        """The variables that are blank in some row of any shard, so that all shards split alike."""
        if self.complete:
            return set()
        return set[int]().union(*self.runner.map(_incomplete_in_shard, self.shards))

    @cached_property
    def _sizes(self) -> Any:
        """The cardinalities for the kernels, and then a 1, which `_NO_CANDIDATE` indexes."""
        return np.array([*self.cardinalities, 1], np.int64)

    @cached_property
    def _offsets(self) -> Any:
        """Where each variable's states start among the rows of `Chunk.bits`."""
        return np.array([0, *itertools.accumulate(self.cardinalities)], np.int64)

    @cached_property
    def _moment_cache(self) -> MomentCache:
        return MomentCache(self.cardinalities, self.complete)

    def _names_in(self, request: Families) -> tuple[str, list[tuple[str, ...]]]:
        """The name of a request's child, and those of the parents in each of its families."""
        names = self.names
        shared = tuple([names[parent] for parent in request.parents])
        parents = [
            shared if each is None else (names[each], *shared) for each in request.candidates
        ]
        return names[request.child], parents

    def _sum_expected_counts(
        self, count: Callable[[Shard], ExpectedCounts | None]
    ) -> ExpectedCounts:
        results = self.runner.map(count, self.shards)
        total: ExpectedCounts = reduce(operator.add, filter(None, results))
        tables = [table * self.scale for table in total.tables]
        return ExpectedCounts(
            tables, total.log_likelihood * self.scale, total.impossible * self.scale
        )

    def _observed_moments(self, model: Model) -> dict[int, Moments]:
        return dict(zip(self.continuous, self.moments(list(map(model.family, self.continuous)))))

    def _sum_moments(self, scopes: list[Scope]) -> list[Moments]:
        for discrete, continuous in scopes:
            shape = (*(self.cardinalities[each] for each in discrete), len(continuous) ** 2 or 1)
            check_table_size(self.names[continuous[-1]] if continuous else "", shape)
        totals = merge_lists(self.runner.map(partial(shard_moments, scopes), self.shards)) or []
        scale = self.scale
        return [Moments(each.weights * scale, each.means, each.products * scale) for each in totals]

    def _count(self, counter: _ShardCounter) -> list[Array]:
        if not counter.requests:
            return []
        tables = _add_up(self.runner.map(counter, self.shards))
        return tables if self.scale == 1 else [table * self.scale for table in tables]


def hold_parts(
    read: Callable[..., Any],
    parts: Sequence[Part],
    schema: Schema,
    backend: BackendOptions,
    runner: LocalRunner,
    keep_in_memory: bool,
) -> list[Any]:
    """The runner's handles to what a function such as `read_shard` makes of the parts."""
    budget = backend.settings.max_memory if keep_in_memory else RESIDENT_BYTES
    read_share = partial(read, schema.variables, schema.columns, budget / len(parts))
    return runner.hold(read_share, runner.shares(list(enumerate(parts))))


class _Extension(NamedTuple):
    """A family to count with each candidate added. It has `offsets` if bits may be counted."""

    family: Any
    candidates: Any
    offsets: Any


@dataclass(frozen=True)
class _ShardCounter:
    """Counts each request into a table of its shape, in about so many passes over the rows."""

    count: Callable[[Chunk, Any, Any, Array], None]
    sizes: Any
    requests: Sequence[Any]
    shapes: Sequence[Any]
    passes: int

    def __call__(self, shard: Shard) -> list[Array]:
        if len(shard.chunks) < 2 or shard.rows * self.passes < _WORTH_THREADS:
            return self._count_chunks(shard.chunks)
        return _add_up(imap(self._count_chunks, ([chunk] for chunk in shard.chunks)))

    def _count_chunks(self, chunks: Iterable[Chunk | SpilledChunk]) -> list[Array]:
        tables = [np.zeros(shape) for shape in self.shapes]
        for stored in chunks:
            chunk = stored.load()
            for request, table in zip(self.requests, tables):
                self.count(chunk, self.sizes, request, table)
        return tables


def _count_scope(chunk: Chunk, sizes: Any, scope: Any, table: Array) -> None:
    from bnframe.learning import counting  # which loads numba, and Gaussians do not need

    counting.count(chunk.codes, chunk.weights, sizes, scope, table)


def _count_extension(chunk: Chunk, sizes: Any, extension: _Extension, tables: Array) -> None:
    from bnframe.learning import counting

    family, candidates, offsets = extension
    is_unweighted = not len(chunk.weights)
    if offsets is not None and is_unweighted and offsets[-1] <= _MAX_BIT_STATES * len(sizes):
        counting.extend_bits(chunk.bits, offsets, family, candidates, tables)
    else:
        counting.extend(chunk.codes, chunk.weights, sizes, family, candidates, tables)


def _add_up(results: Iterable[list[Array]]) -> list[Array]:
    """The sum of several lists of tables, table by table."""
    remaining = iter(results)
    totals = next(remaining)
    for tables in remaining:
        totals = [total + table for total, table in zip(totals, tables)]
    return totals


def _totals(runner: LocalRunner, shards: Sequence[Any]) -> tuple[int, float, int, Tally]:
    """The rows, their weight, the blank cells and the notes of all the shards together."""
    rows, sizes, blanks, tallies = zip(*runner.map(_shard_totals, shards))
    return sum(rows), sum(sizes), sum(blanks), sum(tallies, Tally())


def _shard_totals(shard: Shard) -> tuple[int, float, int, Tally]:
    return shard.rows, shard.size, shard.blanks, shard.tally


def _incomplete_in_shard(shard: Shard) -> set[int]:
    incomplete: set[int] = set()
    for stored in shard.chunks:
        chunk = stored.load()
        incomplete |= incomplete_variables(chunk.codes).difference(chunk.continuous)
        for variable, values in zip(chunk.continuous, chunk.numbers):
            if np.isnan(values).any():
                incomplete.add(variable)
    return incomplete
