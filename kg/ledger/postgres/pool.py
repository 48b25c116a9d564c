"""A pool of connections to one database, which also detects an outage."""

import random
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from kg.errors import UsageError
from kg.ledger.postgres.connection import ANSWER_TIMEOUT, Connection, DatabaseError, SilenceError
from kg.ledger.postgres.sql import SqlStatement, statement
from kg.runtime.worker import Worker

LONGEST_SILENCE = 10
"""Seconds after which the database ends a transaction, so that a frozen node holds up no other."""
_HEARTBEAT = 1.0
_MOST_IDLE = 8
_ATTEMPTS = 8
_DEFAULTS = {
    "application_name": "catagraph",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}
_ALWAYS = {"client_encoding": "UTF8", "target_session_attrs": "read-write"}
"""A standby would give stale reads."""
_SETTINGS = [
    f"idle_in_transaction_session_timeout = '{LONGEST_SILENCE}s'",
    "default_transaction_isolation = 'read committed'",
]
_SETTINGS_OF_POSTGRES = [
    # A first load fills tables that have no statistics yet, and would go on scanning them.
    "enable_seqscan = off",
    "jit = off",
    "plan_cache_mode = force_generic_plan",
]
_URL = re.compile(r"postgres(ql)?://([^@/]*@)?[^@?]*(\?.*)?")
"""A later @ would leave a part of the password in the host or the database's name."""
ROLLBACK = statement("ROLLBACK")


def attempts() -> Iterator[bool]:
    """Yields whether each attempt is the last. Random pauses keep retries from colliding."""
    for number in range(1, _ATTEMPTS + 1):
        yield number == _ATTEMPTS
        time.sleep(random.uniform(0, 0.002 * 2**number))


class ConnectionPool:
    """Opens as many connections as threads need at once, each on the thread that needs it.

    So a caller learns at once that the database is away, and why. psycopg_pool connects in the
    background, and a caller only gets a timeout.
    """

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = _DEFAULTS | _parsed(url) | _ALWAYS
        host, port, name = (self._parameters.get(key) for key in ("host", "port", "dbname"))
        self.location = f"postgresql://{host or ''}{f':{port}' if port else ''}/{name or ''}"
        """The database's URL, without the password."""
        self._lock = threading.Lock()
        self._idle: list[Connection] = []
        self._lent: set[Connection] = set()
        self._heartbeat = Worker("heartbeat", self._beat, pause=_HEARTBEAT).start()

    def close(self) -> None:
        self._heartbeat.stop()
        self._drop_idle()
        for connection in list(self._lent):
            connection.close()

    def take(self) -> Connection:
        if self._heartbeat.is_stopping:
            raise DatabaseError("it has been closed", "55000")
        with self._lock:
            kept = self._idle.pop() if self._idle else None
        self._lent.add(connection := kept or self.open())
        return connection

    def give_back(self, connection: Connection) -> None:
        """Call it outside any transaction. If this one was lost, the idle ones likely are too."""
        self._lent.discard(connection)
        if connection.is_closed:
            return self._drop_idle()
        with self._lock:
            if len(self._idle) < _MOST_IDLE and not self._heartbeat.is_stopping:
                return self._idle.append(connection)
        return connection.close()

    def roll_back(self, connection: Connection) -> None:
        """Gives back a connection that may be inside a transaction."""
        try:
            with suppress(DatabaseError):
                connection.execute(ROLLBACK, timeout=ANSWER_TIMEOUT)
        finally:
            self.give_back(connection)

    def roll_back_unawaited(self, connection: Connection) -> None:
        """As `roll_back`, but without waiting for the answer, which saves a write a round trip."""
        try:
            connection.send(ROLLBACK)
        finally:
            self.give_back(connection)

    def begin(
        self, *statements: SqlStatement, timeout: float | None = None
    ) -> tuple[Connection, list[Any]]:
        """Runs statements that are safe to repeat, and lends out the connection that ran them."""
        has_lost_one = False
        for is_last in attempts():
            connection = self.take()
            try:
                return connection, connection.execute(*statements, timeout=timeout)
            except DatabaseError as error:
                self.roll_back(connection)
                is_stale = error.is_loss and not (has_lost_one or isinstance(error, SilenceError))
                if is_last or not (is_stale or error.is_conflict):
                    raise
                has_lost_one |= is_stale
            except BaseException:
                self.roll_back(connection)
                raise
        raise AssertionError

    def execute(self, *statements: SqlStatement, timeout: float | None = None) -> list[Any]:
        connection, rows = self.begin(*statements, timeout=timeout)
        self.give_back(connection)
        return rows

    def open(self) -> Connection:
        """A connection that the pool does not keep track of."""
        try:
            opened = psycopg.connect(autocommit=True, **self._parameters)
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0].rpartition("failed: ")[2]
            raise DatabaseError(cause.removeprefix("FATAL:")) from None
        connection = Connection(opened, self._is_reachable)
        settings = _SETTINGS + ([] if connection.is_cockroach else _SETTINGS_OF_POSTGRES)
        try:
            connection.configure(settings)
        except DatabaseError:
            connection.close()
            raise
        return connection

    def _is_reachable(self) -> bool:
        try:
            return bool(self.execute(statement("SELECT 1"), timeout=ANSWER_TIMEOUT))
        except DatabaseError:
            return False

    def _drop_idle(self) -> None:
        with self._lock:
            dropped, self._idle = self._idle, []
        for connection in dropped:
            connection.close()

    def _beat(self) -> None:
        for connection in list(self._lent):
            connection.keep_alive(_HEARTBEAT)


def _parsed(url: str) -> dict[str, Any]:
    """Parses the URL. It hides the driver's error, which would quote the password."""
    with suppress(psycopg.Error, ValueError):
        if _URL.fullmatch(url):
            return conninfo_to_dict(url)
    raise UsageError(
        "The ledger's URL cannot be read. Write it as postgresql://user:password@host:5432/database"
        ", with any of @ : / ? % in the password percent-encoded."
    )
