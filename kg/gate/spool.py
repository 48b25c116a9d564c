"""An ingestion's records, sorted on disk, so that the order of a file does not matter."""

import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from kg.gate.submissions import Submission
from kg.ledger.database import unavailable
from kg.model.types import LINEAGE, EntityType, entity_types


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise unavailable("a temporary file (set SQLITE_TMPDIR to move it)", error) from error


class Spool:
    def __init__(self) -> None:
        # SQLite keeps a nameless database in memory until it grows, and then in a private file.
        self._db = sqlite3.connect("")
        self._db.executescript(
            """CREATE TABLE records (rank INTEGER, name TEXT, id TEXT, record BLOB);
            CREATE INDEX in_order ON records (rank, name);"""
        )
        self.entities = 0
        self.edges = 0

    def close(self) -> None:
        self._db.close()

    def add(self, submission: Submission) -> None:
        record = submission.record
        pickled = pickle.dumps((record, submission.unknown_fields))
        row = (submission.type.rank, submission.name, record.body.get("id"), pickled)
        with _reporting():
            self._db.execute("INSERT INTO records VALUES (?, ?, ?, ?)", row)
        self.edges += submission.is_edge
        self.entities += not submission.is_edge

    def add_refused(self, entity_type: EntityType, full_name: str) -> None:
        """A record that fails its schema is never written, but it still lists its entity."""
        with _reporting():
            sql = "INSERT INTO records VALUES (?, ?, NULL, NULL)"
            self._db.execute(sql, (entity_type.rank, full_name))

    def lists(self, entity_type: EntityType, full_name: str) -> bool:
        return bool(self._ids(entity_type, full_name))

    def id_for(self, entity_type: EntityType, full_name: str) -> str | None:
        """The id that the entity's own record brings."""
        return next(filter(None, self._ids(entity_type, full_name)), None)

    def _ids(self, entity_type: EntityType, full_name: str) -> list[str | None]:
        sql = "SELECT id FROM records WHERE rank = ? AND name = ?"
        with _reporting():
            return [row[0] for row in self._db.execute(sql, (entity_type.rank, full_name))]

    def batches(self, *, edges: bool, size: int, weight: int) -> Iterator[list[Submission]]:
        """By type, then by name. A batch ends at `size` records or `weight` bytes.

        Records of one name stay in one batch.
        """
        types = list(entity_types().values())
        sql = f"SELECT rank, name, record FROM records WHERE rank {'=' if edges else '!='} ?"
        batch: list[Submission] = []
        held = 0
        with _reporting():
            rows = self._db.execute(
                f"{sql} AND record IS NOT NULL ORDER BY rank, name, rowid",
                (entity_types()[LINEAGE].rank,),
            )
            for rank, name, pickled in rows:
                if (len(batch) >= size or held >= weight) and name != batch[-1].name:
                    yield batch
                    batch, held = [], 0
                record, unknown_fields = pickle.loads(pickled)
                batch.append(Submission(record, types[rank], name, unknown_fields))
                held += len(pickled)
        if batch:
            yield batch
