"""Users' models and policies, with every version that each has had."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, get_args

import orjson
from msgspec import field

from kg.errors import NotFoundError, UnavailableError
from kg.ledger.database import Database
from kg.ledger.rows import to_entity
from kg.model import names
from kg.model.entities import Entity
from kg.model.model import BUILT_IN, Files, Model
from kg.model.times import now
from kg.results import JsonStruct, always

Mode = Literal["enforce", "warn", "audit"]
MODES: tuple[Mode, ...] = get_args(Mode)
Kind = Literal["model", "policy"]


class Definition(JsonStruct, frozen=True, omit_defaults=True):
    """One version of a model or a policy. A removal is a version with no files."""

    name: str
    version: int
    time: int = field(name="updatedAt")
    author: str = field(name="updatedBy")
    files: dict[str, str]
    policy_mode: Mode | None = field(default=None, name="mode")
    """`None` for a model."""
    removed: bool = always(False)

    def __post_init__(self) -> None:
        self._derive("removed", not self.files)

    @property
    def kind(self) -> Kind:
        return "policy" if self.policy_mode else "model"

    @property
    def mode(self) -> Mode:
        """A model's shapes are always enforced."""
        return self.policy_mode or "enforce"


class _PendingModel(threading.local):
    model: Model | None = None


class Definitions:
    def __init__(self, database: Database, known: Model | None = None) -> None:
        """`known` spares compiling the stored model, if it is that one."""
        self._db = database
        self._pending = _PendingModel()
        self._model = known or BUILT_IN
        self._former: list[Model] = []
        self.current: tuple[Definition, ...] = ()
        database.watch("definitions", self._load)
        self._load()

    @property
    def model(self) -> Model:
        return self._pending.model or self._model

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
            return to_entity(self._pending.model or self._model, row)
        except KeyError:  # Another node may have added its type since this read began.
            self._db.catch_up()
            if row[1] not in self.model.types:
                raise UnavailableError("The model changed during the call. Try again.") from None
            return to_entity(self.model, row)

    def history(self, kind: Kind) -> list[Definition]:
        """Every version of every model or policy, by name and then oldest first."""
        return self._read("kind = ? ORDER BY name, version", kind)

    def find(self, kind: Kind, name: str) -> Definition:
        known = {each.name: each for each in self.current if each.kind == kind}
        if name not in known:
            cure = names.did_you_mean(name, known) or f" List them with: catagraph {kind} list"
            raise NotFoundError(f"No {kind} named {name!r}.{cure}")
        return known[name]

    @contextmanager
    def changing(self, model: Model) -> Iterator[None]:
        """A transaction in which this thread, and no other, already reads by the new model."""
        with self._db.write_lock:
            self._pending.model = model
            try:
                with self._db.transaction():
                    self._db.announce("definitions")
                    yield
            finally:
                self._pending.model = None

    def add(self, kind: Kind, name: str, mode: Mode, files: Files, author: str) -> Definition:
        """Stores a new version, unless it equals the last. Call it inside `changing`."""
        last = self._read("kind = ? AND name = ? ORDER BY version DESC LIMIT 1", kind, name)
        if last and (last[0].mode, last[0].files) == (mode, files):
            return last[0]
        version = last[0].version + 1 if last else 1
        time = self._db.commit_time(now())
        row = (kind, name, version, mode, time, author, orjson.dumps(dict(files)))
        self._db.run("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        return self._from_row(row)

    def _load(self) -> None:
        newest = """SELECT kind, name, max(version) FROM definitions
            WHERE kind IN ('model', 'policy') GROUP BY kind, name"""
        found = self._read(f"(kind, name, version) IN ({newest}) ORDER BY kind, name")
        current = tuple(each for each in found if each.files)
        added = {each.name: each.files for each in current if each.kind == "model"}
        if added != self._model.added:
            pending = self._pending.model
            self._model = pending if pending and pending.added == added else Model(added)
        self.current = current

    def _read(self, clause: str, *parameters: object) -> list[Definition]:
        rows = self._db.rows(f"SELECT * FROM definitions WHERE {clause}", *parameters)
        return [*map(self._from_row, rows)]

    @staticmethod
    def _from_row(row: tuple[Any, ...]) -> Definition:
        kind, name, version, mode, time, author, files = row
        policy_mode = mode if kind == "policy" else None
        return Definition(name, version, time, author, orjson.loads(files), policy_mode)
