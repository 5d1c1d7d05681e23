"""Synthetic rows, drawn from a network or from its posterior.

For tables, gates and Gaussians that is exact. `simulated_rows.py` has the methods for equations.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from bnframe.core.distributions import DISCRETE_KINDS, Distribution
from bnframe.core.errors import DeclinedError, OptionError
from bnframe.core.gates import NoisyMax, no_stronger_than
from bnframe.core.limits import DEFAULT_MEMORY, MAX_SAMPLES, check_memory
from bnframe.core.model import Model
from bnframe.core.network import Network, check_is_network
from bnframe.core.queries import Batch, Codes, code_type
from bnframe.core.slices import DYNAMIC
from bnframe.core.tables import thresholds
from bnframe.files.streams import PathLike
from bnframe.hooks.options import Settings
from bnframe.inference.backends import AUTO
from bnframe.inference.findings import FindingKeywords
from bnframe.inference.hybrid import HybridDispatcher
from bnframe.inference.posterior import Posterior
from bnframe.kinds.continuous import nonlinear_equations
from bnframe.querying import forward
from bnframe.querying.engine import Engine, engine_for
from bnframe.querying.simulated_rows import simulated_rows
from bnframe.rows.notes import Tally
from bnframe.rows.output import check_output, write_rows
from bnframe.rows.parts import PART_ROWS
from bnframe.rows.runners import LocalRunner, runner
from bnframe.rows.sources import block_rows
from bnframe.rows.threads import imap


def sample(
    network: Network,
    n: int,
    *,
    out: PathLike | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    client: Any = None,
    backend: str = AUTO,
    options: Mapping[str, object] | None = None,
    steps: int | None = None,
    **findings: Unpack[FindingKeywords],
) -> Any:
    """Draw independent rows from a network, or from its posterior given some findings.

    A continuous variable is a column of floats. In a network with nonlinear equations, an observed
    number or a rare finding may allow only approximate rows, and then there is a warning.

    Args:
        network: The network to draw from.
        n: The number of rows or, for a dynamic network, of sequences.
        out: A file or folder to stream the rows to.
        seed: The random seed. The same seed gives the same rows.
        max_memory: The memory budget, in bytes or as text such as "2GiB".
        client: A Dask client or its scheduler's address, to share the work among machines.
        backend: The backend that conditions the network on the findings.
        options: That backend's options.
        steps: For a dynamic network, the length of each sequence. The table has a row for each
            step, and begins with the columns `sequence` and `step`.
        findings: `evidence`, `likelihood`, `fixed` and `do`, as `Engine` describes.

    Returns:
        An Arrow table with a column for each variable or, if `out` is given, None.

    Raises:
        ImpossibleEvidenceError: The findings have probability 0.
        DeclinedError: The backend cannot sample from a posterior, or it is past the budget.
        QueryError: An equation is undefined in a row.

    Example:
        >>> rows = bf.sample(bf.load("examples/burglary.bif"), 3, evidence={"Alarm": "yes"})
        >>> rows["Alarm"].to_pylist()
        ['yes', 'yes', 'yes']
    """
    check_is_network(network)
    settings = Settings.of(options, seed, max_memory)
    if not (0 <= n <= MAX_SAMPLES and n == int(n)):
        raise OptionError(f"the number of rows must be a whole number from 0 to {MAX_SAMPLES:,}")
    n = int(n)
    if steps is not None or DYNAMIC in network.kinds:
        return _sample_sequences(
            engine_for(network, backend, settings, 1), n, steps, out, findings, client
        )
    check_output(out, [n])
    posterior = engine_for(network, backend, settings, 1)._posterior(findings)
    if not network:
        raise OptionError("the network has no variables to sample")
    if out is None:
        needed = n * sum(8 if variable.continuous else 1 for variable in network.values())
        check_memory(f"a table of {n:,} rows", needed, settings.max_memory, "write to a file")

    states = [variable.states for variable in network.values()]
    sampler = _exact_sampler(posterior, states, settings.seed) or simulated_rows(
        posterior.dispatcher.model, posterior.query(), states, n, settings.seed
    )
    # A part is a whole number of blocks. With no rows there is still one, which has the columns.
    part_size = PART_ROWS // sampler.block_size * sampler.block_size
    parts = [range(start, min(start + part_size, n)) for start in range(0, max(n, 1), part_size)]
    with runner(client) as where:
        table, _ = write_rows(sampler, parts, out, where)
    return table


def _sample_sequences(
    engine: Engine,
    count: int,
    steps: int | None,
    out: PathLike | None,
    findings: FindingKeywords,
    client: Any,
) -> Any:
    from bnframe.querying.temporal.questions import Question
    from bnframe.querying.temporal.sampling import sampled_sequences

    over_time = engine._over_time
    question = Question.of(over_time.names, (), findings, steps)
    if steps is None and not question.findings:
        raise OptionError("the network is dynamic, so give the length of a sequence with `steps`")
    if client is not None:
        raise OptionError("sequences are drawn on one machine, so leave out `client`")
    rows, (seed, budget) = count * question.steps, over_time.settings.core
    if rows > MAX_SAMPLES:
        raise OptionError(f"the sequences have {rows:,} rows, and the limit is {MAX_SAMPLES:,}")
    check_output(out, [rows])
    if out is None:
        needed = 8 * rows * (len(over_time.names.processes) + 2)
        check_memory(f"a table of {rows:,} rows", needed, budget, "write to a file")

    def sample_unrolled() -> Any:
        network, _ = over_time.unrolled(question.steps)
        keywords = question.keywords()
        return sample(
            network, count, seed=seed, max_memory=budget, backend=over_time.backend, **keywords
        )

    def produce(_: None) -> Iterator[tuple[Any, Tally]]:
        return sampled_sequences(over_time, question, count, sample_unrolled)

    return write_rows(produce, [None], out, LocalRunner())[0]


def _exact_sampler(
    posterior: Posterior, states: Sequence[Sequence[str]], seed: int
) -> _Sampler | None:
    """A sampler that a backend has conditioned, or None where simulation is to do the work."""
    dispatcher = posterior.dispatcher
    if posterior.network.kinds <= DISCRETE_KINDS:
        return _Sampler(posterior.as_model(), states, seed, block_rows(len(states)))
    has_evidence = posterior.likelihood or len(posterior.observed) > len(posterior.intervened)
    if not has_evidence:  # forward samples are exact too, and quicker
        return None
    if not isinstance(dispatcher, HybridDispatcher):
        dispatcher.shared()  # which declines if the backend that was named takes no numbers
        return None
    if nonlinear_equations(dispatcher.model):
        return None
    try:
        return _HybridSampler(posterior.as_model(), states, seed, dispatcher, posterior.numbers)
    except DeclinedError:
        if dispatcher.backend != AUTO:
            raise
        return None


class _Sampler:
    """Draws rows in blocks. Each has its own random stream, and so is the same on any machine.

    `states` are those of the network's variables, which are the first of the model's.
    """

    def __init__(
        self, model: Model, states: Sequence[Sequence[str]], seed: int, block_size: int
    ) -> None:
        self._names = list(model.names[: len(states)])
        self._states = states
        self._seed = seed
        self.block_size = block_size
        self._sizes = np.array(model.cardinalities)
        self._steps = []
        for variable in model.order:
            numbers = _numbers_for_kernel(model.distributions[variable])
            self._steps.append((np.array(model.family(variable)), numbers))

    def __call__(self, rows: range) -> Iterator[tuple[Any, Tally]]:
        states = [pa.array(names, pa.string()) for names in self._states]
        starts = range(0, max(len(rows), 1), self.block_size)
        blocks = [rows[start : start + self.block_size] for start in starts]
        return imap(partial(self._draw_block, states), blocks)

    def _draw_block(self, states: Sequence[Any], rows: range) -> tuple[Any, Tally]:
        source = np.random.SFC64([self._seed, rows.start])
        state = source.state
        codes = np.empty((len(self._sizes), len(rows)), code_type(self._sizes.tolist()))
        for family, numbers in self._steps:
            draw = forward.draw_from_gate if isinstance(numbers, tuple) else forward.draw_from_table
            draw(codes, family, self._sizes, numbers, state["state"]["state"])
        source.state = state
        columns = self._columns(codes, states, Generator(source))
        return pa.record_batch(columns, self._names), Tally()

    def _columns(self, codes: Codes, states: Sequence[Any], generator: Generator) -> list[Any]:
        return [pa.DictionaryArray.from_arrays(*pair, safe=False) for pair in zip(codes, states)]


class _HybridSampler(_Sampler):
    """Draws the states from their posterior `model`, and then the numbers given those states."""

    def __init__(
        self,
        model: Model,
        states: Sequence[Sequence[str]],
        seed: int,
        dispatcher: HybridDispatcher,
        observed: Mapping[int, float],
    ) -> None:
        super().__init__(model, states, seed, block_rows(4 * len(states)))
        self._dispatcher = dispatcher
        self._observed = observed

    def _columns(self, codes: Codes, states: Sequence[Any], generator: Generator) -> list[Any]:
        columns = super()._columns(codes, states, generator)
        observed = {v: np.full(codes.shape[1], number) for v, number in self._observed.items()}
        known = Batch(codes[: len(states)], numbers=observed)
        drawn = self._dispatcher.draw_numbers(known, generator)
        for variable, numbers in {**drawn.numbers, **observed}.items():
            columns[variable] = pa.array(numbers)
        return columns


def _numbers_for_kernel(distribution: Distribution) -> Any:
    """What `draw_from_table` takes for a table, or the pair that `draw_from_gate` takes."""
    if not isinstance(distribution, NoisyMax):
        ends = thresholds(np.asarray(distribution)).T.clip(0, 1)
        return np.ceil(ends * forward.CHANCES).astype(np.uint64, order="C")
    at_most = no_stronger_than(distribution.rows.take(distribution.order, axis=-1))
    weaker_than = (at_most[:, 1:] / at_most[:, :1]).T
    return np.array(distribution.order), np.ascontiguousarray(weaker_than)
