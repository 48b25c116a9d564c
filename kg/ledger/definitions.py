"""Users' models and policies, with every version that each has had."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any, Literal, get_args

import orjson

from kg.errors import NotFoundError, UnavailableError
from kg.ledger.database import Database
from kg.ledger.rows import to_entity
from kg.model import names
from kg.model.entities import Entity
from kg.model.files import Files
from kg.model.model import BUILT_IN, Model
from kg.model.times import now

Mode = Literal["enforce", "warn", "audit"]
MODES: tuple[Mode, ...] = get_args(Mode)
Kind = Literal["model", "policy"]


@dataclass(frozen=True, slots=True)
class Definition:
    """One version of a model or a policy. A removal is a version with no files."""

    kind: Kind
    name: str
    version: int
    mode: Mode
    """A model's shapes are always enforced."""
    time: int
    author: str
    files: dict[str, str]

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.version,
            **({"mode": self.mode} if self.kind == "policy" else {}),
            "removed": not self.files,
            "updatedAt": self.time,
            "updatedBy": self.author,
            "files": self.files,
        }


class _Trial(threading.local):
    model: Model | None = None


class Definitions:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._trial = _Trial()
        self._model = BUILT_IN
        self._former: list[Model] = []
        self.current: tuple[Definition, ...] = ()
        database.watch("definitions", self._load)
        self._load()

    @property
    def model(self) -> Model:
        return self._trial.model or self._model

    def model_at(self, time: int) -> Model:
        last = {each.name: each.files for each in self.history("model") if each.time <= time}
        added = {name: files for name, files in last.items() if files}
        for model in (self._model, BUILT_IN, *self._former):
            if model.added == added:
                return model
        self._former.append(model := Model(added))
        return model

    def entity(self, row: tuple[Any, ...]) -> Entity:
        try:
            return to_entity(self._trial.model or self._model, row)
        except KeyError:  # Another node may have added its type since this read began.
            self._db.catch_up()
            if row[1] not in self.model.types:
                raise UnavailableError("The model changed during the call. Try again.") from None
            return to_entity(self.model, row)

    def history(self, kind: Kind) -> list[Definition]:
        """By name, and then oldest first."""
        return self._read("kind = ? ORDER BY name, version", kind)

    def find(self, kind: Kind, name: str) -> Definition:
        known = {each.name: each for each in self.current if each.kind == kind}
        if name not in known:
            cure = names.did_you_mean(name, known) or f" List them with: catagraph {kind} list"
            raise NotFoundError(f"No {kind} named {name!r}.{cure}")
        return known[name]

    @contextmanager
    def changing(self, model: Model) -> Iterator[None]:
        """A transaction in which this thread alone reads by the model that is to be."""
        with self._db.write_lock:
            self._trial.model = model
            try:
                with self._db.transaction():
                    self._db.announce("definitions")
                    yield
            finally:
                self._trial.model = None

    def add(self, kind: Kind, name: str, mode: Mode, files: Files, author: str) -> Definition:
        """Call it while `changing`. What says the same as its last version makes no new one."""
        last = self._read("kind = ? AND name = ? ORDER BY version DESC LIMIT 1", kind, name)
        if last and (last[0].mode, last[0].files) == (mode, files):
            return last[0]
        version = last[0].version + 1 if last else 1
        time = self._db.commit_time(now())
        made = Definition(kind, name, version, mode, time, author, dict(files))
        row = (*astuple(made)[:-1], orjson.dumps(made.files))
        self._db.run("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        return made

    def _load(self) -> None:
        newest = "SELECT kind, name, max(version) FROM definitions GROUP BY kind, name"
        found = self._read(f"(kind, name, version) IN ({newest}) ORDER BY kind, name")
        current = tuple(each for each in found if each.files)
        added = {each.name: each.files for each in current if each.kind == "model"}
        if added != self._model.added:
            tried = self._trial.model
            self._model = tried if tried and tried.added == added else Model(added)
        self.current = current

    def _read(self, clause: str, *parameters: object) -> list[Definition]:
        rows = self._db.rows(f"SELECT * FROM definitions WHERE {clause}", *parameters)
        return [
            Definition(kind, name, version, mode, time, author, orjson.loads(files))
            for kind, name, version, mode, time, author, files in rows
        ]
