"""What readers hand to the gate."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO

from pyoxigraph import Quad

from kg.findings import NOWHERE, Finding, Origin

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
    """Whether its lists of columns may leave some out. An edge may then name ones that are not."""
    placeholders: tuple[dict[str, Any], ...] = ()
    """Records for things that it refers to, to stand in for those that the catalog lacks."""
    keeps_curated: bool = False
    """Whether the descriptions, tags and owners that its source gave before are to stay."""

    def with_body(self, body: Any) -> "Record":
        """Several times as quick as `replace`."""
        rest = (self.source, self.part, self.partial, self.placeholders, self.keeps_curated)
        return Record(body, self.origin, *rest)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Says that the records of a source are all that it has, so that the rest is retired."""

    source: str
    unread_parts: tuple[str, ...] = ()
    """Parts that were not read this time. They stay for as long as their entity is listed."""


@dataclass(frozen=True, slots=True)
class Rejection:
    """A record that could not be read, in a file whose other records could."""

    finding: Finding
    source: str = DEFAULT_SOURCE


@dataclass(frozen=True, slots=True)
class RawGraph:
    """The triples of an RDF file, as written. The records in it are yielded besides."""

    file: str
    triples: list[Quad]
    has_records: bool


Reading = Record | Snapshot | Rejection | RawGraph | Finding
"""What a reader yields. A bare finding is a warning."""
