"""A Tantivy index that knows how far into the log it reaches."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import tantivy

from kg.model.entities import Entity
from kg.model.presentation import Lookup
from kg.search import documents

_MARK = "mark"
_WRITER_BYTES = 30_000_000


class Index:
    """With no path, it lives in memory. Tantivy raises `ValueError` for all that goes wrong."""

    def __init__(self, path: Path | None) -> None:
        if path:
            path.mkdir(exist_ok=True)
        self._index = tantivy.Index(documents.schema(), str(path) if path else None)
        self._index.config_reader("manual")
        self._writer: tantivy.IndexWriter | None = None

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.wait_merging_threads()

    def searcher(self) -> tantivy.Searcher:
        return self._index.searcher()

    @property
    def mark(self) -> str:
        return next((stamp for _, stamp in self._stamps(_with_id(_MARK))), "")

    def versions(self) -> dict[str, int]:
        return {entity_id: int(stamp) for entity_id, stamp in self._stamps(every_entity())}

    def _stamps(self, query: tantivy.Query) -> Iterator[tuple[str, str]]:
        searcher = self.searcher()
        for _, address in searcher.search(query, max(1, searcher.num_docs)).hits:
            found = searcher.doc(address)
            yield found["id"][0], found["stamp"][0]

    def replace(
        self, gone: Iterable[str], entities: Iterable[Entity], lookup: Lookup, mark: str
    ) -> None:
        """One commit, so that the mark is never ahead."""
        if self._writer is None:
            self._writer = self._index.writer(_WRITER_BYTES, num_threads=1)
        try:
            for entity_id in (_MARK, *gone):
                self._writer.delete_documents_by_term("id", entity_id)
            for entity in entities:
                if not (entity.deleted or entity.is_edge):
                    self._writer.add_document(documents.document(entity, lookup))
            self._writer.add_document(tantivy.Document(id=_MARK, stamp=mark))
            self._writer.commit()
        except BaseException:
            self._writer = None  # With it goes what was not committed.
            raise
        self._index.reload()


def _with_id(entity_id: str) -> tantivy.Query:
    return tantivy.Query.term_query(documents.schema(), "id", entity_id, "basic")


def every_entity() -> tantivy.Query:
    return tantivy.Query.all_query().and_must_not_match(_with_id(_MARK))
