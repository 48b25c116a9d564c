"""Who is signed in to the pages. The ledger keeps a digest of each cookie, and never the cookie."""

import secrets
from dataclasses import dataclass

import orjson

from kg.ledger.audit import Audit
from kg.ledger.database import Database
from kg.ledger.tokens import Role, digest_of
from kg.model.actors import Actor
from kg.model.times import now


@dataclass(frozen=True, slots=True)
class Session:
    name: str
    role: Role
    bot: bool
    teams: tuple[str, ...]
    expires_at: int
    token_id: str | None = None
    """Of the token that it was started with."""
    terms: str | None = None
    """Or else, what stands for the settings under which a provider's word gave that role."""

    @property
    def subject(self) -> str:
        return f"{'token' if self.token_id else 'user'}:{self.name}"


class Sessions:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._db, self._audit = database, audit
        self._ending: set[bytes] = set()
        """An end holds from when it is asked for, and not only once it has its turn."""

    def start(self, actor: Actor, session: Session, detail: str) -> str:
        """Returns the secret that finds it."""
        secret, teams = secrets.token_urlsafe(32), orjson.dumps(session.teams).decode()
        who = (session.name, session.role, session.bot, teams)
        with self._db.transaction():
            self._db.run(
                "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                *(digest_of(secret), *who, session.expires_at, session.token_id, session.terms),
            )
            self._audit.note(actor, "session.started", session.subject, detail)
        return secret

    def find(self, secret: str) -> Session | None:
        """Unless it has expired or been ended. Its token may have been revoked."""
        sql = """SELECT name, role, bot, teams, expires_at, token_id, terms FROM sessions
            WHERE digest = ? AND expires_at > ?"""
        if (digest := digest_of(secret)) not in self._ending:
            for name, role, bot, teams, *rest in self._db.rows(sql, digest, now()):
                return Session(name, role, bool(bot), tuple(orjson.loads(teams)), *rest)
        return None

    def end(self, secret: str, protocol: str) -> None:
        if session := self.find(secret):
            self._ending.add(digest := digest_of(secret))
            with self._db.transaction():
                self._db.run("DELETE FROM sessions WHERE digest = ?", digest)
                self._audit.note(Actor(session.name, protocol), "session.ended", session.subject)
            self._ending.discard(digest)

    def expire(self) -> None:
        """It takes a turn to write only if there is something to remove."""
        if self._db.rows("SELECT 1 FROM sessions WHERE expires_at <= ? LIMIT 1", time := now()):
            with self._db.transaction():
                self._db.run("DELETE FROM sessions WHERE expires_at <= ?", time)
