"""One connection. It sends many statements at a time, since round trips are what a write costs.

It drives libpq's pipeline itself. psycopg's `pipeline()` sends each statement apart, and so takes
about 40% more CPU time for an edit. It also waits for a silent database for ever.
"""

import math
import select
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader, Transformer
from psycopg.pq import DiagnosticField, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

from kg.ledger.postgres.sql import SqlStatement, escaped, statement, unescaped

ANSWER_TIMEOUT = 5.0
"""Seconds of silence after which the database is asked whether it is still there."""
_MOST_PREPARED = 500
_LOST = ("08", "57P", "25P03", "25006", "40003")
"""The SQLSTATEs of a lost connection.

These are a broken connection, a shutdown, an idle timeout, a demoted primary, and CockroachDB's
unknown outcome.
"""
CURES = {
    "08P01": "A pooler needs transaction or session mode, and connections to spare.",
    "22021": "Create the database with the encoding UTF8.",
    "3F000": "Create the schema that the URL's search_path names.",
    "42501": "Give its user the right to create tables there, and to use them.",
    "42P07": "Give the ledger a database or a schema of its own.",
    "53100": "Free some space on its disk, and try again.",
    "55P03": "An earlier commit may be waiting for a standby. Try again.",
}


class DatabaseError(Exception):
    def __init__(self, message: str, state: str = "08006") -> None:
        super().__init__(" ".join(message.split()).rstrip("."))
        self.state = state

    @property
    def is_conflict(self) -> bool:
        """Whether the transaction was rolled back, and may succeed if it is run again."""
        return self.state in ("40001", "40P01")

    @property
    def is_blocked(self) -> bool:
        """Whether a wait for a lock timed out."""
        return self.state == "55P03"

    @property
    def is_loss(self) -> bool:
        """Whether the connection was lost, so the statements sent may or may not have run."""
        return self.state.startswith(_LOST)


class SilenceError(DatabaseError):
    def __init__(self) -> None:
        super().__init__("it does not answer")


_Answer = PGresult | DatabaseError | None
_T = TypeVar("_T")


def waiting_at_most(seconds: float) -> SqlStatement:
    """Limits waits for locks. A server that waits for one does not notice a lost client."""
    return statement(f"SET LOCAL lock_timeout = '{max(1, round(seconds * 1000))}ms'")


READ_COMMITTED = statement("BEGIN ISOLATION LEVEL READ COMMITTED")
COMMIT = statement("COMMIT")
_SESSION = statement("SELECT pg_backend_pid(), current_setting('synchronous_commit')")


class _TextLoader(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> str:
        return unescaped(str(data, "utf-8"))


class Connection:
    def __init__(self, opened: psycopg.Connection[Any], is_reachable: Callable[[], bool]) -> None:
        opened.adapters.register_loader("text", _TextLoader)
        self.is_cockroach = opened.info.parameter_status("crdb_version") is not None
        self.is_closed = False
        self._opened, self._pq, self._is_reachable = opened, opened.pgconn, is_reachable
        self._rows = Transformer(opened)
        self._prepared: dict[bytes, bytes] = {}
        self._local_settings: list[SqlStatement] = []
        """Behind a pooler, what each transaction sets for itself."""
        self._unread: list[list[bytes]] = []
        self._using = threading.RLock()
        self._last_use = time.monotonic()
        self._pq.enter_pipeline_mode()

    @property
    def socket(self) -> int:
        return self._pq.socket

    def close(self) -> None:
        """Closes the connection. The database rolls back what was not committed."""
        self.is_closed = True
        with self._using:
            self._opened.close()

    def configure(self, settings: list[str]) -> None:
        """A pooler such as PgBouncer may lend each transaction another session, which others use
        too. So behind one, settings last for a transaction, and nothing is prepared.

        A pooler gives itself away by announcing another process id than the session has.
        """
        [(process_id, synchronous_commit)] = self.execute(_SESSION, timeout=ANSWER_TIMEOUT)
        if synchronous_commit == "off":
            settings = [*settings, "synchronous_commit = on"]
        if process_id == self._pq.backend_pid:
            self.execute(*(statement(f"SET {each}") for each in settings), timeout=ANSWER_TIMEOUT)
        else:
            self._local_settings = [statement(f"SET LOCAL {each}") for each in settings]

    def execute(self, *statements: SqlStatement, timeout: float | None = None) -> list[Any]:
        """Returns the last result that has rows. The statements after a failure are not run."""
        return self._rows_of(self._exchange, statements, timeout)

    def receive(self, timeout: float) -> list[Any]:
        """The rows of the statement that `send` sent."""
        return self._rows_of(self._collect, self._unread.pop(), timeout)

    def _rows_of(
        self, get: Callable[[_T, float | None], _Answer], given: _T, timeout: float | None
    ) -> list[Any]:
        with self._using:
            try:
                results = get(given, timeout)
            except BaseException as error:  # Answers may still be on their way.
                self.close()
                if isinstance(error, psycopg.Error):
                    raise DatabaseError(str(error)) from error
                raise
            self._last_use = time.monotonic()
            if isinstance(results, DatabaseError):
                if results.is_loss:
                    self.close()
                raise results
            if results is None:
                return []
            self._rows.set_pgresult(results)
            return self._rows.load_rows(0, results.ntuples, tuple)

    def send(self, query: SqlStatement) -> None:
        """Sends without waiting for the answer. If it cannot at once, the connection closes."""
        with self._using:
            is_sent = False
            try:
                with suppress(psycopg.Error):
                    self._unread.append(self._enqueue([query]))
                    is_sent = not self._pq.flush()
            finally:
                if not is_sent:
                    self.close()

    def keep_alive(self, every: float) -> None:
        """Pings an idle connection, because the database ends a transaction that idles long."""
        if time.monotonic() - self._last_use > every and self._using.acquire(blocking=False):
            try:
                self.execute(statement("SELECT 1"), timeout=ANSWER_TIMEOUT)
            except DatabaseError:  # Its transaction is undone, and its user must be told so.
                self.close()
            finally:
                self._using.release()

    def _exchange(self, statements: Sequence[SqlStatement], timeout: float | None) -> _Answer:
        while self._unread:
            if isinstance(failure := self._collect(self._unread.pop(0), timeout), DatabaseError):
                self.close()  # It may still be inside a transaction.
                return DatabaseError(str(failure))
        sent = self._enqueue(self._with_local_settings(statements))
        while self._pq.flush():
            self._wait(select.POLLIN | select.POLLOUT, timeout)
        return self._collect(sent, timeout)

    def _with_local_settings(self, statements: Sequence[SqlStatement]) -> Sequence[SqlStatement]:
        if not self._local_settings or self._pq.transaction_status != TransactionStatus.IDLE:
            return statements
        if statements[0][0].text.startswith(b"BEGIN"):
            return [statements[0], *self._local_settings, *statements[1:]]
        return [READ_COMMITTED, *self._local_settings, *statements, COMMIT]

    def _collect(self, sent: list[bytes], timeout: float | None) -> _Answer:
        last: PGresult | None = None
        failure: DatabaseError | None = None
        for preparing in sent:
            result = self._result(timeout)
            if result.status == ExecStatus.TUPLES_OK:
                last = result
            elif result.status != ExecStatus.COMMAND_OK:
                if (failure := failure or _failure(result)).is_loss:
                    return failure
                self._prepared.pop(preparing, None)
        self._result(timeout)  # The end of the pipeline.
        return failure or last

    def _enqueue(self, statements: Sequence[SqlStatement]) -> list[bytes]:
        """Queues statements. Returns, for each answer to come, the text it prepares, if any."""
        pq, sent = self._pq, []
        for sql, parameters in statements:
            values = [*map(_value, parameters)]
            formats = [int(isinstance(each, bytes)) for each in parameters]
            name = self._prepared.get(sql.text)
            has_room = len(self._prepared) < _MOST_PREPARED and not self._local_settings
            if name is None and (parameters or sql.reads) and has_room:
                name = self._prepared[sql.text] = b"s%x" % hash(sql.text)
                pq.send_prepare(name, sql.text)
                sent.append(sql.text)
            if name is None:
                pq.send_query_params(sql.text, values, None, formats, Format.BINARY)
            else:
                pq.send_query_prepared(name, values, formats, Format.BINARY)
            sent.append(b"")
        pq.pipeline_sync()
        return sent

    def _result(self, timeout: float | None) -> PGresult:
        """The next result. libpq gives one `None` between the results of two statements."""
        for _ in range(2):
            while self._pq.is_busy():
                self._wait(select.POLLIN, timeout)
            if result := self._pq.get_result():
                return result
        raise DatabaseError("the connection was lost")

    def _wait(self, events: int, timeout: float | None) -> None:
        waiting = select.poll()
        waiting.register(self._pq.socket, events)
        deadline = time.monotonic() + (timeout or math.inf)
        while not waiting.poll(min(timeout or ANSWER_TIMEOUT, ANSWER_TIMEOUT) * 1000):
            if time.monotonic() >= deadline or self.is_closed or not self._is_reachable():
                raise SilenceError
        self._pq.consume_input()


def _value(value: object) -> bytes | None:
    """Encodes a parameter as text, which the database casts to the type that it needs."""
    if isinstance(value, str):
        return escaped(value).encode()
    if value is None or isinstance(value, bytes):
        return value
    return str(value).encode()


def _failure(result: PGresult) -> DatabaseError:
    """The error of a result, without its details, which quote rows."""
    message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    state = result.error_field(DiagnosticField.SQLSTATE) or b"08006"
    return DatabaseError(message.decode(errors="replace"), state.decode())
