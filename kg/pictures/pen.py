"""SVG's elements. Text stays text, and colours are named by their use."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from kg.pictures.viewpoint import Viewpoint

COLOURS = {
    "page": ("#f7f8fa", "#11141a"),
    "surface": ("#ffffff", "#191d26"),
    "sunken": ("#eef0f4", "#232834"),
    "line": ("#dcdfe6", "#303747"),
    "edge": ("#868e9e", "#737d92"),
    "text": ("#1a1f2b", "#e5e8ef"),
    "quiet": ("#565f70", "#a2abbd"),
    "accent": ("#2554c7", "#8db0ff"),
    "accent-soft": ("#e6edfd", "#1e2c4d"),
    "on-accent": ("#fefefe", "#0d1526"),
    "warn": ("#7a4d00", "#f1c468"),
    "warn-soft": ("#fdf0d2", "#382b0e"),
    "bad": ("#ad1f2b", "#ff9da3"),
    "bad-soft": ("#fde8e9", "#421b20"),
}
"""Light and dark. A page has variables of these names. No two light ones may be the same."""

_NOT_IN_XML = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Addresses:
    """Where the links of a picture in a page lead."""

    of_viewpoint: Callable[[Viewpoint], str]
    of_entity: Callable[[str], str]


class Area(NamedTuple):
    x: int
    y: int
    width: int
    height: int


def text_of(value: object) -> str:
    return escape(_NOT_IN_XML.sub("\ufffd", str(value)))


@dataclass(frozen=True, slots=True)
class Pen:
    addresses: Addresses | None
    """A file has none."""

    def __call__(self, name: str, /, *inner: str, **attributes: object) -> str:
        """`inner` is markup. `stroke_width` is `stroke-width`, and `None` is left out."""
        written = "".join(
            f' {key.rstrip("_").replace("_", "-")}="{self._value(key, value)}"'
            for key, value in attributes.items()
            if value is not None
        )
        return f"<{name}{written}>{''.join(inner)}</{name}>" if inner else f"<{name}{written}/>"

    def text(self, text: str, x: int, y: int, fill: str, **attributes: object) -> str:
        return self("text", text_of(text), x=x, y=y, fill=fill, **attributes)

    def hint(self, text: str) -> str:
        return self("title", text_of(text)) if text else ""

    def to_entity(self, entity_id: str | None, hint: str, area: Area, *inner: str) -> str:
        if self.addresses and entity_id:
            target = self("rect", **area._asdict(), fill="transparent")
            address = self.addresses.of_entity(entity_id)
            return self("a", self.hint(hint), target, *inner, href=address)
        return self("g", self.hint(hint), *inner)

    def _value(self, key: str, value: object) -> object:
        if key in ("fill", "stroke") and isinstance(value, str) and value in COLOURS:
            return f"var(--{value})" if self.addresses else COLOURS[value][0]
        return value if isinstance(value, int) else text_of(value)


def dark_style() -> str:
    """A program that knows no styles still shows the light picture."""
    rules = (
        f'[{paint}="{light}"]{{{paint}:{dark}}}'
        for light, dark in COLOURS.values()
        for paint in ("fill", "stroke")
    )
    return f"<style>@media (prefers-color-scheme:dark){{{''.join(rules)}}}</style>"
