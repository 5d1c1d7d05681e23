"""Where a map over parts of the data runs: in this process, or on Dask's workers."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from bnframe.core.errors import DeclinedError, OptionError, missing_extra
from bnframe.rows.threads import mark_as_worker

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 5
_POLL_SECONDS = 2
_NO_WORKER_SECONDS = 20  # how long to wait for a scheduler that has no workers


class LocalRunner:
    """Takes the parts one after another. The work on each is spread over threads."""

    def shares(self, parts: Sequence[T]) -> list[Sequence[T]]:
        """The parts in groups, each of which one process is to hold. Here there is one group."""
        return [parts]

    def map(self, function: Callable[[Any], R], items: Iterable[Any]) -> Iterator[R]:
        """The function's result for each item, in order. An item may be a handle from `hold`."""
        return map(function, items)

    def chain(self, function: Callable[[Any], Iterable[R]], items: Iterable[Any]) -> Iterator[R]:
        """All that the function yields for each item, in order."""
        for item in items:
            yield from function(item)

    def hold(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Call the function on each item, and keep each result in the process that made it.

        Returns a handle to each result, to pass to `map`. Here a handle is the result itself.
        """
        return [function(item) for item in items]


class Cluster(LocalRunner):
    """Makes each part a task for Dask's workers.

    Tasks are repeatable, so Dask remakes whatever a lost worker held.
    """

    def __init__(self, client: Any) -> None:
        self._client = client

    def shares(self, parts: Sequence[T]) -> list[Sequence[T]]:
        return [[part] for part in parts]

    def map(self, function: Callable[[Any], R], items: Iterable[Any]) -> Iterator[R]:
        return self._results(deque(self.hold(function, items)))

    def chain(self, function: Callable[[Any], Iterable[R]], items: Iterable[Any]) -> Iterator[R]:
        pending: deque[Any] = deque()
        # Only a few tasks are under way at a time, since each result is as large as its part.
        worker_threads = sum(self._client.nthreads().values())
        max_pending = 2 * max(worker_threads, 1)
        for item in items:
            pending += self.hold(_Task(function, as_list=True), [item])
            if len(pending) >= max_pending:
                yield from self._result(pending.popleft())
        for results in self._results(pending):
            yield from results

    def hold(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return list(self._client.map(_Task(function), list(items), pure=False, key="bnframe"))

    def _results(self, pending: deque[Any]) -> Iterator[Any]:
        """The result of each future in turn. If the caller stops early, the rest are cancelled."""
        try:
            while pending:
                yield self._result(pending.popleft())
        finally:
            if pending and self._client.status == "running":
                self._client.cancel(list(pending))

    def _result(self, future: Any) -> Any:
        """Wait for a future's result, for as long as the scheduler has workers."""
        import asyncio
        from concurrent.futures import CancelledError, wait

        from distributed import KilledWorker

        # Dask's own timeout abandons a transfer under way, so a slow one would never arrive.
        # Instead, the result is fetched in the background while this thread checks for workers.
        client = self._client
        workers_last_seen = time.monotonic()
        fetching = asyncio.run_coroutine_threadsafe(
            client.gather(future, asynchronous=True), client.loop.asyncio_loop
        )
        try:
            while not wait([fetching], _POLL_SECONDS).done and not fetching.cancelled():
                if client.nthreads():
                    workers_last_seen = time.monotonic()
                elif time.monotonic() - workers_last_seen > _NO_WORKER_SECONDS:
                    raise DeclinedError(
                        f"the Dask scheduler has had no workers for {_NO_WORKER_SECONDS} s; "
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
    """A function to run on a worker. `as_list` makes a list of what it yields, to send back."""

    function: Callable[[Any], Any]
    as_list: bool = False

    def __call__(self, item: Any) -> Any:
        mark_as_worker()  # Dask already runs as many threads as the worker was given.
        result = self.function(item)
        return list(result) if self.as_list else result


@contextmanager
def runner(client: Any) -> Iterator[LocalRunner]:
    """The runner for a `distributed.Client`, a scheduler's address, or None."""
    if client is None:
        yield LocalRunner()
    elif isinstance(client, str):
        with _connect(client) as connection:
            yield Cluster(connection)
    else:
        yield Cluster(client)


def _connect(address: str) -> Any:
    """A `distributed.Client` for the scheduler at an address."""
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("dask", "a scheduler") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise OptionError(f"cannot reach a Dask scheduler at {address}: {error}") from None
