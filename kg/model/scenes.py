"""What a lineage picture holds before it is laid out, and the options that decide it."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from kg.model import identity, names
from kg.model.captions import Caption

Way = Literal["up", "down"]
HopKind = Literal["derived", "indirect", "whole", "possible"]
"""How a step of a traced column's path affects its far end."""
WAYS: tuple[Way, ...] = ("up", "down")


def key(iri: str, part: Way | Literal["columns", ""] = "") -> str:
    """A short key for URLs. It stands for an asset, one of its sides, or its list of columns."""
    return part[:1] + hashlib.blake2b(iri.encode(), digest_size=4).hexdigest()


def label(column: str) -> str:
    """The name of a column within its asset, from its IRI."""
    return names.join(identity.path_of(column))


@dataclass(frozen=True, slots=True)
class PictureOptions:
    """All that a reader has chosen to see. The same options give the same picture.

    A side is what lies directly upstream or downstream of one asset. A fan is the assets of
    a side that has too many to show at once.
    """

    direction: Literal[Way, "both"] = "both"
    depth: int | None = None
    column: str | None = None
    """The IRI of the traced column. Its path is shown beyond the depth, and is never folded."""
    joins: bool = False
    """Whether the path includes upstream columns that only filter or join."""
    opened: frozenset[str] = frozenset()
    closed: frozenset[str] = frozenset()
    """The keys of the sides that were opened or closed by hand, whatever their depth."""
    pages: Mapping[str, int] = field(default_factory=dict)
    """The page shown of each fan and list of columns, by its key. Page 0 is folded."""
    kept: tuple[str, ...] = ()
    """The keys of the assets on the way to the traced column, which stay in the picture."""
    find: str = ""
    """In a fan or a long list, the names that contain this text come first."""
    is_static: bool = False
    """Whether the picture is for a file. Nothing can be opened there, so more is shown at once."""
    only_path: bool = False
    """Whether all is hidden that is not on the traced column's path."""
    avoids_crowds: bool = False
    """Whether a direction ends before the depth, where its next step would add too many assets."""

    @property
    def ways(self) -> tuple[Way, ...]:
        return WAYS if self.direction == "both" else (self.direction,)

    @property
    def traced_asset(self) -> str | None:
        return self.column and identity.iri(identity.id_of(self.column))

    def finds(self, name: str) -> bool:
        return bool(self.find) and self.find.casefold() in name.casefold()

    def opening(self, side: str) -> "PictureOptions":
        return replace(self, opened=self.opened | {side}, closed=self.closed - {side})

    def closing(self, side: str) -> "PictureOptions":
        return replace(self, opened=self.opened - {side}, closed=self.closed | {side})

    def with_page(self, pages_of: str, page: int) -> "PictureOptions":
        return replace(self, pages={**self.pages, pages_of: page})

    def with_joins(self, joins: bool) -> "PictureOptions":
        return replace(self, joins=joins)

    def with_only_path(self, only_path: bool) -> "PictureOptions":
        return replace(self, only_path=only_path)

    def tracing(self, column: str | None, kept: tuple[str, ...] = ()) -> "PictureOptions":
        return replace(self, column=column, kept=kept, only_path=self.only_path and bool(column))


@dataclass(frozen=True, slots=True)
class PageLinks:
    """Where the links of a picture in a page lead."""

    of_options: Callable[[PictureOptions], str]
    of_entity: Callable[[str], str]


@dataclass(frozen=True, slots=True)
class Control:
    name: str
    """Stays the same in the next picture, so that the keyboard focus can stay."""
    label: str
    hint: str
    leads_to: PictureOptions | None
    """`None` makes the control a plain label."""
    is_highlighted: bool = False

    @property
    def is_count(self) -> bool:
        """Whether the label holds a number. A file shows only such controls."""
        return any(map(str.isdigit, self.label))


@dataclass(frozen=True, slots=True)
class ControlBar:
    """A line of controls: at the left, in the middle and at the right."""

    name: str
    controls: tuple[Control | None, Control | None, Control | None]


@dataclass(frozen=True, slots=True)
class ColumnLine:
    name: str
    """The column's IRI."""
    control: Control
    data_type: str
    highlight: Literal["traced", "derived", "indirect", ""]
    is_found: bool
    is_failing: bool
    is_deprecated: bool


@dataclass(frozen=True, slots=True)
class PipelineLine:
    """A pipeline's line in a box. The edges that the pipeline makes end at this line."""

    name: str
    label: str
    hint: str
    id: str | None


@dataclass(frozen=True, slots=True)
class Badges:
    name: str
    badges: tuple[tuple[str, str], ...]
    """The text and the colour of each."""


Line = ControlBar | ColumnLine | PipelineLine | Badges


@dataclass(frozen=True, slots=True)
class Box:
    """An asset, or the rest of a fan."""

    name: str
    title: str
    subtitle: str
    hint: str
    lines: tuple[Line, ...]
    caption: Caption | None = None
    highlight: Literal["certain", "possible", ""] = ""
    is_found: bool = False

    @property
    def id(self) -> str | None:
        return self.caption.id if self.caption else None


End = tuple[str, str]
"""The names of a box and of a line in it. An unknown line means the box's title."""


@dataclass(frozen=True, slots=True)
class SceneLink:
    start: End
    end: End
    kind: HopKind | Literal["edge", "fan"]
    hint: str = ""


@dataclass(frozen=True, slots=True)
class Scene:
    title: str
    boxes: list[Box]
    """The root's box comes first."""
    links: list[SceneLink]
    summary: str
    omissions: list[str]
    """A sentence for each kind of thing that is left out."""
    options: PictureOptions
    has_joins: bool
    """Whether columns upstream of the traced one filter or join."""
