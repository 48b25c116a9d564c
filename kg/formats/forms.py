"""Holds another tool's JSON against the form that its reader expects."""

from typing import TypeVar

import msgspec
import orjson

from kg.findings import Finding, Origin
from kg.model import limits
from kg.model.records import Rejection

_T = TypeVar("_T")


class MalformedError(ValueError):
    def __init__(self, path: str, message: str) -> None:
        super().__init__(message)
        self.path = path

    def rejection(self, entity: str | None, origin: Origin, source: str) -> Rejection:
        texts = (each.encode(errors="replace").decode() for each in (str(self), self.path))
        return Rejection(Finding(next(texts), next(texts), entity, None, origin), source)


def convert(value: object, form: type[_T], path: str = "") -> _T:
    try:
        return msgspec.convert(value, form)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        pointer = place.rstrip("`").replace("]", "").replace("[", "/").replace(".", "/")
        message = f"{cause[0].lower()}{cause[1:]}. Correct it."
        raise MalformedError(path + pointer, message) from None


def require_storable(value: object) -> None:
    try:
        encoded = orjson.dumps(value)
    except TypeError as error:
        cure = "Use valid Unicode, text keys, and integers of at most 64 bits."
        raise MalformedError("", f"this cannot be stored as JSON ({error}). {cure}") from None
    if limits.may_be_too_deep(encoded) and limits.is_too_deep(value):
        raise MalformedError("", limits.TOO_DEEP)
