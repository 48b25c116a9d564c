"""Standards, and the sources and tokens that are held to them. Both are rows of `definitions`.

The column `mode` of a row names the standard, and is empty in the row of a removal.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec

from kg.errors import NotFoundError, UnavailableError
from kg.ledger.database import Database
from kg.model import contexts, names
from kg.model.actors import Actor
from kg.model.model import Model
from kg.model.times import now
from kg.results import JsonStruct

FileKind = Literal["shapes", "schema", "ontology", "context"]
Holder = Literal["source", "token"]

_NEWEST = """SELECT kind, name, version, mode FROM definitions WHERE (kind, name, version) IN (
    SELECT kind, name, max(version) FROM definitions WHERE kind IN ('standard', 'source', 'token')
    GROUP BY kind, name
) AND mode != '' ORDER BY time, name"""


class StandardFile(JsonStruct, frozen=True):
    name: str
    """Its path among the standard's files, or the URL that it came from."""
    kind: FileKind
    sha256: str


class Standard(JsonStruct, frozen=True):
    """The current version of a standard, without the text of its files."""

    name: str
    version: int
    time: int = msgspec.field(name="updatedAt")
    author: str = msgspec.field(name="updatedBy")
    files: list[StandardFile]
    contexts: dict[str, str]
    """The name of the file that stands for each context's URL."""
    sources: list[str]
    tokens: list[str]
    """The sources and the tokens that are held to it."""


class StandardBundle(msgspec.Struct, frozen=True, eq=False, weakref=True):
    """What one version of a standard holds."""

    files: list[StandardFile]
    texts: dict[str, str]
    contexts: dict[str, str]


class Standards:
    """Only names and versions are read at the start, since a standard's files may be large."""

    def __init__(self, database: Database, model: Callable[[], Model]) -> None:
        self._db, self._model = database, model
        self._bundles: dict[tuple[str, int], StandardBundle] = {}
        self.versions: dict[str, int] = {}
        """The version of each standard. The one that was added last comes last."""
        self.holds: dict[tuple[Holder, str], str] = {}
        """The standard that each source and token is held to."""
        database.watch("standards", self._load)
        self._load()

    def _load(self) -> None:
        rows = self._db.rows(_NEWEST)
        self._bundles = {}
        self.versions = {name: version for kind, name, version, _ in rows if kind == "standard"}
        self.holds = {(kind, name): mode for kind, name, _, mode in rows if kind != "standard"}

    def bundle(self, name: str) -> StandardBundle:
        key, bundles = (name, self._version(name)), self._bundles
        if key not in bundles:
            [content] = self._row("files", *key)
            bundles[key] = msgspec.json.decode(content, type=StandardBundle)
        return bundles[key]

    def holding(self, actor: Actor) -> str | None:
        """The standard that a caller's token, or the source of that name, is held to."""
        of_token = self.holds.get(("token", actor.signature or ""))
        return of_token or self.holds.get(("source", actor.name))

    def describe(self, name: str) -> Standard:
        bundle, version = self.bundle(name), self._version(name)
        time, author = self._row("time, author", name, version)
        held = sorted(key for key, standard in self.holds.items() if standard == name)
        sources, tokens = ([n for kind, n in held if kind == k] for k in ("source", "token"))
        return Standard(name, version, time, author, bundle.files, bundle.contexts, sources, tokens)

    def context(self, url: str) -> str | None:
        """The text of a stored context, or of one of the catalog's own."""
        for bundle in map(self.bundle, reversed(self.versions)):
            for stored, file in bundle.contexts.items():
                if contexts.key_of(stored) == contexts.key_of(url):
                    return bundle.texts[file]
        return contexts.own_context(url, self._model())

    def store(self, name: str, bundle: StandardBundle | None, author: str) -> int:
        """Adds a version, or with `None` a removal, and returns its number. Needs a transaction."""
        return self._append("standard", name, name if bundle else "", bundle or {}, author)

    def hold(self, kind: Holder, name: str, standard: str | None, author: str) -> None:
        """With `None`, it ends the hold. Needs a transaction."""
        self._append(kind, name, standard or "", {}, author)

    def _append(self, kind: str, name: str, mode: str, content: object, author: str) -> int:
        sql = "SELECT coalesce(max(version), 0) + 1 FROM definitions WHERE kind = ? AND name = ?"
        [(version,)] = self._db.rows(sql, kind, name)
        time, encoded = self._db.commit_time(now()), msgspec.json.encode(content)
        row = (kind, name, version, mode, time, author, encoded)
        self._db.run("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        self._db.announce("standards")
        return int(version)

    def _version(self, name: str) -> int:
        if (version := self.versions.get(name)) is None:
            hint = names.did_you_mean(name, self.versions)
            cure = hint or f" Add it with: catagraph standard add {names.printable(name)}"
            raise NotFoundError(f"No standard named {name!r}.{cure}")
        return version

    def _row(self, columns: str, name: str, version: int) -> Sequence[Any]:
        where = "kind = 'standard' AND name = ? AND version = ?"
        for row in self._db.rows(f"SELECT {columns} FROM definitions WHERE {where}", name, version):
            return tuple(row)
        raise UnavailableError("The standard changed during the call. Try again.")
