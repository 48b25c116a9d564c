"""When each scheduled source was last polled, by whichever node, on the database's clock."""

from kg.ledger.database import Database


class Polls:
    def __init__(self, database: Database) -> None:
        self._db = database

    def ages(self) -> dict[str, float]:
        """In seconds, by source."""
        rows = self._db.rows(f"SELECT source, {self._db.clock} - time FROM polls")
        return {source: age / 1000 for source, age in rows}

    def note(self, source: str) -> None:
        """Call it inside a transaction."""
        sql = f"""INSERT INTO polls VALUES (?, {self._db.clock})
            ON CONFLICT (source) DO UPDATE SET time = excluded.time"""
        self._db.run(sql, source)
