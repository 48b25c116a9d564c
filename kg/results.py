"""The base of what operations return. A result's fields, in camel case, are its JSON.

`--json`, the HTTP API and the Python client all use that one form. It is public, so do not rename
or remove a key. A class with `omit_defaults` leaves out each field that has its default.
"""

from typing import Any, Self, TypeVar

import msgspec

_T = TypeVar("_T")


class JsonStruct(msgspec.Struct, frozen=True, rename="camel"):
    def as_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        return _as_json(self)

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    def _derive(self, name: str, value: object) -> None:
        """In `__post_init__`, sets a field that follows from the others."""
        msgspec.structs.force_setattr(self, name, value)


class JsonDict(dict[str, Any]):
    """A result whose keys are not known in advance, such as one that holds an entity's fields."""

    def as_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        return _as_json(self)


def always(default: _T) -> _T:
    """A default that `omit_defaults` does not omit."""
    return msgspec.field(default_factory=lambda: default)


def decode(content: bytes, result: type[_T]) -> _T:
    return msgspec.json.decode(content, type=result, dec_hook=_json_dict)


def _json_dict(result: type[JsonDict], value: Any) -> JsonDict:
    return result(value)


def _as_json(result: object) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(result), type=dict[str, Any])
