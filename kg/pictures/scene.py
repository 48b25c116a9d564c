"""What a picture holds, before anything has a place."""

from dataclasses import dataclass
from typing import Literal

from kg.pictures.tracing import Bond
from kg.pictures.viewpoint import Viewpoint


@dataclass(frozen=True, slots=True)
class Control:
    name: str
    """It is the same in the next picture, so that the focus can stay."""
    label: str
    hint: str
    leads_to: Viewpoint | None
    """With none it is only a label."""
    is_lit: bool = False

    @property
    def is_a_count(self) -> bool:
        """A file shows those, and no other control."""
        return any(map(str.isdigit, self.label))


@dataclass(frozen=True, slots=True)
class Bar:
    """A line of controls: at the left, in the middle and at the right."""

    name: str
    controls: tuple[Control | None, Control | None, Control | None]


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    """Its IRI."""
    control: Control
    data_type: str
    light: Literal["traced", "derived", "indirect", ""]
    is_found: bool
    is_failing: bool
    is_deprecated: bool


@dataclass(frozen=True, slots=True)
class Maker:
    """A pipeline. The edges that it makes end at its line."""

    name: str
    label: str
    hint: str
    id: str | None


@dataclass(frozen=True, slots=True)
class Marks:
    name: str
    marks: tuple[tuple[str, str], ...]
    """Each with its tone."""


Line = Bar | Column | Maker | Marks


@dataclass(frozen=True, slots=True)
class Box:
    """An asset, or the rest of a fan."""

    name: str
    title: str
    subtitle: str
    hint: str
    lines: tuple[Line, ...]
    id: str | None = None
    family: str = ""
    """The type of its service."""
    light: Literal["certain", "possible", ""] = ""
    is_found: bool = False


End = tuple[str, str]
"""The name of a box, and that of a line in it. With an unknown line, it is the box's title."""


@dataclass(frozen=True, slots=True)
class Link:
    start: End
    end: End
    kind: Bond | Literal["edge", "fan"]
    hint: str = ""


@dataclass(frozen=True, slots=True)
class Scene:
    title: str
    boxes: list[Box]
    """The root's is the first."""
    links: list[Link]
    summary: str
    omissions: list[str]
    """A sentence for each kind of thing that is left out."""
    viewpoint: Viewpoint
    has_joins: bool
    """Whether columns upstream of the traced one filter or join."""
