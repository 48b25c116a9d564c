"""What people follow, their news and their channels. Writes belong inside a transaction."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from kg.ledger.database import Database, as_list
from kg.ledger.erasure import ERASED, ErasedNames
from kg.model import names
from kg.model.entities import Entity
from kg.model.news import PERSON, REQUEST, person_key
from kg.model.times import now
from kg.model.types import USER

KEPT_DAYS = 90
EXCEPT = "not "
"""Before a person's key, it excepts them from the news that an asset's owners are given."""


class Person(NamedTuple):
    """Whose news is read."""

    keys: frozenset[str]
    """The recipients that they are: their names, and the ids of their users and teams."""
    names: frozenset[str]
    """The names that they act under. They are not told of what they did themselves."""


class StoredFollow(NamedTuple):
    person: str
    entity_id: str
    upstream: bool
    topics: tuple[str, ...]


class StoredNews(NamedTuple):
    time: int
    topic: str
    text: str
    author: str = ""
    entity_id: str = ""
    proposal: int = 0


Recipients = Collection[tuple[str, str]]
"""Each recipient, with the id of what they follow or own."""


class Cursors(NamedTuple):
    """How far the log and the events of proposals have been turned into news."""

    log: int
    proposals: int


class StoredChannel(NamedTuple):
    name: str
    recipient: str
    service: str
    url: str
    """Encrypted."""
    allow: str
    """Networks, with spaces between them."""
    delivered: int
    """The number of the last news that was sent or passed over."""
    failures: int = 0
    last_error: str | None = None


class Span(NamedTuple):
    """The part of the log that an ingestion has written. Other writes may lie in it too."""

    after: int
    through: int
    time: int
    """When it last committed."""
    ended: bool


class Notifications:
    def __init__(self, database: Database) -> None:
        self._db = database

    def follows(self, person: str | None = None) -> list[StoredFollow]:
        sql = "SELECT person, entity_id, upstream, topics FROM follows"
        rows = self._db.rows(f"{sql} WHERE person = ?", person) if person else self._db.rows(sql)
        return [StoredFollow(who, at, bool(up), (*topics.split(),)) for who, at, up, topics in rows]

    def follow(self, follow: StoredFollow) -> None:
        self._db.run(
            """INSERT INTO follows VALUES (?, ?, ?, ?) ON CONFLICT (person, entity_id)
            DO UPDATE SET upstream = excluded.upstream, topics = excluded.topics""",
            *(*follow[:3], " ".join(follow.topics)),
        )

    def unfollow(self, person: str, entity_id: str) -> None:
        self._db.run("DELETE FROM follows WHERE person = ? AND entity_id = ?", person, entity_id)

    @property
    def last(self) -> int:
        """The number of the last news. No number is given twice."""
        return self._db.fact("last news")

    @property
    def cursors(self) -> Cursors:
        return Cursors(self._db.fact("news of log"), self._db.fact("news of proposals"))

    def edition(self, person: str) -> tuple[object, ...]:
        """Changes whenever a person's count may: each write and each decision is audited."""
        sql = """SELECT (SELECT max(number) FROM audit), (SELECT max(number) FROM news),
            (SELECT read_through FROM inboxes WHERE person = ?)"""
        return (*self._db.rows(sql, person)[0],)

    def add(self, found: Sequence[tuple[StoredNews, Recipients]], cursors: Cursors) -> None:
        """Stores news with the cursors that it was read up to, and drops what is old."""
        db, last = self._db, self.last
        numbered = [*enumerate(found, last + 1)]
        db.run_many(
            "INSERT INTO news VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((number, *news) for number, (news, _) in numbered),
        )
        db.run_many(
            "INSERT INTO news_recipients VALUES (?, ?, ?)",
            ((who, number, via) for number, (_, told) in numbered for who, via in told),
        )
        db.set_fact("last news", last + len(found))
        db.set_fact("news of log", cursors.log)
        db.set_fact("news of proposals", cursors.proposals)
        db.run("DELETE FROM ingestions WHERE through <= ?", cursors.log)
        oldest = now() - KEPT_DAYS * 86_400_000
        self._drop(db.column("SELECT number FROM news WHERE time < ?", oldest))

    def _drop(self, numbers: Collection[int]) -> None:
        for table in ("news", "news_recipients"):
            self._db.run_many(f"DELETE FROM {table} WHERE number = ?", zip(numbers))

    def numbers(
        self, person: Person, after: int, before: int, limit: int, *, with_requests: bool = False
    ) -> dict[int, str]:
        """A person's news between two numbers, newest first, each with what they follow or own.

        That is empty if they follow or own the subject itself.
        """
        wanted = f"(SELECT value FROM {self._db.dialect.wanted})"
        rows = self._db.rows(
            f"""SELECT told.number, min(CASE WHEN via_id = news.entity_id THEN '' ELSE via_id END)
            FROM news_recipients AS told JOIN news ON news.number = told.number
            WHERE recipient IN {wanted} AND told.number > ? AND told.number < ?
                AND topic <> ? AND author NOT IN {wanted}
                AND (substr(recipient, 1, {len(PERSON)}) = '{PERSON}' OR NOT EXISTS (
                    SELECT 1 FROM news_recipients AS excepted WHERE excepted.recipient IN {wanted}
                    AND excepted.number = told.number AND excepted.via_id = told.via_id))
            GROUP BY told.number ORDER BY told.number DESC LIMIT ?""",
            *(as_list(person.keys), after, before, "" if with_requests else REQUEST),
            *(as_list(person.names), as_list([EXCEPT + key for key in person.keys]), limit),
        )
        return dict(rows)

    def numbered(self, number: int) -> StoredNews:
        sql = f"SELECT {', '.join(StoredNews._fields)} FROM news WHERE number = ?"
        return StoredNews(*self._db.rows(sql, number)[0])

    def read_through(self, person: str) -> int:
        sql = "SELECT read_through FROM inboxes WHERE person = ?"
        return int(next(iter(self._db.column(sql, person)), 0))

    def mark_read(self, person: str, through: int) -> None:
        self._db.run(
            """INSERT INTO inboxes VALUES (?, ?)
            ON CONFLICT (person) DO UPDATE SET read_through = excluded.read_through""",
            *(person, max(self.read_through(person), min(through, self.last))),
        )

    def told_problems(self) -> set[tuple[str, str]]:
        """Each problem of health that has been told, as its asset's id and a digest."""
        return {(*row,) for row in self._db.rows("SELECT entity_id, problem FROM told_problems")}

    def note_problems(
        self, begun: Iterable[tuple[str, str]], ended: Iterable[tuple[str, str]]
    ) -> None:
        self._db.run_many("INSERT INTO told_problems VALUES (?, ?)", begun)
        self._db.run_many("DELETE FROM told_problems WHERE entity_id = ? AND problem = ?", ended)

    def channels(self) -> list[StoredChannel]:
        rows = self._db.rows("SELECT * FROM channels ORDER BY name")
        return [StoredChannel(*row) for row in rows]

    def add_channel(self, channel: StoredChannel) -> None:
        self._db.run("INSERT INTO channels VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *channel)

    def remove_channel(self, name: str) -> None:
        self._db.run("DELETE FROM channels WHERE name = ?", name)

    def note_delivery(self, channel: StoredChannel) -> None:
        """The URL distinguishes the channel from a later one of the same name."""
        self._db.run(
            """UPDATE channels SET delivered = ?, failures = ?, last_error = ?
            WHERE name = ? AND url = ? AND delivered <= ?""",
            *(channel.delivered, channel.failures, channel.last_error),
            *(channel.name, channel.url, channel.delivered),
        )

    def spans(self, after: int) -> list[Span]:
        """The ingestions that have written beyond a sequence, oldest first."""
        sql = "SELECT * FROM ingestions WHERE through > ? ORDER BY after"
        return [Span(*row) for row in self._db.rows(sql, after)]

    def note_span(self, span: Span) -> None:
        self._db.run(
            """INSERT INTO ingestions VALUES (?, ?, ?, ?)
            ON CONFLICT (after) DO UPDATE SET through = excluded.through, time = excluded.time""",
            *span,
        )

    def end_span(self, after: int) -> None:
        self._db.run("UPDATE ingestions SET ended = TRUE WHERE after = ?", after)

    def merge(self, survivors: Mapping[str, str]) -> None:
        """Gives each survivor the followers, news and channels of what was merged into it."""
        run, pairs = self._db.run_many, [(new, old) for old, new in survivors.items()]
        for table, column, copy in (
            ("follows", "entity_id", "person, ?, upstream, topics"),
            ("told_problems", "entity_id", "?, problem"),
            ("news_recipients", "recipient", "?, number, via_id"),
        ):
            selected = f"SELECT {copy.replace('?', 'CAST(? AS TEXT)')} FROM {table}"
            run(f"INSERT INTO {table} {selected} WHERE {column} = ? ON CONFLICT DO NOTHING", pairs)
            run(f"DELETE FROM {table} WHERE {column} = ?", zip(survivors))
        run("UPDATE channels SET recipient = ? WHERE recipient = ?", pairs)

    def erase(self, entities: Collection[Entity], erased: ErasedNames) -> None:
        """Removes the news of erased entities, their names in other news, and users' settings."""
        db, ids = self._db, {each.id for each in entities if not each.is_edge}
        if not ids:
            return
        people = {name for each in entities if each.type.name == USER for name in names_of(each)}
        keys = {*ids, *(start + person_key(name) for name in people for start in ("", EXCEPT))}
        gone, changed = [], []
        for number, *fields in db.rows("SELECT * FROM news"):
            news = StoredNews(*fields)
            if news.entity_id in ids:
                gone.append(number)
                continue
            author = ERASED if person_key(news.author) in keys else news.author
            text = _without(erased, news) if news.topic in ("health", "deprecation") else news.text
            if (author, text) != (news.author, news.text):
                changed.append((author, text, number))
        self._drop(gone)
        db.run_many("UPDATE news SET author = ?, text = ? WHERE number = ?", changed)
        for table, column in (
            ("follows", "entity_id"),
            ("follows", "person"),
            ("inboxes", "person"),
            ("told_problems", "entity_id"),
            ("news_recipients", "recipient"),
            ("channels", "recipient"),
        ):
            sql = f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM {db.dialect.wanted})"
            db.run(sql, as_list(keys))


def names_of(user: Entity) -> set[str]:
    """The names that a user may act under."""
    return {names.split(user.full_name)[0], *user.addresses}


def _without(erased: ErasedNames, news: StoredNews) -> str:
    """A note of deprecation may name any entity, and a problem names its test or its contract."""
    return ERASED if erased.are_in(news.text, news.time) else erased.blanked(news.text, news.time)
