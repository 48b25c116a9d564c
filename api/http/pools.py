"""Threads for blocking work, of which no one caller can take all."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar
from weakref import WeakValueDictionary

from kg.cancellation import checkpoint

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
