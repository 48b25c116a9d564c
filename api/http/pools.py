"""Threads for blocking work, of which no one caller can take all."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Literal, TypeVar
from weakref import WeakValueDictionary

from kg.cancellation import checkpoint

PoolName = Literal[
    "loop",  # No pool: on the event loop.
    "quick",  # A few reads of the ledger: on the loop if that is a file, and otherwise `read`.
    "read",
    "projected",  # A read of the graph or the search index, which waits while that is rebuilt.
    "past",  # A read as of a time, which may have to make that time's graph first.
    "write",
    "bulk",
    "export",
    "query",
    "sign_in",  # Anyone can call it, and it may wait for the provider.
]

_SIZES = {"read": 10, "projected": 10, "past": 4, "write": 5, "bulk": 3, "export": 4, "sign_in": 8}
_DOWNLOADS = 16
"""How many exports, and how many query results, one caller may have on disk at once."""

_T = TypeVar("_T")


class Quota:
    """How many of something each caller may have at once. Their further requests wait."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._in_use = WeakValueDictionary[Hashable, asyncio.Semaphore]()

    def of(self, caller: Hashable) -> asyncio.Semaphore:
        return self._in_use.setdefault(caller, asyncio.Semaphore(self._most))


class Pool:
    """A quarter of its threads, and at least one of two, is left for the other callers."""

    def __init__(self, name: str, size: int) -> None:
        self._threads = ThreadPoolExecutor(size, name)
        self._quota = Quota(max(size - max(size // 4, 1), 1))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def run(self, caller: Hashable, work: Callable[[], _T]) -> _T:
        """Work that is cancelled while it waits does not start."""

        def start() -> _T:
            checkpoint()
            return work()

        async with self._quota.of(caller):
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._threads, copy_context().run, start)


class Pools:
    """A pool for each kind of work, so that none holds another up."""

    def __init__(self, query_workers: int) -> None:
        sizes = _SIZES | {"query": query_workers}
        self._pools = {name: Pool(name, size) for name, size in sizes.items()}
        self.streams, self.results = Quota(_DOWNLOADS), Quota(_DOWNLOADS)

    def __getitem__(self, name: PoolName) -> Pool:
        return self._pools[name]

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
