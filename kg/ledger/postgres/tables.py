"""Makes the ledger's tables, if no other node has."""

from collections.abc import Iterable

from kg.ledger.database import FORMAT_VERSION, SCHEMA
from kg.ledger.postgres import commits, dialect
from kg.ledger.postgres.connection import DatabaseError, Statement, statement
from kg.ledger.postgres.pool import Pool
from kg.model import identity

_OURS = """SELECT count(*) FROM information_schema.tables WHERE table_schema = current_schema()
    AND table_name IN ('facts', 'commits', 'turn')"""
_FACT = "INSERT INTO facts VALUES (?, ?)"


def prepare(pool: Pool) -> int:
    """Returns their format."""
    if not exist(pool):
        try:
            create(pool, [[statement(_FACT, "id", identity.new_id())]])
        except DatabaseError:
            if not exist(pool):
                raise
    return int(pool.ask(statement("SELECT value FROM facts WHERE name = 'format'"))[0][0])


def exist(pool: Pool) -> bool:
    return bool(pool.ask(statement(_OURS)) == [(3,)])


def create(pool: Pool, filling: Iterable[list[Statement]]) -> None:
    """In one transaction with its first rows, which have to give the ledger an id."""
    connection, [(encoding,)] = pool.begin(statement("SHOW server_encoding"))
    try:
        if encoding != "UTF8":
            raise DatabaseError(f"its encoding is {encoding}", "22021")
        schema = SCHEMA.read_text("utf-8") + commits.SCHEMA
        connection.ask(
            commits.BEGIN,
            *map(statement, dialect.definitions(schema, is_cockroach=connection.is_cockroach)),
            statement(_FACT, "format", str(FORMAT_VERSION)),
        )
        for batch in filling:
            connection.ask(*batch)
        connection.ask(*commits.first(), commits.COMMIT)
    finally:
        pool.undo(connection)
