"""What readers hand to the gate."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from pyoxigraph import Quad

from kg.findings import NOWHERE, Finding, Origin
from kg.model.foreign.names import Binding, Known, Naming
from kg.model.quality import Result

DEFAULT_SOURCE = "files"

Input = str | os.PathLike[str] | BinaryIO | dict[str, Any]
"""A file or folder, an open binary file, or one record."""
Inputs = Input | Iterable["Inputs"]


@dataclass(frozen=True, slots=True)
class Record:
    """What one source says about one entity or edge, not yet checked."""

    body: Any
    origin: Origin = NOWHERE
    source: str = DEFAULT_SOURCE
    part: str = ""
    """Which piece of the source's statement this is, where a format has several."""
    partial: bool = False
    """Whether it may name columns that are not known to exist. They are left out, not refused."""
    placeholders: tuple[dict[str, Any], ...] = ()
    """Records for things that it refers to, to stand in for those that the catalog lacks."""
    keeps_curated: bool = False
    """Whether the descriptions, tags and owners that its source gave before are to stay."""
    names: tuple[Naming, ...] = ()
    """Its tool's own names for the entity, and for those that it refers to."""
    result: Result | None = None
    """For a test case, a run of it, which is stored if the record is."""
    defines: bool = False
    """Whether the entity is the source's own. Otherwise it keeps alive only what it made."""
    observed: int | None = None
    """When the source saw these columns in the system itself, so that no others exist.

    In milliseconds since 1970. Without it, the record only adds columns and annotates them."""
    stable_ids: Mapping[str, str] = field(default_factory=dict)
    """What a rename leaves as it was, such as PostgreSQL's oid or a Protobuf field's number.

    The key is empty for the entity, and a column's path as `names.join` writes it."""
    former_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By a column's path, the names that the source says it had, such as Avro's aliases."""

    def with_body(self, body: Any) -> "Record":
        """Several times as quick as `replace`."""
        rest = (self.source, self.part, self.partial, self.placeholders, self.keeps_curated)
        evidence = (self.defines, self.observed, self.stable_ids, self.former_names)
        return Record(body, self.origin, *rest, self.names, self.result, *evidence)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Says that the records of a source are all that it has, so that the rest is retired."""

    source: str
    unread_parts: tuple[str, ...] = ()
    """Parts that were not read this time. They stay for as long as their entity is listed.

    One that ends in a colon stands for all that start with it."""
    parts: frozenset[str] | None = None
    """If given, it speaks for these parts alone."""
    spared: tuple[str, ...] = ()
    """The full names of what was not read. It stays, with its contents and its incoming edges."""
    watermark: str | None = None
    """Where the source's next poll may go on from, if nothing is refused."""
    observes: bool = False
    """Whether it looked at the system itself. What it misses is then gone, whoever names it."""
    out_of_sight: tuple[str, ...] = ()
    """The full names of what it could not see this time, as under a narrower pattern.

    They are spared and reported. `force` retires them."""
    command: str | None = None
    """What repeats this write with `force`, for the message of the retirement guard."""


@dataclass(frozen=True, slots=True)
class NewBinding:
    """Binds a location that a source has met for the first time."""

    binding: Binding
    source: str
    former_name: str | None = None
    """Of a service that the catalog had named, and that now takes the binding's name."""


@dataclass(frozen=True, slots=True)
class Correction:
    """A tool's name turns out to mean another entity than it was taken to."""

    known: Known
    naming: Naming


@dataclass(frozen=True, slots=True)
class Renaming:
    """A tool tells that an entity has another name, in the same container."""

    entity_id: str
    source: str
    name: str
    freed: tuple[str, ...] = ()
    """Names that it has had, and that mean something else from now on."""


@dataclass(frozen=True, slots=True)
class SourceState:
    """All that a source has sent about one of its tool's names, which is also a part's name."""

    source: str
    key: str
    body: dict[str, Any] | None
    """`None` forgets it."""
    oldest_run: int | None = None
    oldest_sample: int | None = None
    """Times, if it holds any of these, by which the limits on them find it."""


@dataclass(frozen=True, slots=True)
class Rejection:
    """A record that could not be read, in a file whose other records could."""

    finding: Finding
    source: str = DEFAULT_SOURCE
    is_spared: bool = False
    """Whether its snapshot spares what it is about, so that the rest may be retired."""


@dataclass(frozen=True, slots=True)
class RawGraph:
    """The triples of an RDF file, as written. The records in it are yielded besides."""

    file: str
    triples: list[Quad]
    has_records: bool


@dataclass(frozen=True, slots=True)
class UnreadManifest:
    """dbt's files, for a caller that reads them in its own way."""

    file: str
    data: dict[str, Any]
    catalog: dict[str, Any] | None
    leftovers: frozenset[str] = frozenset()
    """The nodes whose compiled SQL is from some earlier run."""


@dataclass(frozen=True, slots=True)
class ReadsCatalog:
    """The readings that follow build on what is stored, so no other write may come between."""


Reading = (
    Record
    | Snapshot
    | NewBinding
    | Correction
    | Renaming
    | SourceState
    | Rejection
    | RawGraph
    | UnreadManifest
    | ReadsCatalog
    | Finding
)
"""What a reader yields. A bare finding is a warning."""
