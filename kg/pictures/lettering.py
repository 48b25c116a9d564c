"""How wide text is, near enough, in Helvetica and the fonts that share its measures."""

import unicodedata
from functools import cache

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


@cache
def _em(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.15
    usual = (
        0.73 if character.isupper() or character == "w" else 0.56 if character.isascii() else 0.65
    )
    return next((em for characters, em in _EMS.items() if character in characters), usual)


def width(text: str, size: int, *, bold: bool = False) -> int:
    return round(sum(map(_em, text)) * size * (_BOLD if bold else 1))


def fitted(text: str, room: int, size: int, *, bold: bool = False) -> str:
    """Names tend to differ at their ends, so the middle gives way."""
    kept = min(len(text), room)
    shown = text if kept == len(text) else _ends(text, kept)
    while kept and (needed := width(shown, size, bold=bold)) > room:
        kept = min(kept - 1, max(0, kept * room // needed))
        shown = _ends(text, kept)
    return shown


def _ends(text: str, kept: int) -> str:
    start = kept * 2 // 5
    return f"{text[:start]}…{text[len(text) - kept + start :]}"
