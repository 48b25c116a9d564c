"""Writes SVG elements with escaped text and named colours, and estimates the width of text."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from html import escape

from kg.model.scenes import PageLinks
from kg.pictures.layout import Rectangle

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
"""The light and dark value of each. A page has CSS variables of these names.

The light values have to differ, because `dark_style` selects by them.
"""

_NOT_IN_XML = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_EMS = {
    "ijl'|": 0.23,
    " .,:;!/\\ftI[]·": 0.29,
    'r()-"': 0.35,
    "cksvxyz": 0.5,
    "mM%": 0.86,
    "W@…": 1,
}
_BOLD = 1.09


def _escaped(value: object) -> str:
    return escape(_NOT_IN_XML.sub("\ufffd", str(value)))


@dataclass(frozen=True, slots=True)
class SvgWriter:
    links: PageLinks | None
    """`None` when the picture is a file."""

    def __call__(self, name: str, /, *inner: str, **attributes: object) -> str:
        """One element. `inner` is markup. `_` in a name becomes `-`, and `None` is left out."""
        written = "".join(
            f' {key.rstrip("_").replace("_", "-")}="{self._value(key, value)}"'
            for key, value in attributes.items()
            if value is not None
        )
        return f"<{name}{written}>{''.join(inner)}</{name}>" if inner else f"<{name}{written}/>"

    def text(self, text: str, x: int, y: int, fill: str, **attributes: object) -> str:
        return self("text", _escaped(text), x=x, y=y, fill=fill, **attributes)

    def hint(self, text: str) -> str:
        return self("title", _escaped(text)) if text else ""

    def to_entity(self, entity_id: str | None, hint: str, area: Rectangle, *inner: str) -> str:
        if self.links and entity_id:
            target = self("rect", **area._asdict(), fill="transparent")
            address = self.links.of_entity(entity_id)
            return self("a", self.hint(hint), target, *inner, href=address)
        return self("g", self.hint(hint), *inner)

    def _value(self, key: str, value: object) -> object:
        if key in ("fill", "stroke") and isinstance(value, str) and value in COLOURS:
            return f"var(--{value})" if self.links else COLOURS[value][0]
        return value if isinstance(value, int) else _escaped(value)


def dark_style() -> str:
    """The dark theme as a style sheet. A viewer without CSS shows the light picture."""
    rules = (
        f'[{paint}="{light}"]{{{paint}:{dark}}}'
        for light, dark in COLOURS.values()
        for paint in ("fill", "stroke")
    )
    return f"<style>@media (prefers-color-scheme:dark){{{''.join(rules)}}}</style>"


@cache
def _em(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.15
    usual = (
        0.73 if character.isupper() or character == "w" else 0.56 if character.isascii() else 0.65
    )
    return next((em for characters, em in _EMS.items() if character in characters), usual)


def width(text: str, size: int, *, bold: bool = False) -> int:
    """The approximate width in Helvetica, and in the fonts that share its metrics."""
    return round(sum(map(_em, text)) * size * (_BOLD if bold else 1))


def fitted(text: str, room: int, size: int, *, bold: bool = False, is_name: bool = True) -> str:
    """Shortens text to fit. It cuts a name's middle, because names tend to differ at their ends."""
    kept = min(len(text), room)
    shown = text if kept == len(text) else _cut(text, kept, is_name)
    while kept and (needed := width(shown, size, bold=bold)) > room:
        kept = min(kept - 1, max(0, kept * room // needed))
        shown = _cut(text, kept, is_name)
    return shown


def _cut(text: str, kept: int, is_name: bool) -> str:
    start = kept * 2 // 5 if is_name else kept
    return f"{text[:start]}…{text[len(text) - kept + start :]}"
