"""Keeps the search index equal to the ledger's live entities, from the first search on."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from kg.cancellation import shielded
from kg.errors import UnavailableError
from kg.ledger import model_changes
from kg.ledger.ledger import Ledger
from kg.model.entities import Entity
from kg.model.model import Model
from kg.model.types import LINEAGE
from kg.progress import Progress, tracked

if TYPE_CHECKING:
    from kg.search.index import Index


class SearchProjection:
    def __init__(self, path: Path | None, ledger: Ledger, progress: Progress) -> None:
        self._path = path
        self._ledger = ledger
        self._progress = progress
        self._index: Index | None = None
        self._sequence = 0
        self._model = ledger.model
        self._updating = threading.RLock()

    @property
    def sequence(self) -> int:
        """The last change that the index has, or 0 if it was built for another model."""
        return self._sequence if self._model.fingerprint == self._ledger.model.fingerprint else 0

    def close(self) -> None:
        with self._updating, suppress(ValueError):  # A failed merge loses nothing.
            if self._index:
                self._index.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise UnavailableError(
                f"Cannot use the search index {self._path}: {error}. The ledger is unharmed. If "
                "the disk is full, free some space and try again; otherwise run: catagraph rebuild"
            ) from error

    @contextmanager
    def reading(self) -> Iterator["Index"]:
        """The index, with every acknowledged write."""
        self.follow(self._ledger.high_water_mark.sequence)
        assert self._index is not None
        with self._reporting():
            yield self._index

    def follow(self, wanted: int) -> None:
        if self.sequence >= wanted:
            return
        with self._updating, self._reporting(), self._ledger.snapshot(), shielded():
            head = self._ledger.head
            if self._index is None:
                self._open()
            model = self._ledger.model
            if self._index is None or (changed := self._outdated(model, head)) is None:
                self.rebuild()
            elif self.sequence < wanted:
                ids = tracked(changed, self._progress, "Indexing", len(changed))
                entities = filter(None, map(self._ledger.entity, ids))
                lookup = lru_cache(1024)(self._ledger.entity)
                self._index.replace(changed, entities, lookup, self._mark(model, head))
                self._model, self._sequence = model, head

    def _outdated(self, model: Model, head: int) -> list[str] | None:
        """The ids to index again, or `None` for all."""
        if not self._sequence:
            return None
        if model.fingerprint == self._model.fingerprint:
            return self._ledger.log.changed_ids(self._sequence, head)
        return model_changes.to_project(self._ledger, self._model, model, self._sequence)

    def _open(self) -> None:
        from kg.search.index import Index

        with suppress(ValueError):  # It is damaged, or has another schema.
            self._index = Index(self._path)
            made_from, _, place = self._index.mark.rpartition(" ")
            if made_from == self._made_from(self._model):
                self._sequence = self._ledger.log.sequence_of(place) or 0

    def _mark(self, model: Model, sequence: int) -> str:
        return f"{self._made_from(model)} {self._ledger.log.mark(sequence)}"

    def _made_from(self, model: Model) -> str:
        from kg.search.index import LAYOUT

        return f"{self._ledger.id} {model.fingerprint} {LAYOUT}"

    def rebuild(self) -> None:
        from kg.search.index import Index

        with self._updating, self._reporting(), self._ledger.snapshot():
            self.discard()
            self._model = self._ledger.model
            index, ledger = Index(self._path), self._ledger
            head, lookup = ledger.head, lru_cache(1024)(ledger.entity)
            live = tracked(self._entities(), self._progress, "Indexing")
            index.replace((), live, lookup, self._mark(self._model, head))
            self._index, self._sequence = index, head

    def discard(self) -> None:
        """Deletes the files, which keep erased text. The next search rebuilds them."""
        with self._updating, self._reporting():
            self._sequence = 0
            self.close()
            if self._path and self._path.exists():
                shutil.rmtree(self._path)

    def rewrite(self) -> None:
        """Builds new files and swaps them in. Searches use the old ones meanwhile."""
        assert self._path
        draft = self._path.with_suffix(".new")
        try:
            with closing(SearchProjection(draft, self._ledger, self._progress)) as new:
                new.rebuild()
                new.follow(self.sequence)
                with self._updating, self._reporting():
                    new.follow(self.sequence)  # No search may find it behind the old one.
                    new.close()
                    self.discard()
                    draft.rename(self._path)
                    self._model = self._ledger.model
                    self._open()
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _entities(self) -> Iterator[Entity]:
        return self._ledger.live_entities(self._ledger.model.types.keys() - {LINEAGE})

    def problems(self) -> list[str]:
        """Where the index, if there is one, differs from the ledger. Writes may go on."""
        if self._index is None and not (self._path and self._path.exists()):
            return []
        self.follow(self._ledger.head)
        with self.reading() as index:
            reached, held = self._sequence, index.versions()
        with self._ledger.snapshot():
            later = set(self._ledger.log.changed_ids(reached, self._ledger.head))
            wrong = [
                f"search: the {entity} is missing or out of date"
                for entity in self._entities()
                if held.pop(entity.id, None) != entity.version and entity.id not in later
            ]
        strays = (entity_id for entity_id in held if entity_id not in later)
        return wrong + [f"search: {entity_id} is nothing in the ledger" for entity_id in strays]
