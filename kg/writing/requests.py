"""What a caller asks of a write."""

from collections.abc import Sequence
from dataclasses import dataclass

from kg.model.finder import Ref


@dataclass(frozen=True, slots=True)
class IngestOptions:
    source: str | None = None
    service: str | None = None
    sync: bool = False
    force: bool = False
    atomic: bool = False
    dry_run: bool = False
    topic: str | None = None
    moved: bool = False


@dataclass(frozen=True, slots=True)
class Edit:
    description: str | None = None
    """Empty text removes the description."""
    tags: Sequence[Ref] = ()
    owners: Sequence[Ref] = ()
    remove_tags: Sequence[Ref] = ()
    remove_owners: Sequence[Ref] = ()
    reset: Sequence[str] = ()
    """The fields that are to be handed back to their sources."""
