"""The crawls that admins have added, each crawl's last poll, and the requests to run one now."""

from typing import NamedTuple

import msgspec

from kg.ledger.database import Database
from kg.model.crawls import CrawlSettings


class Poll(NamedTuple):
    time: int
    age: float
    """In seconds, by the database's clock."""
    failure: str | None
    held: str | None


class RunRequest(NamedTuple):
    time: int
    accepted: str | None


class Crawls:
    """Writes belong inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def added(self) -> list[tuple[CrawlSettings, str]]:
        """Each with its encrypted URL."""
        rows = self._db.rows("SELECT settings, url FROM crawls ORDER BY name")
        return [(msgspec.json.decode(each, type=CrawlSettings), url) for each, url in rows]

    def save(self, settings: CrawlSettings, encrypted_url: str) -> None:
        sql = """INSERT INTO crawls VALUES (?, ?, ?)
            ON CONFLICT (name) DO UPDATE SET url = excluded.url, settings = excluded.settings"""
        self._db.run(sql, settings.name, encrypted_url, msgspec.json.encode(settings))

    def remove(self, name: str) -> None:
        self._db.run("DELETE FROM crawls WHERE name = ?", name)
        self._db.run("DELETE FROM crawl_requests WHERE name = ?", name)
        self._db.run("DELETE FROM polls WHERE source = ?", name)

    def polls(self) -> dict[str, Poll]:
        sql = f"SELECT source, time, {self._db.dialect.clock} - time, failure, held FROM polls"
        rows = self._db.rows(sql)
        return {name: Poll(time, age / 1000, *outcome) for name, time, age, *outcome in rows}

    def note_poll(self, name: str, failure: str | None, held: str | None) -> None:
        sql = f"""INSERT INTO polls VALUES (?, {self._db.dialect.clock}, ?, ?) ON CONFLICT (source)
            DO UPDATE SET time = excluded.time, failure = excluded.failure, held = excluded.held"""
        self._db.run(sql, name, failure, held)

    def requests(self) -> dict[str, RunRequest]:
        rows = self._db.rows("SELECT name, time, accepted FROM crawl_requests")
        return {name: RunRequest(*request) for name, *request in rows}

    def request(self, name: str, accepted: str | None = None) -> None:
        """Each request gets a new time, so one that is made during a run outlasts that run."""
        sql = f"""INSERT INTO crawl_requests VALUES (?, {self._db.dialect.clock}, ?)
            ON CONFLICT (name) DO UPDATE SET time = crawl_requests.time + 1,
                accepted = coalesce(excluded.accepted, crawl_requests.accepted)"""
        self._db.run(sql, name, accepted)

    def end_request(self, name: str, request: RunRequest) -> None:
        self._db.run("DELETE FROM crawl_requests WHERE name = ? AND time = ?", name, request.time)
