"""What a search returns."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Hit:
    id: str
    type: str
    full_name: str
    display_name: str | None
    description: str | None
    columns: list[str]
    """Those whose names have the words that were looked for."""
    more_characters: int = 0
    """How much of a long description is left out."""
    more_columns: int = 0

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "type": self.type,
            "fullyQualifiedName": self.full_name,
            "displayName": self.display_name,
            "description": self.description,
            "columns": self.columns,
            "moreCharacters": self.more_characters,
            "moreColumns": self.more_columns,
        }


@dataclass(frozen=True, slots=True)
class SearchResult:
    total: int
    hits: list[Hit]
    """One page of them, the best first."""
    facets: dict[str, dict[str, int]]
    """For each filter, its commonest values among all the hits, with their counts."""
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        hits = [hit.as_json() for hit in self.hits]
        return {"total": self.total, "hits": hits, "facets": self.facets, "warnings": self.warnings}
