"""From text to the words that are indexed and looked for."""

import re
import unicodedata

_UNSPACED = "\u0e00-\u0e7f\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
"""Scripts whose words are not parted by spaces. Each character counts as a word."""
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLURAL = re.compile(r"(?<=\w\w)ies$|(?<=ss|sh|ch)es$|(?<=\wx)es$|(?<=\w[^sui])s$")
_LONGEST = 200


def spelt(text: str) -> list[str]:
    """`customerIds` and `CUSTOMER_IDS` both give `customer` and `ids`."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return [word[:_LONGEST] for word in _WORD.findall(_HUMP.sub(" ", text).casefold())]


def singular(word: str) -> str:
    """Near enough for English, since the index and the query are treated alike."""
    if not word.endswith("s"):
        return word
    return _PLURAL.sub(lambda ending: "y" if ending[0] == "ies" else "", word)


def words(text: str) -> list[str]:
    return [singular(word) for word in spelt(text)]


def is_unspaced(text: str) -> bool:
    return re.fullmatch(f"[{_UNSPACED}]+", joined(text)) is not None


def joined(text: str) -> str:
    """What all the ways to write one name have in common."""
    return "".join(spelt(text))[:_LONGEST]
