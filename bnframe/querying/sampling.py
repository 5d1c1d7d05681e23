"""Synthetic rows, drawn from a network or exactly from its posterior."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from bnframe.core.errors import OptionError
from bnframe.core.limits import DEFAULT_MEMORY, MAX_SAMPLES, check_memory
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.queries import code_type
from bnframe.core.tables import thresholds
from bnframe.files.streams import PathLike
from bnframe.hooks.options import Settings
from bnframe.inference.choice import AUTO
from bnframe.inference.findings import Findings
from bnframe.querying import forward
from bnframe.querying.engine import engine_for
from bnframe.rows.notes import Tally
from bnframe.rows.output import check_output, deliver
from bnframe.rows.parts import PART_ROWS
from bnframe.rows.runners import runner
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
    **findings: Unpack[Findings],
) -> Any:
    """Draw `n` independent rows, given any findings.

    Returns an Arrow table or, having streamed it to the file or folder `out`, None.
    """
    settings = Settings.of(None, seed, max_memory)
    if not (0 <= n <= MAX_SAMPLES and n == int(n)):
        raise OptionError(f"the number of rows must be a whole number from 0 to {MAX_SAMPLES:,}")
    check_output(out, [int(n)])
    situation = engine_for(network, AUTO, settings, 1)._situation(findings)
    if not network:
        raise OptionError("the network has no variables to sample")
    if out is None:
        check_memory(
            f"a table of {n:,} rows", int(n) * len(network), settings.max_memory, "write to a file"
        )
    model = situation.ask(partial(situation.reasoner.ask, "posterior"))[0]
    size = block_rows(len(network))
    step = PART_ROWS // size * size
    parts = [range(start, min(start + step, int(n))) for start in range(0, max(int(n), 1), step)]
    sampler = _Sampler(
        model, [variable.states for variable in network.values()], settings.seed, size
    )
    with runner(client) as where:
        return deliver(sampler, parts, out, where)[0]


class _Sampler:
    """Each block has a random stream of its own, so the rows are the same wherever it is drawn."""

    def __init__(self, model: Model, states: Sequence[Sequence[str]], seed: int, size: int) -> None:
        self._names = list(model.names)
        self._states = states
        self._seed = seed
        self._size = size
        self._sizes = np.array(model.cardinalities)
        self._steps = [
            (np.array(model.family(v)), thresholds(model.tables[v])) for v in model.order
        ]

    def __call__(self, rows: range) -> Iterator[tuple[Any, Tally]]:
        states = [pa.array(own, pa.string()) for own in self._states]
        blocks = [
            rows[start : start + self._size] for start in range(0, len(rows) or 1, self._size)
        ]
        return imap(partial(self._block, states), blocks)

    def _block(self, states: Sequence[Any], rows: range) -> tuple[Any, Tally]:
        generator = np.random.Generator(np.random.SFC64([self._seed, rows.start]))
        codes = np.empty((len(states), len(rows)), code_type(self._sizes.tolist()))
        chances = np.empty(len(rows))
        for family, ends in self._steps:
            forward.draw(codes, family, self._sizes, ends, generator.random(out=chances))
        columns = [pa.DictionaryArray.from_arrays(*pair, safe=False) for pair in zip(codes, states)]
        return pa.record_batch(columns, self._names), Tally()
