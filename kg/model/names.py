"""Names: the parts of full names, email addresses, near misses, and names as people read them."""

import difflib
import re
import string
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

_PART = re.compile(r'"((?:[^"]|"")*)"(?=\.|\Z)|([^.]*)')
_ADDRESS = re.compile(r"[^\s@<>():]+@[^\s@<>()]+")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(0x20)}


def quote(name: str) -> str:
    """Quotes a name, where needed, for use as one part of a full name."""
    if "." in name or name.startswith('"'):
        return '"' + name.replace('"', '""') + '"'
    return name


def join(parts: Iterable[str]) -> str:
    return ".".join(map(quote, parts))


def split(full_name: str) -> list[str]:
    """The parts of a full name. A quote that does not enclose a whole part is a character."""
    if '"' not in full_name:
        return full_name.split(".")
    parts, position = [], 0
    while position <= len(full_name) and (match := _PART.match(full_name, position)):
        parts.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        position = match.end() + 1
    return parts


def loosen(full_name: str) -> str:
    """A full name without its quoting and letter case, for forgiving look-ups."""
    return fold(".".join(split(full_name)))


def fold(name: str) -> str:
    """A name without its letter case, and with its accents composed."""
    return unicodedata.normalize("NFC", name).casefold()


def other_normal_forms(name: str) -> set[str]:
    """The names that look the same as this one: `ñ` is one character, or `n` and an accent."""
    return {unicodedata.normalize(form, name) for form in ("NFC", "NFD")} - {name}


def last_word(full_name: str) -> str:
    """The end of a name, which every loose reference to it also ends in."""
    return loosen(full_name).rpartition(".")[2]


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def fold_address(address: str) -> str:
    """Lowers only A to Z. Unicode's rules would equate different addresses, as with ß and ss."""
    return address.translate(_ASCII_LOWER)


def addresses_among(*texts: object) -> set[str]:
    """The texts that are email addresses, folded."""
    return {fold_address(each) for each in texts if isinstance(each, str) and is_address(each)}


def nearest(wrong: str, known: Iterable[str]) -> str | None:
    """The known name that was probably meant: a near spelling, or failing that a shared start."""
    spellings = {name.casefold(): name for name in known if name != wrong}
    folded = wrong.casefold()
    near = difflib.get_close_matches(folded, spellings, n=1, cutoff=0.7) or [
        name
        for name in sorted(spellings, key=len, reverse=True)
        if min(len(name), len(folded)) > 2 and (folded.startswith(name) or name.startswith(folded))
    ]
    return spellings[near[0]] if near else None


def did_you_mean(wrong: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known name is near."""
    near = nearest(wrong, known)
    return f' Did you mean "{near}"?' if near else ""


def printable(name: str) -> str:
    """Replaces control characters, which warehouses allow in names, with symbols such as ␉."""
    return name if name.isprintable() else name.translate(_CONTROL_PICTURES)


_WORDS = {"mlmodel": "ML model"} | {
    w: w.upper() for w in ("ai", "api", "iri", "llm", "odcs", "sql", "url")
}


@cache
def words(name: str) -> str:
    """`databaseSchema` is `database schema`."""
    parts = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower().split()
    return " ".join(_WORDS.get(each, each) for each in parts)


def first_few(names: Sequence[str], most: int) -> str:
    """Lists the first few names for a message, and counts the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def of_trigger(name: str, table: str) -> str:
    """A trigger's name in the catalog. Triggers of different tables may have the same name."""
    return f"{name} on {table}"
