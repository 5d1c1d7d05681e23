"""Inference on rows with blank cells: their expected counts, and completions drawn at random.

The functions that take a shard run in the process that holds it, which may be a worker of Dask's.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from bnframe.core.errors import DeclinedError
from bnframe.core.model import Model
from bnframe.core.queries import MISSING, Batch, ExpectedCounts
from bnframe.core.tables import Array
from bnframe.inference.backends import AUTO, capabilities_of, configure_backends
from bnframe.inference.dispatch import Dispatcher
from bnframe.learning.chunks import Chunk, Shard, SpilledChunk
from bnframe.learning.family_posteriors import expected_counts_from_joints
from bnframe.learning.job import BackendOptions
from bnframe.rows.threads import imap

_EXPECTED_PASSES = 100  # over the rows, from which a backend judges how much planning will pay


def shard_expected_counts(
    model: Model, backend: BackendOptions, shard: Shard
) -> ExpectedCounts | None:
    """Each family's posterior, summed over a shard's rows, or None if it has no rows."""
    if not shard.chunks:
        return None
    count = _prepare_counting(_dispatcher_for(model, backend, shard))

    def count_chunk(stored: Chunk | SpilledChunk) -> ExpectedCounts:
        return count(stored.load().as_batch())

    total: ExpectedCounts = reduce(operator.add, imap(count_chunk, shard.chunks))
    return total


def complete_shard(
    model: Model, backend: BackendOptions, draws: int, seed: int, shard: Shard
) -> Shard:
    """So many copies of each row, with the blank cells drawn from their posterior.

    Each blank is drawn given the row's cells and the blanks that were filled before it. By the
    chain rule, that is an exact draw from the joint posterior.
    """
    dispatcher = _dispatcher_for(model, backend, shard)
    _prepare_counting(dispatcher)  # so that `batch` finds the backend that EM has prepared

    def complete_chunk(stored: Chunk | SpilledChunk) -> Chunk:
        chunk = stored.load()
        generator = np.random.default_rng([seed, *chunk.key])
        codes = np.tile(chunk.codes, draws)
        for variable, cells in enumerate(codes):
            blanks = np.flatnonzero(cells < 0)
            if len(blanks):
                beliefs, _ = dispatcher.batch(Batch(codes.take(blanks, 1), [variable]))
                cumulative = beliefs.marginals[variable].cumsum(0)
                thresholds = generator.random(len(blanks)) * cumulative[-1]
                cells[blanks] = (thresholds >= cumulative[:-1]).sum(0)
        return Chunk(codes, np.tile(chunk.weights, draws), chunk.key, chunk.cardinalities)

    return Shard(list(imap(complete_chunk, shard.chunks)), shard.rows * draws)


def prior_counts(model: Model, rows: float, backend: BackendOptions) -> dict[int, Array]:
    """The counts that so many rows drawn from a model would be expected to give."""
    count = _prepare_counting(Dispatcher(model, backend.name, backend.settings))
    blank_row = np.full((len(model), 1), MISSING, np.int8)
    counts = count(Batch(blank_row, (), np.array([float(rows)]))).tables
    # A trace of each table keeps the rows that neither the network nor the data ever reach.
    return {
        variable: counts[variable] + 1e-300 * table for variable, table in enumerate(model.tables)
    }


def _dispatcher_for(model: Model, backend: BackendOptions, shard: Shard) -> Dispatcher:
    """A dispatcher for this model. The shard keeps it, so that its plan outlasts an iteration."""
    if shard.dispatcher is None:
        rows = max(_EXPECTED_PASSES * shard.rows, 2)
        shard.dispatcher = Dispatcher(model, backend.name, backend.settings, queries=0, rows=rows)
    else:
        shard.dispatcher = shard.dispatcher.with_model(model)
    return shard.dispatcher


def _prepare_counting(dispatcher: Dispatcher) -> Callable[[Batch], ExpectedCounts]:
    """Prepare the backend, and return the function that gives expected counts with it."""
    if dispatcher.backend != AUTO:
        [(entry, backend)] = configure_backends(dispatcher.backend, dispatcher.settings)
        capabilities = capabilities_of(entry, backend)
        if "expected_counts" not in capabilities:
            if "exact" not in capabilities:
                raise DeclinedError(
                    f"learning needs exact expected counts, and {entry.name} is not an exact "
                    f'backend; use `backend="{AUTO}"`'
                )
            return partial(expected_counts_from_joints, dispatcher)
    dispatcher.shared_for_counts()
    return dispatcher.expected_counts
