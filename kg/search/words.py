"""From text to the words that are indexed and looked for."""

import re
import unicodedata
from functools import lru_cache

_UNSPACED = "\u0e00-\u0e7f\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
"""Scripts whose words are not parted by spaces. Each character counts as a word."""
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_HUMP = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)"
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_ENDING = re.compile(r"(?<=\w\w)(?:(?P<y>ies|ie|y)|(?<=[sxz])es?|(?<=[cs]h)es?)$|(?<=\w[^sui])s$")
_LONGEST = 200


def spelt(text: str) -> list[str]:
    """`customerIds` and `CUSTOMER_IDS` both give `customer` and `ids`."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return [word[:_LONGEST] for word in _WORD.findall(_HUMP.sub(" ", text).casefold())]


@lru_cache(8192)
def singular(word: str) -> str:
    """What an English word shares with its plural: `cache` and `caches` both give `cach`."""
    return _ENDING.sub(lambda ending: "y" if ending["y"] else "", word)


def words(text: str) -> list[str]:
    return [singular(word) for word in spelt(text)]


def is_unspaced(text: str) -> bool:
    return re.fullmatch(f"[{_UNSPACED}]+", joined(text)) is not None


def joined(text: str) -> str:
    """What all the ways to write one name have in common."""
    return "".join(spelt(text))[:_LONGEST]
