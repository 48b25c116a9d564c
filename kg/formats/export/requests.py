"""What an export is asked for, and what it answers."""

from dataclasses import dataclass, field
from typing import Any

from kg.errors import UsageError
from kg.formats.export.formats import FORMATS
from kg.model import identity, names
from kg.model.finder import Ref
from kg.model.times import Moment

PUBLISHER_VARIABLE = "CATAGRAPH_PUBLISHER"

_NO_PUBLISHER = f"DCAT-AP needs a publisher. Give --publisher NAME, or set {PUBLISHER_VARIABLE}."


@dataclass(frozen=True, slots=True)
class ExportOptions:
    format: str = "jsonld"
    services: tuple[Ref, ...] = ()
    domains: tuple[Ref, ...] = ()
    types: tuple[str, ...] = ()
    lineage: Ref | None = None
    base_iri: str | None = None
    publisher: str | None = None
    as_of: Moment | None = None

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            cure = names.did_you_mean(self.format, FORMATS) or f" Use one of: {', '.join(FORMATS)}."
            raise UsageError(f'Unknown format "{self.format}".{cure}')
        if self.as_of is not None and not FORMATS[self.format].has_past:
            raise UsageError(
                f"The format {self.format} holds what its tool sent, which keeps no history. "
                "For an earlier time, use another format."
            )
        if self.base_iri is not None:
            object.__setattr__(self, "base_iri", identity.server_address(self.base_iri))
        object.__setattr__(self, "publisher", " ".join((self.publisher or "").split()) or None)
        if self.publisher and not self.publisher.isprintable():
            raise UsageError("The publisher needs a name of printable characters.")

    @property
    def is_limited(self) -> bool:
        return bool(self.services or self.domains or self.types) or self.lineage is not None

    @property
    def warnings(self) -> list[str]:
        return [_NO_PUBLISHER] if self.format == "dcat" and not self.publisher else []


@dataclass(frozen=True, slots=True)
class ExportReport:
    count: int
    """How many entities and edges were written."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many of each kind of thing the format could not carry, or the filters cut."""
    warnings: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {"count": self.count, "leftOut": self.left_out, "warnings": self.warnings}
