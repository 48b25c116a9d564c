"""All that a reader has chosen to see. The same viewpoint gives the same picture."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from kg.graph.answers import Direction
from kg.model import identity

Way = Literal["up", "down"]
WAYS: tuple[Way, ...] = ("up", "down")


def key(iri: str, part: Way | Literal["columns", ""] = "") -> str:
    """A short name for an asset, one of its sides or its list of columns. Addresses hold many."""
    return part[:1] + hashlib.blake2b(iri.encode(), digest_size=4).hexdigest()


@dataclass(frozen=True, slots=True)
class Viewpoint:
    direction: Direction = "both"
    depth: int | None = None
    column: str | None = None
    """The IRI of the one that is traced. Its path is shown beyond the depth."""
    joins: bool = False
    """Whether the path has the columns upstream that only filter or join. Downstream it has."""
    opened: frozenset[str] = frozenset()
    shut: frozenset[str] = frozenset()
    """The keys of sides, whatever their depth."""
    pages: Mapping[str, int] = field(default_factory=dict)
    """Of fans and of lists of columns. Page 0 is folded."""
    kept: tuple[str, ...] = ()
    """The keys of the assets on the way to the traced column, which stay in the picture."""
    find: str = ""
    """In a fan or a long list, the names that hold this come first."""
    is_fixed: bool = False
    """A picture in which nothing can be opened shows more at once."""

    @property
    def ways(self) -> tuple[Way, ...]:
        return WAYS if self.direction == "both" else (self.direction,)

    @property
    def traced_asset(self) -> str | None:
        return self.column and identity.iri(identity.id_of(self.column))

    def finds(self, name: str) -> bool:
        return bool(self.find) and self.find.casefold() in name.casefold()

    def opening(self, side: str) -> "Viewpoint":
        return replace(self, opened=self.opened | {side}, shut=self.shut - {side})

    def shutting(self, side: str) -> "Viewpoint":
        return replace(self, opened=self.opened - {side}, shut=self.shut | {side})

    def turning(self, pages_of: str, page: int) -> "Viewpoint":
        return replace(self, pages={**self.pages, pages_of: page})

    def joining(self, joins: bool) -> "Viewpoint":
        return replace(self, joins=joins)

    def tracing(self, column: str | None, kept: tuple[str, ...] = ()) -> "Viewpoint":
        return replace(self, column=column, kept=kept)
