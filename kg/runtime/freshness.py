"""Makes a request wait until this node has every write that was acknowledged before it came."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from kg.errors import UnavailableError
from kg.ledger.database import DivergedError, Probe
from kg.runtime.store import Store

_BRIEF_WAIT = 1.0
"""Seconds for which a route that can do without the ledger waits for it."""


class Freshness:
    """Asks the ledger for changes, one query at a time. Requests that come meanwhile share one."""

    def __init__(self, store: Store, probe: Probe) -> None:
        self._store, self._probe = store, probe
        self._thread = ThreadPoolExecutor(1, "freshness")
        self._next: list[asyncio.Future[None]] = []
        self._asking: asyncio.Task[None] | None = None

    @classmethod
    def of(cls, store: Store) -> Self | None:
        """Gives `None` unless the ledger is shared."""
        probe = store.ledger.database.probe()
        return cls(store, probe) if probe else None

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._probe.close()

    def reached(self) -> asyncio.Future[None]:
        self._next.append(answer := asyncio.get_running_loop().create_future())
        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(self._ask())
        return answer

    async def tried(self) -> bool:
        """Waits briefly. `False` in an outage: the request then uses what this node knew last."""
        outage: Exception | None = self._store.follower.outage
        try:
            if outage is None:
                async with asyncio.timeout(_BRIEF_WAIT):
                    await self.reached()
        except (UnavailableError, TimeoutError) as error:
            outage = error
        if isinstance(outage, DivergedError):
            raise DivergedError(str(outage))
        return outage is None

    async def _ask(self) -> None:
        while self._next:
            waiting, self._next, failure = self._next, [], None
            try:
                if not await self._is_nothing_new():
                    await asyncio.get_running_loop().run_in_executor(self._thread, self._catch_up)
            except Exception as error:
                failure = error
            for answer in (each for each in waiting if not each.done()):
                if failure:
                    answer.set_exception(failure)
                else:
                    answer.set_result(None)

    async def _is_nothing_new(self) -> bool:
        """Runs on the event loop, since waking a thread costs more than the query."""
        if (socket := self._probe.ask()) is None:
            return False
        loop, answered = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(socket, answered.set)
        timer = loop.call_later(_BRIEF_WAIT, answered.set)
        try:
            await answered.wait()
        finally:
            timer.cancel()
            loop.remove_reader(socket)
        return self._probe.finds_nothing_new() and not self._store.has_new_model

    def _catch_up(self) -> None:
        self._store.catch_up()
        self._probe.prepare()
