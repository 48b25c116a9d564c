"""Bearer tokens. The ledger keeps a digest of each, and never the token."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Literal, get_args

from kg.errors import NotFoundError, UnavailableError, UsageError
from kg.ledger.audit import Audit
from kg.ledger.database import Database
from kg.model import names
from kg.model.actors import Actor
from kg.model.clock import now
from kg.model.statements import check_source

Role = Literal["reader", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""

PREFIX = "cg_"
_LONGEST_LIFE = 100 * 365 * 86_400
_SELECT = "SELECT id, name, role, bot, created_at, expires_at, revoked_at, digest FROM tokens"


@dataclass(frozen=True, slots=True)
class Token:
    """Times are milliseconds since 1970."""

    id: str
    name: str
    """The source of what is written with it. Tokens that replace each other share a name."""
    role: Role
    bot: bool
    created_at: int
    expires_at: int | None
    revoked_at: int | None = None
    token: str | None = None
    """What to send. It is known only when the token is made."""

    @property
    def state(self) -> Literal["valid", "expired", "revoked"]:
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= now() else "valid"

    def as_json(self) -> dict[str, Any]:
        return {
            **({"token": self.token} if self.token else {}),
            "id": self.id,
            "name": self.name,
            "role": self.role,
            "bot": self.bot,
            "state": self.state,
            "createdAt": self.created_at,
            "expiresAt": self.expires_at,
        }


def digest_of(token: str) -> bytes:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).digest()


class Tokens:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._db, self._audit = database, audit
        self._revoked: dict[str, int] = {}
        """A revocation holds from when it is asked for, and not only once it has its turn."""
        self._remembered: dict[bytes, Sequence[Any]] | None = None

    def create(
        self, actor: Actor, name: str, role: Role, *, bot: bool, expires_in: float | None
    ) -> Token:
        check_source(name)
        if role not in ROLES:
            raise UsageError(f"Unknown role {role!r}. Use one of: {', '.join(ROLES)}.")
        if expires_in is not None and not 0 < expires_in <= _LONGEST_LIFE:
            raise UsageError("A token has to expire in the future, and within 100 years.")
        expires_at = None if expires_in is None else now() + round(expires_in * 1000)
        made = Token(secrets.token_hex(6), name, role, bot, now(), expires_at)
        secret = f"{PREFIX}{secrets.token_urlsafe(32)}"
        with self._db.transaction():
            sql = "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            self._db.rows(sql, *(row := (*astuple(made)[:-1], digest_of(secret))))
            detail = f"id {made.id}, {role}{', bot' * bot}"
            self._audit.note(actor, "token.created", f"token:{name}", detail)
        if self._remembered is not None:
            self._remembered[digest_of(secret)] = row
        return replace(made, token=secret)

    def all(self) -> list[Token]:
        return self._tokens("ORDER BY name, created_at")

    def any(self) -> bool:
        try:
            return bool(self._db.rows("SELECT 1 FROM tokens LIMIT 1"))
        except UnavailableError:
            if self._remembered is None:
                raise
            return bool(self._remembered)

    def find(self, token: str) -> Token | None:
        digest = digest_of(token)
        try:
            return next(iter(self._tokens("WHERE digest = ?", digest)), None)
        except UnavailableError:
            if self._remembered is None or digest not in self._remembered:
                raise
            return self._token(self._remembered[digest])

    def is_valid(self, token_id: str) -> bool:
        return any(each.state == "valid" for each in self._tokens("WHERE id = ?", token_id))

    def is_in_use(self, name: str) -> bool:
        """Whether a valid token has that name."""
        try:
            known = self._tokens("WHERE name = ?", name)
        except UnavailableError:
            if self._remembered is None:
                raise
            known = [self._token(row) for row in list(self._remembered.values())]
        return any(each.name == name and each.state == "valid" for each in known)

    def revoke(self, actor: Actor, name_or_id: str) -> int:
        """Returns how many were revoked just now."""
        known = self.all()
        meant = [each for each in known if name_or_id in (each.id, each.name)]
        if not meant:
            cure = names.did_you_mean(name_or_id, (each.name for each in known))
            raise NotFoundError(f"No token has the name or id {name_or_id!r}.{cure}")
        times = {each.id: each.revoked_at or now() for each in meant}
        self._revoked |= times
        with self._db.transaction():
            self._db.run_many(
                "UPDATE tokens SET revoked_at = ? WHERE id = ?", [(t, i) for i, t in times.items()]
            )
            for each in (revoked := [each for each in meant if each.revoked_at is None]):
                self._audit.note(actor, "token.revoked", f"token:{each.name}", f"id {each.id}")
        return len(revoked)

    def _tokens(self, clause: str, *parameters: object) -> list[Token]:
        return [self._token(row) for row in self._db.rows(f"{_SELECT} {clause}", *parameters)]

    def _token(self, row: Sequence[Any]) -> Token:
        token_id, name, role, bot, created, expires, revoked, _ = row
        revoked = revoked or self._revoked.get(token_id)
        return Token(token_id, name, role, bool(bot), created, expires, revoked)

    def remember(self) -> None:
        """Has `any`, `find` and `is_in_use` answer from memory while the ledger cannot be read."""
        self._remembered = {row[-1]: row for row in self._db.rows(_SELECT)}
