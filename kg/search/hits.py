"""What a search returns."""

from msgspec import field

from kg.results import JsonStruct


class Hit(JsonStruct, frozen=True):
    id: str
    type: str
    full_name: str = field(name="fullyQualifiedName")
    display_name: str | None
    description: str | None
    columns: list[str]
    """The columns whose names have the words that were searched for."""
    more_characters: int = 0
    """How much of a long description is left out."""
    more_columns: int = 0


class SearchResult(JsonStruct, frozen=True):
    total: int
    hits: list[Hit]
    """One page of hits, the best first."""
    facets: dict[str, dict[str, int]]
    """For each filter, its commonest values among all the hits, with their counts."""
    warnings: list[str]
