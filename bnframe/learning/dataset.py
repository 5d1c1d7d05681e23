"""The rows as learners see them. Each method is a map over the shares and a sum."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from bnframe.core.errors import DataError
from bnframe.core.limits import check_table_size
from bnframe.core.model import Model
from bnframe.core.queries import Batch, ExpectedCounts
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.hooks.options import Settings
from bnframe.hooks.tasks import Counts, Families
from bnframe.inference.dispatch import Dispatcher
from bnframe.learning import counting
from bnframe.learning.chunks import Chunk, Share, read_share
from bnframe.learning.columns import Columns
from bnframe.rows.notes import Tally
from bnframe.rows.parts import Part
from bnframe.rows.runners import LocalRunner
from bnframe.rows.threads import imap

RESIDENT_BYTES = 2**27
"""Coded rows past this go to disk, unless a search needs them at hand."""

_HUGE_COUNT = 1e15
_WORTH_THREADS = 10**7  # cells visited
_MAX_BIT_CELLS = 1024  # past this, a pass over the rows beats one over the bits for each cell


@dataclass(frozen=True)
class Dataset:
    """Implements `Rows`. Every sum is multiplied by `scale`."""

    runner: LocalRunner
    shares: Sequence[Any]
    names: Sequence[str]
    sizes: Sequence[int]
    settings: Settings
    rows: int
    size: float
    blanks: int
    tally: Tally
    scale: float = 1.0

    @classmethod
    def read(
        cls,
        parts: Sequence[Part],
        variables: Sequence[Variable],
        columns: Columns,
        runner: LocalRunner,
        settings: Settings,
        resident: bool,
    ) -> Dataset:
        budget = (settings.max_memory if resident else RESIDENT_BYTES) / len(parts)
        read = partial(read_share, variables, columns, budget)
        shares = runner.hold(read, runner.shares(list(enumerate(parts))))
        names = [v.name for v in variables]
        sizes = [len(v.states) for v in variables]
        core = Settings(*settings.core)
        dataset = cls(runner, shares, names, sizes, core, *_totals(runner, shares))
        if not dataset.size:
            raise DataError(f"{parts[0].origin} has no rows to learn from")
        return dataset

    @property
    def complete(self) -> bool:
        return not self.blanks

    def counts(self, scopes: Sequence[Sequence[int]], /) -> list[Array]:
        shapes = [tuple(self.sizes[variable] for variable in scope) for scope in scopes]
        for scope, shape in zip(scopes, shapes):
            check_table_size(self.names[scope[-1]] if scope else "", shape)
        arrays = [np.array(scope, np.int64) for scope in scopes]
        work = _Work(
            _count, self._sizes, arrays, [math.prod(shape) for shape in shapes], len(scopes)
        )
        return [table.reshape(shape) for table, shape in zip(self._summed(work), shapes)]

    def families(self, requests: Sequence[Families], /) -> list[Counts]:
        jobs, shapes, widths = [], [], []
        for child, parents, candidates in requests:
            others = np.array([-1 if c is None else c for c in candidates], np.int64)
            widths.append(self._sizes.take(others))
            cells = math.prod(self.sizes[variable] for variable in parents) * self.sizes[child]
            shapes.append((len(others), int(widths[-1].max(initial=1)), cells))
            check_table_size(self.names[child], shapes[-1])
            packed = self.complete and cells * (shapes[-1][1] - 1) <= _MAX_BIT_CELLS
            jobs.append(
                (np.array([*parents, child], np.int64), others, self._offsets if packed else None)
            )
        work = _Work(_extend, self._sizes, jobs, shapes, sum(shape[0] for shape in shapes) // 4)
        found = []
        for request, table, width in zip(requests, self._summed(work), widths):
            states = self.sizes[request.child]
            shape = len(table), table.shape[1] * table.shape[2] // states, states
            found.append(Counts(table.reshape(shape), width * (table.shape[2] / states), self.size))
        return found

    def expected_counts(self, model: Model, /) -> ExpectedCounts:
        if self.complete and all(table.min() > 0 for table in model.tables):
            return self.observed_counts(model)
        results = self.runner.map(partial(_expected, model, self.settings), self.shares)
        total: ExpectedCounts = reduce(operator.add, filter(None, results))
        tables = [table * self.scale for table in total.tables]
        return ExpectedCounts(
            tables, total.log_likelihood * self.scale, total.impossible * self.scale
        )

    def observed_counts(self, model: Model) -> ExpectedCounts:
        """Of complete rows, with no inference; one impossible row makes the likelihood -inf."""
        counts = self.counts([model.family(variable) for variable in range(len(model))])
        with np.errstate(divide="ignore"):
            logs = [(n[n > 0] * np.log(t[n > 0])).sum() for n, t in zip(counts, model.tables)]
        return ExpectedCounts(counts, math.fsum(logs))

    def completed(self, model: Model, draws: int, seed: int, /) -> Dataset:
        work = partial(_completed, model, self.settings, draws, seed)
        return replace(
            self,
            shares=self.runner.hold(work, self.shares),
            blanks=0,
            rows=self.rows * draws,
            scale=self.scale / draws,
        )

    def resampled(self, seed: int) -> Dataset:
        """A Poisson bootstrap sample (Oza and Russell, 2001), which needs no global row count."""
        shares = self.runner.hold(partial(_resampled, seed), self.shares)
        rows, size, _, _ = _totals(self.runner, shares)
        return replace(self, shares=shares, rows=rows, size=size) if size else self

    @cached_property
    def _sizes(self) -> Any:
        return np.array([*self.sizes, 1], np.int64)  # the last is for the candidate -1

    @cached_property
    def _offsets(self) -> Any:
        return np.array([0, *itertools.accumulate(self.sizes)], np.int64)

    def _summed(self, work: _Work) -> list[Array]:
        tables = _added(self.runner.map(work, self.shares))
        return tables if self.scale == 1 else [table * self.scale for table in tables]


@dataclass(frozen=True)
class _Work:
    """Counts each job into a table of its shape, making about `passes` passes over the rows."""

    add: Callable[[Chunk, Any, Any, Array], None]
    sizes: Any
    jobs: Sequence[Any]
    shapes: Sequence[Any]
    passes: int

    def __call__(self, share: Share) -> list[Array]:
        if len(share.chunks) < 2 or share.rows * self.passes < _WORTH_THREADS:
            return self._over(share.chunks)
        return _added(imap(self._over, ([chunk] for chunk in share.chunks)))

    def _over(self, chunks: Iterable[Any]) -> list[Array]:
        tables = [np.zeros(shape) for shape in self.shapes]
        for chunk in (stored.load() for stored in chunks):
            for job, table in zip(self.jobs, tables):
                self.add(chunk, self.sizes, job, table)
        return tables


def _added(results: Iterable[list[Array]]) -> list[Array]:
    return reduce(lambda totals, more: [a + b for a, b in zip(totals, more)], results)


def _count(chunk: Chunk, sizes: Any, scope: Any, table: Array) -> None:
    counting.count(chunk.codes, chunk.weights, sizes, scope, table)


def _extend(chunk: Chunk, sizes: Any, job: Any, tables: Array) -> None:
    family, candidates, offsets = job
    if offsets is not None and not len(chunk.weights) and offsets[-1] <= 16 * len(sizes):
        counting.extend_bits(chunk.bits, offsets, family, candidates, tables)
    else:
        counting.extend(chunk.codes, chunk.weights, sizes, family, candidates, tables)


def _totals(runner: LocalRunner, shares: Sequence[Any]) -> tuple[int, float, int, Tally]:
    rows, sizes, blanks, tallies = zip(*runner.map(_summary, shares))
    return sum(rows), sum(sizes), sum(blanks), sum(tallies, Tally())


def _summary(share: Share) -> tuple[int, float, int, Tally]:
    return share.rows, share.size, share.blanks, share.tally


def _dispatcher(model: Model, settings: Settings, share: Share) -> Dispatcher:
    """The share's backend for this model, which keeps its plan while the graph stays the same."""
    first = share.dispatcher or Dispatcher(model, "circuit", settings, 0, max(100 * share.rows, 2))
    share.dispatcher = first.with_model(model)
    share.dispatcher.shared()
    return share.dispatcher


def _expected(model: Model, settings: Settings, share: Share) -> ExpectedCounts | None:
    if not share.chunks:
        return None
    dispatcher = _dispatcher(model, settings, share)

    def counts(stored: Any) -> Any:
        chunk = stored.load()
        batch: Any = Batch(chunk.codes, (), chunk.weights if len(chunk.weights) else None)
        return dispatcher.expected_counts(batch)

    total: ExpectedCounts = reduce(operator.add, imap(counts, share.chunks))
    return total


def _completed(model: Model, settings: Settings, draws: int, seed: int, share: Share) -> Share:
    """Draws each gap from its posterior given the row so far: the chain rule, and so exact."""
    dispatcher = _dispatcher(model, settings, share)

    def complete(stored: Any) -> Chunk:
        chunk = stored.load()
        generator = np.random.default_rng([seed, *chunk.key])
        codes = np.tile(chunk.codes, draws)
        for variable, cells in enumerate(codes):
            if len(gaps := np.flatnonzero(cells < 0)):
                beliefs, _ = dispatcher.batch(Batch(codes.take(gaps, 1), [variable]))
                ends = beliefs.marginals[variable].cumsum(0)
                cells[gaps] = (generator.random(len(gaps)) * ends[-1] >= ends[:-1]).sum(0)
        return Chunk(codes, np.tile(chunk.weights, draws), chunk.key, chunk.sizes)

    return Share(list(imap(complete, share.chunks)), share.rows * draws)


def _resampled(seed: int, share: Share) -> Share:
    sample = Share()
    for chunk in (stored.load() for stored in share.chunks):
        generator = np.random.default_rng([seed, *chunk.key])
        if len(chunk.weights):
            # A row of weight w is w cases, each drawn on its own. Huge counts hardly vary.
            counts = generator.poisson(np.minimum(chunk.weights, _HUGE_COUNT))
            drawn = replace(
                chunk, weights=np.where(chunk.weights < _HUGE_COUNT, counts, chunk.weights)
            )
        else:
            drawn = replace(
                chunk, codes=chunk.codes.repeat(generator.poisson(1, chunk.codes.shape[1]), 1)
            )
        if drawn.codes.size:
            sample.add(drawn, math.inf)
    return sample
