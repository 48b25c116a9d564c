"""The chain of commits. Each takes the next number, so it stands only if no other came between.

The last one tells a node in one query whether it has anything to learn.
"""

import secrets
import time
from dataclasses import dataclass
from typing import Any

import orjson

from kg.ledger.migrations import FORMAT_VERSION
from kg.ledger.postgres.connection import ANSWER_TIMEOUT, COMMIT, DatabaseError, waiting_at_most
from kg.ledger.postgres.pool import ConnectionPool
from kg.ledger.postgres.sql import SqlStatement, statement

BEGIN = statement("BEGIN ISOLATION LEVEL SERIALIZABLE")

KEPT = 10_000
OUTCOME_TIMEOUT = 15.0
"""Seconds for which a write whose connection was lost tries to learn whether it committed."""
_COLUMNS = "number, nonce, sequence, editions, format"
_NEXT = f"""INSERT INTO commits VALUES (
    (SELECT number + 1 FROM commits WHERE number = ? AND nonce = ?),
    ?, (SELECT coalesce(max(sequence), 0) FROM log), ?, {FORMAT_VERSION}
)"""


@dataclass(frozen=True, slots=True)
class Commit:
    number: int
    nonce: str
    sequence: int
    """The head of the log after this commit."""
    editions: bytes
    """For each topic, the number of the last commit that announced it."""
    format: int
    """The ledger's format after this commit."""

    def topics_since(self, earlier: "Commit") -> list[str]:
        if self.editions == earlier.editions:
            return []
        return [topic for topic, at in orjson.loads(self.editions).items() if at > earlier.number]


def new_nonce() -> str:
    return secrets.token_hex(12)


def first() -> list[SqlStatement]:
    sql = "INSERT INTO commits VALUES (0, ?, (SELECT coalesce(max(sequence), 0) FROM log), ?, ?)"
    return [
        statement(sql, new_nonce(), b"{}", FORMAT_VERSION),
        statement("INSERT INTO turn VALUES (1)"),
    ]


def of_migration() -> SqlStatement:
    """A commit that changes only the format. Running nodes learn of it as of any other."""
    sql = f"""INSERT INTO commits SELECT number + 1, ?, sequence, editions, {FORMAT_VERSION}
        FROM commits ORDER BY number DESC LIMIT 1"""
    return statement(sql, new_nonce())


def last(known: Commit | None = None) -> SqlStatement:
    """Selects the last commit, and then the nonce stored at `known`'s number, if it is kept."""
    sql = f"""SELECT {_COLUMNS}, (SELECT nonce FROM commits WHERE number = ?)
        FROM commits ORDER BY number DESC LIMIT 1"""
    return statement(sql, known.number if known else 0)


def descends(row: tuple[Any, ...], known: Commit, *, is_in_doubt: bool) -> bool:
    """Whether a row of `last` descends from `known`, or may do so if that has been pruned."""
    if row[-1] is None:
        return row[0] > known.number and not is_in_doubt
    return bool(row[-1] == known.nonce)


def after(base: Commit, nonce: str, topics: set[str]) -> list[SqlStatement]:
    """The statements that add a commit after `base`. They fail unless it is still the last."""
    editions = orjson.dumps(orjson.loads(base.editions) | dict.fromkeys(topics, base.number + 1))
    claim = statement(f"{_NEXT} RETURNING {_COLUMNS}", base.number, base.nonce, nonce, editions)
    if base.number % (KEPT // 10):
        return [claim]
    return [claim, statement("DELETE FROM commits WHERE number < ?", base.number - KEPT)]


def at_once(pool: ConnectionPool, write: SqlStatement) -> list[Any]:
    """Runs one write in a transaction of its own, with short timeouts."""
    return pool.execute(
        BEGIN, waiting_at_most(ANSWER_TIMEOUT / 2), write, COMMIT, timeout=ANSWER_TIMEOUT
    )


def settle(pool: ConnectionPool, base: Commit) -> Commit:
    """The commit after `base`. If there is none, writes an empty one, so a late commit fails.

    It writes either way, so its answer also means that the standby has all that came before.
    """
    sql = f"{_NEXT} ON CONFLICT (number) DO UPDATE SET nonce = commits.nonce RETURNING {_COLUMNS}"
    claim = statement(sql, base.number, base.nonce, new_nonce(), base.editions)
    deadline = time.monotonic() + OUTCOME_TIMEOUT
    while True:
        try:
            return Commit(*at_once(pool, claim)[0])
        except DatabaseError as error:
            is_transient = error.is_loss or error.is_conflict or error.is_blocked
            if time.monotonic() > deadline or not is_transient:
                raise
            time.sleep(0.1)
