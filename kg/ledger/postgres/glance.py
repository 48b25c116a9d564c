"""Asks whether there is news without waiting for the answer, so that an event loop can."""

from collections.abc import Callable
from contextlib import suppress

from kg.ledger.postgres.connection import Connection, DatabaseError, statement
from kg.ledger.postgres.pool import Pool

_LAST = statement("SELECT nonce FROM commits ORDER BY number DESC LIMIT 1")
_REST_OF_AN_ANSWER = 0.005


class PostgresGlance:
    """It reports no failure. Its user then asks the usual way, and meets that there."""

    def __init__(self, pool: Pool, known_nonce: Callable[[], str]) -> None:
        self._pool, self._known_nonce = pool, known_nonce
        self._connection: Connection | None = None

    def prepare(self) -> None:
        if self._connection is None or self._connection.is_closed:
            with suppress(DatabaseError):
                self._connection = self._pool.open()

    def ask(self) -> int | None:
        if self._connection is None or self._connection.is_closed:
            return None
        self._connection.tell(_LAST)
        return None if self._connection.is_closed else self._connection.socket

    def finds_nothing_new(self) -> bool:
        assert self._connection
        with suppress(DatabaseError):
            return self._connection.hear(_REST_OF_AN_ANSWER) == [(self._known_nonce(),)]
        self.close()
        return False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
