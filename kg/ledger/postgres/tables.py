"""The ledger's tables on PostgreSQL: finding, making, migrating and restoring them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from kg.errors import UnavailableError, UsageError
from kg.ledger import migrations
from kg.ledger.dump import Rows, insertions
from kg.ledger.migrations import FORMAT_VERSION
from kg.ledger.postgres import commits, write_lock
from kg.ledger.postgres.connection import COMMIT, CURES, Connection, DatabaseError, waiting_at_most
from kg.ledger.postgres.pool import LONGEST_SILENCE, ConnectionPool, attempts
from kg.ledger.postgres.sql import SqlStatement, migration, statement
from kg.model import identity

_OURS = """SELECT count(*) FROM information_schema.tables WHERE table_schema = current_schema()
    AND table_name IN ('facts', 'commits', 'turn')"""
_FACT = "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
_FORMAT = statement("SELECT CAST(value AS BIGINT) FROM facts WHERE name = 'format'")
LONGEST_LOCK = LONGEST_SILENCE + 2
"""Seconds for which a migration waits for a read. Other nodes' requests queue behind it."""
_MIGRATION_CURES = {
    "42501": "Start one node as the user who owns its tables.",
    "55P03": "A long read, such as a backup, is under way. Try again when it has ended.",
}


def prepare(pool: ConnectionPool) -> int:
    """Makes or migrates the tables. Returns their format: the current one, or a newer one."""
    if not exist(pool):
        try:
            create(pool, FORMAT_VERSION, [[statement(_FACT, "id", identity.new_id())]])
        except DatabaseError:
            if not exist(pool):
                raise
    for is_last in attempts():
        if (found := pool.execute(_FORMAT)[0][0]) >= FORMAT_VERSION:
            break
        try:
            _migrate(pool)
        except DatabaseError as error:
            if is_last or not error.is_conflict:
                raise UnavailableError(
                    f"Cannot migrate the ledger {pool.location} from format {found} to "
                    f"{FORMAT_VERSION}: {error}. {_MIGRATION_CURES.get(error.state, 'Try again.')}"
                ) from error
    return max(int(found), FORMAT_VERSION)


def exist(pool: ConnectionPool) -> bool:
    return bool(pool.execute(statement(_OURS)) == [(3,)])


def create(pool: ConnectionPool, rows_format: int, filling: Iterable[list[SqlStatement]]) -> None:
    """Makes and fills the tables in one transaction. The rows must include the ledger's id."""
    connection, [(encoding,)] = pool.begin(statement("SHOW server_encoding"))
    try:
        if encoding != "UTF8":
            raise DatabaseError(f"its encoding is {encoding}", "22021")
        connection.execute(commits.BEGIN, *_migration(connection, 0, rows_format))
        for batch in filling:
            connection.execute(*batch)
        rest = _migration(connection, rows_format, FORMAT_VERSION)
        connection.execute(*rest, _set_format(), *commits.first(), COMMIT)
    finally:
        pool.roll_back(connection)


def _migrate(pool: ConnectionPool) -> None:
    """Migrates under the write lock, so a node that comes second finds the work done."""
    connection, [(found,)] = pool.begin(write_lock.BEGIN, write_lock.LOCK, _FORMAT)
    try:
        if found < FORMAT_VERSION:
            changes = _migration(connection, found, FORMAT_VERSION)
            connection.execute(waiting_at_most(LONGEST_LOCK), *changes)
            connection.execute(_set_format(), commits.of_migration(), COMMIT)
    finally:
        pool.roll_back(connection)


def _set_format() -> SqlStatement:
    return statement(_FACT, "format", str(FORMAT_VERSION))


def _migration(connection: Connection, start: int, end: int) -> list[SqlStatement]:
    texts = migrations.between(start, end, on_postgres=True)
    return migration(texts, is_cockroach=connection.is_cockroach)


@contextmanager
def _connected(url: str) -> Iterator[ConnectionPool]:
    with closing(ConnectionPool(url)) as pool:
        try:
            yield pool
        except DatabaseError as error:
            raise UnavailableError(
                f"Cannot use the ledger {pool.location}: {error}. "
                "Check CATAGRAPH_LEDGER, and the database."
            ) from error


def find(url: str) -> tuple[str, str | None]:
    """The database's URL without the password, and the id of its ledger if it has one."""
    with _connected(url) as pool:
        if not exist(pool):
            return pool.location, None
        [(ledger_id,)] = pool.execute(statement("SELECT value FROM facts WHERE name = 'id'"))
        return pool.location, ledger_id


def has_ledger(url: str) -> bool:
    """libpq gives no code for a database that does not exist, only these words."""
    with _connected(url) as pool:
        try:
            return exist(pool)
        except DatabaseError as error:
            if re.search(r'database ".*" does not exist', str(error)):
                return False
            raise


_RESTORE_CURES = CURES | {
    "54000": "A name is too long for PostgreSQL. Erase its holder, and back up anew."
}


def fill(url: str, rows_format: int, rows: Rows) -> None:
    """Makes a ledger of rows in the format `rows_format`, and migrates it from there.

    It is one transaction, so a node that starts meanwhile waits, and then finds the tables full.
    """
    with _connected(url) as pool:
        if exist(pool):
            raise UsageError(
                f"{pool.location} holds a catalog, and a restore replaces nothing. "
                "Stop the nodes, and set CATAGRAPH_LEDGER to a new database."
            )
        try:
            batches = ([statement(sql, *row) for row in batch] for sql, batch in insertions(rows))
            create(pool, rows_format, batches)
        except DatabaseError as error:
            cure = _RESTORE_CURES.get(error.state, "Nothing was restored.")
            if error.is_loss:
                cure = "Run it again. If it then finds a catalog, that is this one, whole."
            message = f"Cannot restore into {pool.location}: {error}. {cure}"
            raise UnavailableError(message) from error
