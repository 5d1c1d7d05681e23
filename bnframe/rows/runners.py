"""Where a map over parts of the data runs: in this process, or on Dask's workers."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from bnframe.core.errors import DeclinedError, OptionError, missing_extra
from bnframe.rows.threads import work_alone

T = TypeVar("T")
R = TypeVar("R")

_CONNECTING = 5  # seconds
_POLLING = 2
_WITHOUT_WORKERS = 20


class Local:
    """Takes the parts one after another. The work on each is spread over threads."""

    def shares(self, parts: Sequence[T]) -> list[Sequence[T]]:
        """The parts in groups, each to be held in one place."""
        return [parts]

    def map(self, function: Callable[[Any], R], items: Iterable[Any]) -> Iterator[R]:
        """The function of each item, or of what each handle stands for, in order."""
        return map(function, items)

    def chain(self, function: Callable[[Any], Iterable[R]], items: Iterable[Any]) -> Iterator[R]:
        """All that the function yields for each item, in order."""
        return (result for item in items for result in function(item))

    def hold(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Handles to the results, which stay where they are made."""
        return [function(item) for item in items]


class Cluster(Local):
    """Each part is a task. Tasks are repeatable, so Dask remakes whatever a lost worker held."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def shares(self, parts: Sequence[T]) -> list[Sequence[T]]:
        return [[part] for part in parts]

    def map(self, function: Callable[[Any], R], items: Iterable[Any]) -> Iterator[R]:
        return self._results(deque(self.hold(function, items)))

    def chain(self, function: Callable[[Any], Iterable[R]], items: Iterable[Any]) -> Iterator[R]:
        pending: deque[Any] = deque()
        window = 2 * max(sum(self._client.nthreads().values()), 1)
        for item in items:  # a few at a time, since each result is as large as its part
            pending += self.hold(_Task(function, listed=True), [item])
            if len(pending) >= window:
                yield from self._result(pending.popleft())
        for results in self._results(pending):
            yield from results

    def hold(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return list(self._client.map(_Task(function), list(items), pure=False, key="bnframe"))

    def _results(self, pending: deque[Any]) -> Iterator[Any]:
        try:
            while pending:
                yield self._result(pending.popleft())
        finally:
            if pending and self._client.status == "running":
                self._client.cancel(list(pending))

    def _result(self, future: Any) -> Any:
        import asyncio
        from concurrent.futures import CancelledError, wait

        from distributed import KilledWorker

        # Dask's own timeout abandons a transfer under way, so a slow one would never arrive.
        client, last_seen = self._client, time.monotonic()
        fetching = asyncio.run_coroutine_threadsafe(
            client.gather(future, asynchronous=True), client.loop.asyncio_loop
        )
        try:
            while not wait([fetching], _POLLING).done and not fetching.cancelled():
                if client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > _WITHOUT_WORKERS:
                    raise DeclinedError(
                        f"the Dask scheduler has had no workers for {_WITHOUT_WORKERS} s; "
                        f"start one with dask worker {client.scheduler.address}"
                    )
            return fetching.result()
        except KilledWorker:
            raise DeclinedError(
                "Dask's workers keep dying on one part; give them more memory"
            ) from None
        except (CancelledError, OSError) as error:
            raise DeclinedError(f"the Dask scheduler was lost: {error}") from None
        finally:
            fetching.cancel()


@dataclass(frozen=True)
class _Task:
    function: Callable[[Any], Any]
    listed: bool = False

    def __call__(self, item: Any) -> Any:
        work_alone()  # a worker has as many threads as its owner gave it
        result = self.function(item)
        return list(result) if self.listed else result


@contextmanager
def runner(client: Any) -> Iterator[Local]:
    """The runner for a `distributed.Client`, a scheduler's address, or None."""
    if not isinstance(client, str):
        yield Local() if client is None else Cluster(client)
        return
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("dask", "a scheduler") from None
    try:
        own = Client(client, timeout=_CONNECTING, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise OptionError(f"cannot reach a Dask scheduler at {client}: {error}") from None
    with own:
        yield Cluster(own)
