"""The ledger's secrets: in connection settings, webhooks, channels, crawls and open proposals.

A write encrypts a record's secrets, so statements and versions only ever hold ciphertext. It is
decrypted just where an admin is shown it.
"""

import base64
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import orjson

from kg.errors import UsageError, Warn
from kg.ledger.database import Database
from kg.ledger.keys import HOW_TO_MAKE, LOST, VARIABLE, EncryptionKey, Keyring, key_id_of
from kg.model import connections
from kg.model.entities import Entity, encode
from kg.model.model import Model
from kg.model.names import first_few
from kg.model.statements import Statement
from kg.model.structure import Document

KEY_FACT = "key"
"""The id of the key that encrypts this ledger's secrets, once there are any."""
VACUUMED = "vacuumed"
"""A fact: the last erasure before the last vacuum, or -1 if secrets were encrypted since."""

_SIGNS_OF_SECRETS = re.compile(
    rb"connection|pass(word|wd|phrase)|pwd|secret|token|credential|(access|api|private).?key"
    rb"|://[^/\s:]*:[^/\s@]*@|\A\x1f\x8b",
    re.IGNORECASE,
)
"""Words that go with secrets, a URL with a login, or gzip's first bytes, which hide the words."""
_MOST_NAMED = 5


class LockedError(UsageError):
    """A secret cannot be stored or read without a key that this process lacks."""


@dataclass(frozen=True, slots=True)
class _Cell:
    """A stored value that holds secrets."""

    holder: str
    """What holds the value, in the words of a message."""
    update: str
    """SQL that takes the new value, and then `row`."""
    row: tuple[object, ...]
    converted: Callable[[Callable[[Any], Any]], object]
    """Gives the value with each of its secrets converted."""

    @property
    def key_ids(self) -> set[str | None]:
        """The ids of the keys in use. The set has `None` if a secret is in plain text."""
        found: set[str | None] = set()

        def noted(secret: Any) -> Any:
            found.add(key_id_of(secret))
            return secret

        self.converted(noted)
        return found


class Encryption:
    def __init__(self, database: Database, keyring: Keyring, model: Callable[[], Model]) -> None:
        self._db, self._keyring, self._model = database, keyring, model

    @property
    def _key_id(self) -> str | None:
        return f"{number:08x}" if (number := self._db.fact(KEY_FACT)) else None

    @property
    def lacks_key(self) -> bool:
        """Whether the ledger has a key that this process was not given."""
        return bool((key_id := self._key_id) and not self._keyring.find(key_id))

    def _key(self) -> EncryptionKey | None:
        """The key for new secrets. All nodes have to use the same one."""
        key_id = self._key_id
        return self._keyring.find(key_id) if key_id else self._keyring.first_or_new()

    def _note(self, key: EncryptionKey) -> None:
        if self._key_id != key.id:
            self._db.set_fact(KEY_FACT, int(key.id, 16))

    def _cure(self, key_id: str | None = None) -> str:
        keyring, wanted = self._keyring, key_id or self._key_id
        if wanted is None:
            return (
                f"On PostgreSQL that needs {VARIABLE}. Make a key with `{HOW_TO_MAKE}`, keep it "
                "safe, and set that variable to it on every node."
            )
        if keyring.find(wanted):
            return "What is stored has been altered. Send it again."
        if wanted != self._key_id:
            return (
                f"The key {wanted} is not this catalog's any more. Send its secrets again, or "
                f"add it to {VARIABLE}, after a comma."
            )
        have = keyring.first
        wrong = f"{keyring.origin} holds another, {have.id}" if have else "none is given"
        in_file = keyring.file and keyring.origin != VARIABLE
        return (
            f"This catalog's key has the id {wanted}, and {wrong}. Set {VARIABLE} to that key"
            + (f", or put it in {keyring.file}" if in_file else "")
            + f". If it is lost, set {VARIABLE}=NEW_KEY,{LOST} and send the secrets again."
        )

    def encrypted_settings(self, settings: Document, stored: Iterable[Statement]) -> Document:
        """Encrypts the secrets. Without a key, accepts only those `stored` as plain text."""

        def encrypted(secret: Any) -> Any:
            if key_id_of(secret):
                return secret
            if key := self._key():
                return key.encrypt(orjson.dumps(secret))
            if any(secret in connections.secrets_in(each.body) for each in stored):
                return secret
            raise LockedError(f"passwords and keys are stored only encrypted. {self._cure()}")

        return dict(connections.converted(settings, encrypted))

    def follow(self, statements: Iterable[Statement | None]) -> None:
        """Notes the key, in the transaction that first stores something encrypted with it."""
        for body in (each.body for each in statements if each and connections.FIELD in each.body):
            keys = map(self._keyring.find, map(key_id_of, connections.secrets_in(body)))
            if (key := next(filter(None, keys), None)) and not self._key_id:
                self._note(key)

    def encrypted(self, text: str) -> str:
        """Encrypts a secret. Call it inside the transaction that stores the result.

        If the catalog has never had a key and cannot make one, the text stays plain until
        `encrypt_stored` runs with a key.
        """
        if not (key := self._key()):
            if not self._key_id:
                return text
            raise LockedError(f"A secret is stored only encrypted. {self._cure()}")
        self._note(key)
        return key.encrypt(orjson.dumps(text))

    def encrypted_operation(self, operation: bytes) -> bytes:
        """Encrypts the write that a proposal keeps, if it may hold a secret.

        Without a key it stays as it is, since no write can then bring a new secret.
        """
        if _may_hold_secrets(operation) and self._key():
            return self.encrypted(operation.decode()).encode()
        return operation

    def decrypted(self, value: Any) -> Any:
        """Decrypts a value. One that is plain text, or whose key is missing, stays as it is."""
        key = self._keyring.find(key_id_of(value))
        plain = key and key.decrypt(value)
        return orjson.loads(plain) if plain else value

    def why_locked(self, subject: str, values: Iterable[object]) -> str | None:
        """An error message with advice, if one of these values is still encrypted."""
        key_id = next(filter(None, map(key_id_of, values)), None)
        return key_id and f"{subject} locked. {self._cure(key_id)}"

    def revealed(self, entity: Entity, warn: Warn, *, hides_locked: bool = False) -> Entity:
        """Decrypts an entity's secrets. A locked one stays ciphertext, which can be sent back."""
        if not (connections.has_settings(entity.type) and connections.FIELD in entity.document):
            return entity
        document = connections.in_document(entity.document, self.decrypted)
        subject = f"The passwords and keys of the {entity} are"
        if why := self.why_locked(subject, connections.secrets_in(document)):
            warn(why)
            if hides_locked:
                del document[connections.FIELD]
        return replace(entity, encoded=encode(document))

    def encrypt_stored(self) -> None:
        """Encrypts what is in plain text or under a former key.

        It makes no version and no event. Without a key it leaves that for a later opening.
        """
        if not self._due():
            return
        with self._db.transaction():
            if not (due := self._due()):  # Another node was quicker.
                return
            key, cells = due

            def encrypted(secret: Any) -> Any:
                plain = self.decrypted(secret)
                return plain if key_id_of(plain) else key.encrypt(orjson.dumps(plain))

            for cell in cells:
                self._db.run(cell.update, cell.converted(encrypted), *cell.row)
            self._note(key)
            self._db.set_fact(VACUUMED, -1)

    def _due(self) -> tuple[EncryptionKey, list[_Cell]] | None:
        """The key to change to, and the cells that it has not encrypted. `None` if all is done."""
        keyring, key_id = self._keyring, self._key_id
        may_change = keyring.find(key_id) or (keyring.gives_up_former and keyring.first)
        if not (may_change if key_id else keyring.first or keyring.may_make):
            return None
        first = keyring.first
        cells = [
            cell
            for cell in self._cells()
            if any(not each or keyring.find(each) not in (None, first) for each in cell.key_ids)
        ]
        is_changing = key_id and first and key_id != first.id
        key = keyring.first_or_new() if cells or is_changing else None
        return (key, cells) if key else None

    def problems(self) -> list[str]:
        """Says what is locked, and what is still in plain text."""
        holders: dict[str | None, dict[str, None]] = {}
        for cell in self._cells():
            for key_id in (each for each in cell.key_ids if not self._keyring.find(each)):
                # What a lost key has encrypted stays in old versions, which no one is shown.
                if not (key_id and cell.update.startswith("UPDATE versions")):
                    holders.setdefault(key_id, {})[cell.holder] = None
        return [
            f"The secrets of {first_few([*named], _MOST_NAMED)} are {self._state(key_id)}"
            for key_id, named in holders.items()
        ]

    def _state(self, key_id: str | None) -> str:
        if key_id:
            return f"locked. All else works. {self._cure(key_id)}"
        is_keyless = not (self._keyring.may_make or self._keyring.first)
        return f"not encrypted yet. {self._cure() if is_keyless else 'The next start tries again.'}"

    def _cells(self) -> Iterator[_Cell]:
        rows = self._db.rows
        types = [
            name for name, each in self._model().types.items() if connections.has_settings(each)
        ]
        services = f"entities.type IN ({', '.join('?' * len(types))})"
        for table, column, keys in (
            ("entities", "document", ["id"]),
            ("versions", "document", ["id", "sequence"]),
            ("statements", "body", ["id", "source", "part"]),
        ):
            update = f"UPDATE {table} SET {column} = ? WHERE {' = ? AND '.join(keys)} = ?"
            for kind, name, encoded, *row in rows(
                f"""SELECT entities.type, entities.full_name, held.{column},
                    held.{", held.".join(keys)}
                FROM entities {self._db.dialect.ordered_join} {table} AS held
                ON held.id = entities.id WHERE {services} AND entities.full_name IS NOT NULL""",
                *types,
            ):
                if connections.FIELD.encode() in encoded:
                    yield _Cell(f"the {kind} {name}", update, (*row,), _of_document(encoded))
        for name, subscription, secret in rows("SELECT name, subscription, secret FROM webhooks"):
            holder, update = f"the webhook {name}", "UPDATE webhooks SET {} = ? WHERE name = ?"
            yield _Cell(holder, update.format("subscription"), (name,), _of_url(subscription))
            yield _Cell(holder, update.format("secret"), (name,), _of_text(secret))
        for name, url in rows("SELECT name, url FROM channels"):
            update = "UPDATE channels SET url = ? WHERE name = ?"
            yield _Cell(f"the channel {name}", update, (name,), _of_text(url))
        for name, url in rows("SELECT name, url FROM crawls"):
            yield _Cell(name, "UPDATE crawls SET url = ? WHERE name = ?", (name,), _of_text(url))
        for number, operation in rows(
            "SELECT number, operation FROM proposals WHERE state = 'open'"
        ):
            if not operation.startswith(b"{") or _may_hold_secrets(operation):
                update = "UPDATE proposals SET operation = ? WHERE number = ?"
                yield _Cell(f"proposal {number}", update, (number,), _of_bytes(operation))


_Convert = Callable[[Any], Any]


def _of_document(encoded: bytes) -> Callable[[_Convert], bytes]:
    return lambda convert: encode(connections.in_document(orjson.loads(encoded), convert))


def _of_url(subscription: bytes) -> Callable[[_Convert], bytes]:
    url, *rest = orjson.loads(subscription)
    return lambda convert: orjson.dumps([convert(url), *rest])


def _of_text(text: str) -> Callable[[_Convert], str]:
    return lambda convert: convert(text)


def _of_bytes(encoded: bytes) -> Callable[[_Convert], bytes]:
    return lambda convert: convert(encoded.decode()).encode()


def texts_of(operation: bytes) -> list[bytes]:
    """The text of a proposal's write and of each of its files, without UTF-16's NULs."""
    kept = orjson.loads(operation)
    files = [*map(base64.b64decode, kept.pop("files", {}).values())]
    return [orjson.dumps(kept), *(each.replace(b"\0", b"") for each in files)]


def _may_hold_secrets(operation: bytes) -> bool:
    """Searches for telltale words, since an ingestion's files may be of any format."""
    return any(map(_SIGNS_OF_SECRETS.search, texts_of(operation)))
