"""Formats that describe one thing in many messages, as OpenLineage and DataHub do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

import msgspec
import orjson

from kg.findings import Finding, Origin
from kg.formats.base import Format, InputFile
from kg.model import limits
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, ReadsCatalog, Rejection
from kg.model.structure import Document

if TYPE_CHECKING:
    from kg.formats.source_state import SourceStates


_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Message:
    """A message that came by its tool's own protocol. That tool's format reads it."""

    tool: str
    data: Any


class MessageReader(Protocol):
    def take(self, data: object, origin: Origin) -> Iterator[Reading]: ...
    def readings(self) -> Iterator[Reading]: ...


class MessageFormat(Format):
    """Adds up the messages of one ingestion, and makes the records when all have been read."""

    tool: ClassVar[str]
    """The name of its entry point, and the default source of its records."""
    _reader: MessageReader | None = None

    def source_of_records(self) -> str:
        return self.context.source_name(self.tool)

    def new_reader(self, states: "SourceStates", resolver: Resolver) -> MessageReader:
        raise NotImplementedError

    def read_object(self, data: Document, origin: Origin, file: InputFile) -> Iterator[Reading]:
        if self._reader is None:
            from kg.formats.source_state import SourceStates

            yield ReadsCatalog()
            resolver, source = self.context.resolver, self.source_of_records()
            states = SourceStates(
                resolver.directory.identities, source, starts_empty=self.context.sync
            )
            self._reader = self.new_reader(states, resolver)
        yield from self._reader.take(data, origin)

    def finish(self) -> Iterable[Reading]:
        return self._reader.readings() if self._reader else ()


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
