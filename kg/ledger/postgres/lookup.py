"""Looks at a database without starting a ledger in it."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kg.errors import UnavailableError
from kg.ledger.postgres import tables
from kg.ledger.postgres.connection import DatabaseError, statement
from kg.ledger.postgres.pool import Pool


@contextmanager
def reaching(url: str) -> Iterator[Pool]:
    with closing(Pool(url)) as pool:
        try:
            yield pool
        except DatabaseError as error:
            raise UnavailableError(
                f"Cannot use the ledger {pool.location}: {error}. "
                "Check CATAGRAPH_LEDGER, and the database."
            ) from error


def find(url: str) -> tuple[str, str | None]:
    """Its location with no password, and the id of its ledger if it has one."""
    with reaching(url) as pool:
        if not tables.exist(pool):
            return pool.location, None
        return pool.location, pool.ask(statement("SELECT value FROM facts WHERE name = 'id'"))[0][0]


def has_ledger(url: str) -> bool:
    """libpq gives no code for a database that does not exist, only these words."""
    with reaching(url) as pool:
        try:
            return tables.exist(pool)
        except DatabaseError as error:
            if re.search(r'database ".*" does not exist', str(error)):
                return False
            raise
