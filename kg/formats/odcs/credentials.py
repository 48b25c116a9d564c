"""Takes credentials out of a contract's servers, since every reader sees the document."""

import re
from typing import Any

from kg.model.foreign.namespaces import without_password

_SECRET = re.compile(
    r"pass(word|wd|phrase)|pwd|secret|token|credential|(access|api|private).?key", re.IGNORECASE
)
_VARIABLE = re.compile(r"\$\{[^}]*\}")
_HIDDEN = "***"


def hidden(value: Any, key: object = "") -> Any:
    """A custom property's name counts as its value's key."""
    if isinstance(value, dict):
        named = {"value": value.get("property", key)}
        return {
            k: hidden(held, key if _is_secret(key) else named.get(k, k))
            for k, held in value.items()
        }
    if isinstance(value, list):
        return [hidden(each, key) for each in value]
    if value is None or _VARIABLE.fullmatch(str(value)):
        return value
    if _is_secret(key):
        return _HIDDEN
    is_address = isinstance(value, str) and "://" in value and key != "description"
    return without_password(value) if is_address else value


def _is_secret(key: object) -> bool:
    return bool(_SECRET.search(str(key)))
