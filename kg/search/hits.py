"""What a search returns."""

from msgspec import field

from kg.model.names import first_few, split
from kg.results import JsonStruct


class HitLabel(JsonStruct, frozen=True):
    """An owner or a tag of a hit."""

    id: str
    type: str
    name: str
    """Its display name, or else the last part of its full name."""
    full_name: str = field(name="fullyQualifiedName")

    @property
    def name_in_container(self) -> str:
        return ".".join([*split(self.full_name)[:-1], self.name])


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
    name: str = ""
    """Its display name, or else the last part of its full name."""
    kinds: tuple[str, ...] = ()
    path: tuple[str, ...] = ()
    """The names of its containers, the outermost first."""
    platform: str | None = None
    owners: tuple[HitLabel, ...] = ()
    """Its own, or else those that it inherits."""
    tags: tuple[HitLabel, ...] = ()
    """Its own, and then those of its columns."""
    health: str | None = None
    """`healthy` or `unhealthy`, if that was asked for and is known."""

    @property
    def special_kinds(self) -> str:
        """Its kinds, if they say more than its type."""
        return ", ".join(self.kinds) if self.type == "table" and self.kinds != ("table",) else ""

    @property
    def notes(self) -> list[str]:
        """Its health, owners and tags, for a line of text."""
        owners = first_few([each.name for each in self.owners], 3)
        tags = first_few([each.name_in_container for each in self.tags], 3)
        notes = (self.health, owners and f"owned by {owners}", tags and f"tagged {tags}")
        return [each for each in notes if each]


class SearchCorrection(JsonStruct, frozen=True):
    typed: str
    taken: list[str]
    """The names or words that were taken for it, the best first."""

    def __str__(self) -> str:
        taken = " or ".join(f'"{each}"' for each in self.taken) or "a near spelling"
        return f'Took {taken} for "{self.typed}".'


class SearchResult(JsonStruct, frozen=True):
    total: int
    hits: list[Hit]
    """One page of hits, the best first."""
    facets: dict[str, dict[str, int]]
    """For each filter, its commonest values, each with the hits that it would give."""
    warnings: list[str]
    corrections: list[SearchCorrection] = field(default_factory=list)
    """Each is among the warnings too."""
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """What to call the values of `facets` that are entities."""
    words: list[str] = field(default_factory=list)
    """What was looked for, without case and separators, for marking it in the hits."""
