"""The encodings that the languages share: JSON text for schemas, and binary for messages."""

import json
import math
from collections.abc import Iterable
from typing import Any

from kg.languages.errors import (
    InvalidSchemaError,
    OversizedSchemaError,
    UndecodableError,
    excerpt,
    in_reference,
)
from kg.model.limits import TOO_DEEP, is_too_deep, may_be_too_deep

_MAX_DIGITS = 300


def load_json(text: str, reference: str | None = None) -> Any:
    whole = f"{in_reference(reference)}whole schema"
    try:
        value = json.loads(
            text.removeprefix("\ufeff"),
            parse_float=_finite,
            parse_constant=_finite,
            parse_int=_integer,
        )
        compact_json(value).encode()
    except json.JSONDecodeError as error:
        raise InvalidSchemaError(
            f"{in_reference(reference)}line {error.lineno}, column {error.colno}: this is not "
            f"JSON ({error.msg.removesuffix(' at')}). Correct the syntax there.",
            error.lineno if reference is None else None,
        ) from None
    except UnicodeEncodeError as error:
        raise InvalidSchemaError(
            f"{whole}: {error.object[error.start]!a} is a lone surrogate, not a character. "
            "Remove it."
        ) from None
    except ValueError as error:
        raise InvalidSchemaError(
            f"{whole}: {excerpt(str(error), 30)} is out of the range of numbers. Use a smaller one."
        ) from None
    except RecursionError:
        raise OversizedSchemaError(f"{whole}: it is {TOO_DEEP}") from None
    if may_be_too_deep(text) and is_too_deep(value):
        raise OversizedSchemaError(f"{whole}: it is {TOO_DEEP}")
    return value


def compact_json(value: object, *, sort_keys: bool = False) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys)


def shown(value: object) -> str:
    """A value as a message quotes it."""
    return excerpt(json.dumps(value, ensure_ascii=False))


def pointer(steps: Iterable[str | int]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(literal)
    return number


def _integer(literal: str) -> int:
    if len(literal) > _MAX_DIGITS:
        raise ValueError(literal)
    return int(literal)


class Cursor:
    def __init__(self, payload: bytes) -> None:
        self._payload = payload
        self.position = 0

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self._payload) - self.position:
            raise UndecodableError(
                f"it has {len(self._payload)} bytes, but {count} more are needed after byte "
                f"{self.position}"
            )
        self.position += count
        return self._payload[self.position - count : self.position]

    def zigzag(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            [byte] = self.take(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80 and number < 1 << 64:
                return (number >> 1) ^ -(number & 1)
        raise UndecodableError(f"the number that reaches byte {self.position} is too long")

    def rest(self) -> bytes:
        return self._payload[self.position :]
