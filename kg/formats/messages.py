"""OpenLineage's events and DataHub's proposals, which are read together and at the end."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from kg.findings import Origin
from kg.formats.dossiers import Dossiers
from kg.model.foreign.names import DATAHUB, OPENLINEAGE
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading

_OF_DATAHUB = {"proposedSnapshot", "entityUrn", "aspectName", "entityKeyAspect"}
_OF_OPENLINEAGE = {"eventTime", "eventType", "schemaURL"}
MARKS = _OF_DATAHUB | _OF_OPENLINEAGE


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


def reader_for(tool: str, dossiers: Dossiers, resolver: Resolver) -> MessageReader:
    if tool == DATAHUB:
        from kg.formats.datahub import reader as datahub

        return datahub.Reader(dossiers, resolver)
    from kg.formats.openlineage import reader as openlineage

    return openlineage.Reader(dossiers, resolver)
