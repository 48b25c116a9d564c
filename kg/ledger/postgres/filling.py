"""A new ledger with rows in it, in the transaction that makes its tables.

So a node that starts meanwhile waits to make them, and then finds them full.
"""

from kg.errors import UnavailableError, UsageError
from kg.ledger.dump import Rows, insertions
from kg.ledger.postgres import tables
from kg.ledger.postgres.connection import DatabaseError, statement
from kg.ledger.postgres.database import CURES
from kg.ledger.postgres.lookup import reaching

_IF_LOST = "Run it again. If it then finds a catalog, that is this one, whole."
_CURES = CURES | {"54000": "A name is too long for PostgreSQL. Erase its holder, and back up anew."}


def fill(url: str, of_rows: int, rows: Rows) -> None:
    """The rows have the format `of_rows`, and are migrated from there."""
    with reaching(url) as pool:
        if tables.exist(pool):
            raise UsageError(
                f"{pool.location} holds a catalog, and a restore replaces nothing. "
                "Stop the nodes, and set CATAGRAPH_LEDGER to a new database."
            )
        try:
            batches = ([statement(sql, *row) for row in batch] for sql, batch in insertions(rows))
            tables.create(pool, of_rows, batches)
        except DatabaseError as error:
            cure = _IF_LOST if error.is_loss else _CURES.get(error.state, "Nothing was restored.")
            message = f"Cannot restore into {pool.location}: {error}. {cure}"
            raise UnavailableError(message) from error
