"""Has a request wait until this node knows of every write that was acknowledged before it came."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from kg import UnavailableError
from kg.ledger.database import DivergedError
from kg.store import Store

_BRIEFLY = 1.0
"""Seconds for which a route that can do without the ledger waits for it."""


class Freshness:
    """One question is put to the ledger at a time. Requests that come meanwhile share the next."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "freshness")
        self._next: list[asyncio.Future[None]] = []
        self._is_asking = False

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def reached(self) -> asyncio.Future[None]:
        self._next.append(answer := asyncio.get_running_loop().create_future())
        if not self._is_asking:
            self._ask()
        return answer

    async def tried(self) -> bool:
        """False while the ledger is away. The request then goes by what this node knew last."""
        trouble: Exception | None = self._store.trouble
        try:
            if trouble is None:
                async with asyncio.timeout(_BRIEFLY):
                    await self.reached()
        except (UnavailableError, TimeoutError) as error:
            trouble = error
        if isinstance(trouble, DivergedError):
            raise DivergedError(str(trouble))
        return trouble is None

    def _ask(self) -> None:
        loop, waiting, self._next = asyncio.get_running_loop(), self._next, []
        self._is_asking = True

        def ask() -> None:
            try:
                self._store.catch_up()
            except Exception as error:
                loop.call_soon_threadsafe(self._answer, waiting, error)
            else:
                loop.call_soon_threadsafe(self._answer, waiting, None)

        self._thread.submit(ask)

    def _answer(self, waiting: list[asyncio.Future[None]], error: Exception | None) -> None:
        for answer in (each for each in waiting if not each.done()):
            if error:
                answer.set_exception(error)
            else:
                answer.set_result(None)
        self._is_asking = False
        if self._next:
            self._ask()
