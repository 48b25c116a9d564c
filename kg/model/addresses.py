"""Email addresses, each of which is one user's."""

import re
import string

from kg.model import names
from kg.model.entities import Entity

USER = "user"

_ADDRESS = re.compile(r"[^\s@<>():]+@[^\s@<>()]+")
_SMALL = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def folded(address: str) -> str:
    """Only from A to Z. Unicode's rules would make one of different addresses, as of ß and ss."""
    return address.translate(_SMALL)


def among(*texts: object) -> set[str]:
    return {folded(each) for each in texts if isinstance(each, str) and is_address(each)}


def of(user: Entity) -> set[str]:
    """Their email, and their name if that is an address."""
    return among(user.document.get("email"), names.split(user.full_name)[0])
