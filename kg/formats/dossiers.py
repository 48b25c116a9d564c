"""What a source has sent so far under its tool's names, for tools that tell a thing bit by bit."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy

from kg.findings import Finding, Origin
from kg.formats import perishables
from kg.model.foreign.names import Identities
from kg.model.records import Reading, Snapshot
from kg.model.structure import Document

PASSED_OVER = "The catalog has no fields for"


class Dossiers:
    """One source's, during one write. If that is a snapshot, they start `afresh`."""

    def __init__(self, identities: Identities, source: str, *, afresh: bool) -> None:
        self.source = source
        self.touched: dict[str, Origin] = {}
        """The keys that this write is about, each with where it last was."""
        self.other_parts: set[str] = set()
        """Parts of the source that have no dossier, and that this write replaces too."""
        self.passed_over: Counter[str] = Counter()
        self._identities = identities
        self.afresh = afresh
        self._stored: dict[str, dict[str, Document]] = {}
        self._own: dict[str, Document] = {}

    def _of_all(self, key: str) -> dict[str, Document]:
        if key not in self._stored:
            self._stored[key] = self._identities.dossiers(key)
        return self._stored[key]

    def __getitem__(self, key: str) -> Document:
        """Empty if there is none. Only one that has been opened may be changed."""
        if key not in self._own:
            stored = {} if self.afresh else self._of_all(key).get(self.source, {})
            self._own[key] = deepcopy(stored)
        return self._own[key]

    def open(self, key: str, origin: Origin) -> Document:
        self.touched[key] = origin
        return self[key]

    def every(self, key: str) -> list[Document]:
        """With those of other sources, for a name has to mean the same whoever writes it."""
        others = (body for source, body in self._of_all(key).items() if source != self.source)
        return [self[key], *others]

    def readings(self, noun: str) -> Iterator[Reading]:
        """They come after the records, each of which is in the part that its dossier names."""
        for key in self.touched:
            if self.afresh or self[key] != self._of_all(key).get(self.source, {}):
                yield perishables.dossier(self.source, key, self[key])
        if self.passed_over:
            counts = ", ".join(f"{n:,} {name}" for name, n in sorted(self.passed_over.items()))
            yield Finding(f"{PASSED_OVER} these {noun}: {counts}.")
        yield Snapshot(self.source, parts=frozenset({*self.touched, *self.other_parts}))
