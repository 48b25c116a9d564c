"""What a crawl found in a database, in the form in which it travels to a catalog."""

from typing import Annotated, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from kg.findings import Origin
from kg.formats.text import unreadable

KEY = "catagraphCrawl"

TableKind = Literal[
    "Regular",
    "Partitioned",
    "Foreign",
    "External",
    "Transient",
    "Dynamic",
    "Iceberg",
    "View",
    "SecureView",
    "MaterializedView",
]
KeyKind = Literal["PRIMARY_KEY", "UNIQUE", "FOREIGN_KEY"]

_Name = Annotated[str, Meta(min_length=1)]


class TableName(NamedTuple):
    database: str
    schema: str
    table: str


class _Part(Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    pass


class Column(_Part):
    name: str
    type: str
    required: bool = False
    comment: str | None = None
    base_type: str | None = None
    """What a type of the user's own is made from."""
    stable_id: str | None = None
    """What a rename leaves as it was, and nothing else ever has."""
    expression: str | None = None
    """The SQL that computes it, if it is a generated column."""


class Key(_Part):
    kind: KeyKind
    columns: list[str]
    target: TableName | None = None
    target_columns: list[str] = []


class Read(_Part):
    table: TableName
    columns: list[str] = []


class Call(_Part):
    """A view's use of a function that is not built in."""

    name: str
    reads: list[Read] = []
    """What the function reads, or may read, itself or through others."""
    is_opaque: bool = False
    """Whether it may read more than that."""


class ExcludedView(_Part):
    name: TableName
    reads: list[TableName]
    """Itself, or through functions and other excluded views."""


class Table(_Part):
    name: str
    kind: TableKind = "Regular"
    comment: str | None = None
    sql: str | None = None
    stable_id: str | None = None
    partition_of: TableName | None = None
    """The topmost partitioned table."""
    reads: list[Read] | None = None
    """What a view, or a table's policies and rules, depend on, where the database tracks that."""
    calls: list[Call] = []
    excluded_views: list[ExcludedView] = []
    """Those that a view may read."""
    columns: list[Column] = []
    keys: list[Key] = []
    altered: str | None = None
    """When it last changed, where the database tells."""
    unchanged: bool = False
    """Whether it was passed over, because the last crawl saw it as it is."""
    error: str | None = None

    @property
    def is_view(self) -> bool:
        return self.kind.endswith("View")

    @property
    def was_read(self) -> bool:
        return not (self.unchanged or self.error)


class Schema(_Part):
    name: str
    comment: str | None = None
    stable_id: str | None = None
    tables: list[Table] = []
    partitions: dict[str, TableName] = {}
    """Each with the table that it belongs to."""
    excluded: list[str] = []
    """Its other tables, which the patterns leave out or the user may not see."""
    is_excluded: bool = False
    """Whether all of it is left out. Its tables are then listed only if a view needs that."""
    lacks: str | None = None
    """The privilege without which it could not be read."""
    error: str | None = None


class Crawl(_Part):
    source: _Name
    platform: _Name
    location: _Name
    label: str
    database: _Name
    schemas: list[Schema]
    time: int
    """When the crawl began, in milliseconds since 1970."""
    comment: str | None = None
    command: str | None = None
    """What repeats it with `--force`."""
    is_forced: bool = False
    may_hide: bool = False
    """Whether the database leaves out what the user may not see, without a word."""
    knows_functions: bool = False
    """Whether each view's `calls` are complete."""
    watermark: str | None = None
    warnings: list[str] = []


_Document = TypeVar("_Document", bound=Struct)


def converted(given: object, kind: type[_Document], origin: Origin) -> _Document:
    """What a connector sent, of a database or of streams."""
    try:
        found = msgspec.convert(given, kind)
        msgspec.json.encode(found)  # It refuses text that is not Unicode.
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        message = f"this is not a crawl as this version writes it ({error}). Crawl again."
        raise unreadable(origin, message) from None
    return found
