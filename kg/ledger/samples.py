"""When each sample of an entity was first stored, and which of its versions may hold it."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

import orjson

from kg.ledger.database import Database
from kg.model.entities import Change, encode
from kg.model.samples import FIELD
from kg.model.statements import Statement
from kg.model.structure import Document
from kg.model.times import now

_KEY = f'"{FIELD}"'.encode()


class Sample(NamedTuple):
    id: str
    """Of its entity."""
    digest: bytes

    def is_in(self, body: Document) -> bool:
        return _digest(body) == self.digest


def without_sample(body: Document) -> Document:
    return {key: held for key, held in body.items() if key != FIELD}


def _digest(body: Document) -> bytes | None:
    return sha256(encode(body[FIELD])).digest() if body.get(FIELD) else None


class Samples:
    """Change them inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def follow(
        self,
        changes: Iterable[Change],
        statements: Mapping[tuple[str, str, str], Statement | None],
        sequences: range,
    ) -> None:
        """`sequences` are those of the changes."""
        bodies = [(key[0], s.body) for key, s in statements.items() if s and FIELD in s.body]
        bodies += [(c.after.id, c.after.document) for c in changes if _KEY in c.after.encoded]
        self._db.run_many(
            """INSERT INTO samples VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (id, digest) DO UPDATE SET through = excluded.through""",
            (
                (entity_id, digest, now(), sequences.start, sequences.stop - 1)
                for entity_id, body in bodies
                if (digest := _digest(body))
            ),
        )

    def older_than(self, time: int, limit: int) -> list[Sample]:
        sql = "SELECT id, digest FROM samples WHERE time < ? ORDER BY time LIMIT ?"
        return [Sample(*row) for row in self._db.rows(sql, time, limit)]

    def put_off(self, sample: Sample, as_if_from: int) -> None:
        sql = "UPDATE samples SET time = ? WHERE id = ? AND digest = ?"
        self._db.run(sql, as_if_from, *sample)

    def forget(self, sample: Sample) -> None:
        """Takes it out of the old versions, once no statement has it."""
        sql = """SELECT sequence, document FROM samples JOIN versions USING (id)
            WHERE id = ? AND digest = ? AND sequence BETWEEN since AND through"""
        for sequence, encoded in self._db.rows(sql, *sample):
            if sample.is_in(document := orjson.loads(encoded)):
                self._db.run(
                    "UPDATE versions SET document = ? WHERE id = ? AND sequence = ?",
                    *(encode(without_sample(document)), sample.id, sequence),
                )
        self._db.run("DELETE FROM samples WHERE id = ? AND digest = ?", *sample)
