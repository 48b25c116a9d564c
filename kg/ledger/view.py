"""What a walk or an export reads of the ledger."""

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

from kg.model.entities import Entity
from kg.model.references import Directory


class View(Directory, Protocol):
    """The entities of one moment: the ledger, or the ledger as it was."""

    def id_at(self, sequence: int) -> str: ...
    def labels(self, ids: Sequence[str]) -> list[tuple[str, str, str]]: ...
    def live_entities(self, types: Collection[str] | None = None) -> Iterator[Entity]: ...
    def count_live(self) -> int: ...
