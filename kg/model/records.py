"""What the reader of a format yields to the write pipeline."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

from pyoxigraph import Quad

from kg.findings import NOWHERE, Finding, Origin
from kg.model.foreign.names import Binding, KnownName, Naming
from kg.model.quality import Result
from kg.model.runs import RunReport
from kg.model.usage import Coverage, Use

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
    """Whether it may name unknown columns. Those are then left out instead of refused."""
    placeholders: tuple[dict[str, Any], ...] = ()
    """Records for the entities that it refers to, which are used if the catalog lacks them."""
    keeps_curated: bool = False
    """Whether the descriptions, tags and owners that its source gave before are to stay."""
    names: tuple[Naming, ...] = ()
    """The source tool's own names for the entity, and for the entities that it refers to."""
    result: Result | None = None
    """A run of the test case, which is stored together with the record."""
    defines: bool = False
    """Whether the source owns the entity. If not, it keeps alive only an entity that it created."""
    observed: int | None = None
    """When the source saw these columns in the system itself, so that no others exist.

    In milliseconds since 1970. Without it, the record only adds columns and annotates them."""
    stable_ids: Mapping[str, str] = field(default_factory=dict)
    """Ids that survive a rename, such as PostgreSQL's oid or a Protobuf field's number.

    The key is empty for the entity, and a column's path as `names.join` writes it.
    """
    former_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The former names of columns, such as Avro's aliases, by the column's path."""

    def with_body(self, body: Any) -> "Record":
        """A copy with another body. Several times faster than `dataclasses.replace`."""
        rest = (self.source, self.part, self.partial, self.placeholders, self.keeps_curated)
        evidence = (self.defines, self.observed, self.stable_ids, self.former_names)
        return Record(body, self.origin, *rest, self.names, self.result, *evidence)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Says that a source's records are complete, so whatever it no longer lists is retired."""

    source: str
    unread_parts: tuple[str, ...] = ()
    """Parts that were not read this time. They stay for as long as their entity is listed.

    One that ends in a colon stands for all that start with it."""
    parts: frozenset[str] | None = None
    """If given, the snapshot covers only these parts."""
    spared: tuple[str, ...] = ()
    """The full names of entities that were not read.

    They keep their contents and incoming edges.
    """
    watermark: str | None = None
    """Where the source's next poll resumes, if nothing is refused."""
    observes: bool = False
    """Whether the source observed the system.

    If so, what it omits is gone, whoever else names it.
    """
    out_of_sight: tuple[str, ...] = ()
    """The full names of entities that it could not see this time, as under a narrower pattern.

    They are spared and reported. `force` retires them.
    """
    command: str | None = None
    """The command that repeats this write with `force`, for the retirement guard's message."""


@dataclass(frozen=True, slots=True)
class NewBinding:
    """Binds a location that a source has met for the first time."""

    binding: Binding
    source: str
    former_name: str | None = None
    """The name that the catalog had chosen for the service, if the binding renames it."""


@dataclass(frozen=True, slots=True)
class Correction:
    """A tool's name turns out to mean a different entity than it was resolved to."""

    known: KnownName
    naming: Naming


@dataclass(frozen=True, slots=True)
class Renaming:
    """A tool reports that an entity was renamed within its container."""

    entity_id: str
    source: str
    name: str
    freed: tuple[str, ...] = ()
    """Former names of the entity that mean another entity from now on."""


@dataclass(frozen=True, slots=True)
class SourceState:
    """All that a source has sent about one of its tool's names. `key` also names the part."""

    source: str
    key: str
    body: dict[str, Any] | None
    """`None` deletes the state."""
    oldest_run: int | None = None
    oldest_sample: int | None = None
    """The times of the oldest run and the oldest sample in the body, for retention to find them."""
    last_seen: int | None = None
    """When a query log last showed these sessions, or the edge that has `key` as a part."""


SESSIONS = "sessions:"
"""Begins the key of the state that has the statements which set up a query log's sessions."""


@dataclass(frozen=True, slots=True)
class Rejection:
    """A record that could not be read, in a file whose other records could."""

    finding: Finding
    source: str = DEFAULT_SOURCE
    is_spared: bool = False
    """Whether the snapshot spares the record's entity, so that others can still be retired."""


@dataclass(frozen=True, slots=True)
class RawGraph:
    """The triples of an RDF file, as written. The records in the file are yielded separately."""

    file: str
    triples: list[Quad]
    has_records: bool


@dataclass(frozen=True, slots=True)
class UnreadFile:
    """A parsed file that its format hands to a caller, such as `check`, in place of records."""

    file: str
    data: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ReadsCatalog:
    """The readings that follow depend on stored data, so no other write may come in between."""

    is_slow: bool = False
    """Whether to read without the lock first, and again under it only if a write has interfered."""


class SheetCell(NamedTuple):
    """A filled cell of a spreadsheet."""

    key: str
    """The field that it sets, as `kg.model.sheets` names it."""
    label: str
    """Its column's letter and heading, for messages."""
    text: str
    meant: str | None = None
    """The field that the heading may mean, if it is not that of a property."""
    is_day_first: bool | None = None
    """How to read 01/02/2031, if the other dates in its column tell."""


class SheetRow(NamedTuple):
    """A person's edit of an entity or a column, from a spreadsheet."""

    origin: Origin
    name: str = ""
    column: str = ""
    type: str = ""
    label: str = ""
    """The letters and headings of the columns that hold its name, for messages."""
    cells: Sequence[SheetCell] = ()
    exported: str = ""
    """The fingerprints of what the cells held at the export. A hand-made row has none."""
    within: str = ""
    """The database or schema that the file is named for. It counts if the catalog has it."""
    is_csv: bool = False
    has_decimal_commas: bool = False
    """Whether it was saved where 1.234 may mean more than a thousand."""
    fault: str = ""
    """Why the row is refused, if it could not be read."""


Reading = (
    Record
    | SheetRow
    | Snapshot
    | NewBinding
    | Correction
    | Renaming
    | SourceState
    | Use
    | Coverage
    | RunReport
    | Rejection
    | RawGraph
    | UnreadFile
    | ReadsCatalog
    | Finding
)
"""What a reader yields. A bare finding is a warning."""
