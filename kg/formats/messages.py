"""OpenLineage's events and DataHub's proposals, which are read together and at the end."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import msgspec
import orjson

from kg.findings import Finding, Origin
from kg.model import limits
from kg.model.foreign.names import DATAHUB, OPENLINEAGE
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Rejection

if TYPE_CHECKING:
    from kg.formats.source_state import SourceStates

_OF_DATAHUB = {"proposedSnapshot", "entityUrn", "aspectName", "entityKeyAspect"}
_OF_OPENLINEAGE = {"eventTime", "eventType", "schemaURL"}
MARKS = _OF_DATAHUB | _OF_OPENLINEAGE


_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Message:
    """One that came by its tool's own protocol, and so is read as that whatever it holds."""

    tool: str
    data: Any


class MessageReader(Protocol):
    def take(self, data: object, origin: Origin) -> Iterator[Reading]: ...
    def readings(self) -> Iterator[Reading]: ...


def tool_of(data: object) -> str | None:
    if not isinstance(data, dict):
        return None
    if not _OF_DATAHUB.isdisjoint(data):
        return DATAHUB
    return None if "entityType" in data or _OF_OPENLINEAGE.isdisjoint(data) else OPENLINEAGE


def reader_for(tool: str, states: "SourceStates", resolver: Resolver) -> MessageReader:
    if tool == DATAHUB:
        from kg.formats.datahub import reader as datahub

        return datahub.Reader(states, resolver)
    from kg.formats.openlineage import reader as openlineage

    return openlineage.Reader(states, resolver)


class MalformedError(ValueError):
    def __init__(self, path: str, message: str) -> None:
        super().__init__(message)
        self.path = path

    def rejection(self, entity: str | None, origin: Origin, source: str) -> Rejection:
        texts = (each.encode(errors="replace").decode() for each in (str(self), self.path))
        return Rejection(Finding(next(texts), next(texts), entity).at(origin), source)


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
