"""Leases choose the one node that does each kind of background work."""

import logging
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass

from kg.errors import UnavailableError
from kg.ledger.database import Database
from kg.runtime.worker import Worker

TERM = 10.0
"""Seconds, by the database's clock, after which a lease that is not renewed is free."""
_TRUSTED = 0.8
"""The fraction of the term that a holder relies on, timed from before its request."""
_RENEWED = 0.25
"""The fraction of the term after which a holder renews."""
_INTERVAL = 0.5
"""Seconds between checks for a free lease."""
_SHUTDOWN_TIMEOUT = 2
"""Seconds that a shutdown waits for the database."""

_log = logging.getLogger("catagraph.leases")


class LeaseLostError(UnavailableError):
    """The lease has run out, so another node may be doing the work."""


@dataclass(frozen=True, slots=True)
class Lease:
    name: str
    _leases: "Leases"

    def is_held(self) -> bool:
        """Ask before each step. A step may outlast the lease, so it has to be safe to do twice."""
        return self._leases.is_held(self.name)

    def fence(self) -> AbstractContextManager[None]:
        """What the block commits comes before all that a later holder of the lease commits."""
        return self._leases.fence(self.name)


class Leases:
    """One thread takes and renews a node's leases. If the ledger is not shared, all are held."""

    def __init__(self, database: Database, term: float = TERM) -> None:
        self._db, self._term = database, term
        self._holder = f"{socket.gethostname()} {os.getpid()} {secrets.token_hex(8)}"
        self._wanted: frozenset[str] = frozenset()
        self._asked: dict[str, float] = {}
        """For each lease that was granted, when it was last requested."""
        self._reported: set[str] = set()
        """The leases that were last logged as held."""
        pause = min(_INTERVAL, _RENEWED * term)
        self._worker = Worker("leases", self._step, pause=pause, finish=self._release)

    def request(self, name: str) -> Lease:
        """From now on this node takes the lease whenever it is free."""
        self._wanted |= {name}
        if self._db.is_shared:
            self._worker.start()
        return Lease(name, self)

    def abandon(self, name: str) -> None:
        """This node lets the lease run out, and takes it no more."""
        self._wanted -= {name}

    def is_held(self, name: str) -> bool:
        if not self._db.is_shared:
            return True
        return not self._worker.is_stopping and self._is_younger(name, _TRUSTED)

    @contextmanager
    def fence(self, name: str) -> Iterator[None]:
        """Takes the write lock, and then checks the lease by the database's clock."""
        clock = self._db.dialect.clock
        sql = f"SELECT 1 FROM leases WHERE name = ? AND holder = ? AND expires > {clock}"
        with self._db.write_lock:
            if self._db.is_shared and not self._db.rows(sql, name, self._holder):
                self._asked = {key: at for key, at in self._asked.items() if key != name}
                raise LeaseLostError(f"This node has lost the lease {name}.")
            yield

    def close(self) -> None:
        """Releases the leases, once the work has stopped. In an outage they expire instead."""
        self._worker.close(_SHUTDOWN_TIMEOUT)

    def _is_younger(self, name: str, part: float) -> bool:
        asked = self._asked.get(name)
        return asked is not None and time.monotonic() - asked < part * self._term

    def _step(self) -> None:
        with suppress(UnavailableError):  # If the outage lasts, the lease is logged as lost.
            self._claim()
        held = {name for name in self._asked if self._is_younger(name, _TRUSTED)}
        for name in sorted(held - self._reported):
            _log.info("lease taken", extra={"lease": name})
        for name in sorted(self._reported - held):
            _log.warning("lease lost", extra={"lease": name})
        self._reported = held

    def _release(self) -> None:
        self._db.rows_autocommitted(
            "DELETE FROM leases WHERE holder = ? RETURNING name", self._holder
        )

    def _claim(self) -> None:
        """Takes or renews leases. It reads first, so that a waiting node writes nothing."""
        clock = self._db.dialect.clock
        if not (due := {name for name in self._wanted if not self._is_younger(name, _RENEWED)}):
            return
        sql = f"SELECT name FROM leases WHERE holder <> ? AND expires > {clock}"
        names = sorted(due.difference(self._db.column(sql, self._holder)))
        if names:
            self._db.catch_up()  # It fails on a node that can no longer follow the ledger.
        row, asked = f"(?, ?, {clock} + {round(self._term * 1000)})", time.monotonic()
        granted = names and self._db.rows_autocommitted(
            f"""INSERT INTO leases VALUES {", ".join([row] * len(names))}
            ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
            WHERE leases.holder = excluded.holder OR leases.expires <= {clock} RETURNING name""",
            *(value for name in names for value in (name, self._holder)),
        )
        kept = {name: at for name, at in self._asked.items() if name not in due}
        self._asked = kept | {row[0]: asked for row in granted}
