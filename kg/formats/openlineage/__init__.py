"""OpenLineage's events. They add up to a state for each job and dataset, which gives records."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kg.findings import Finding
from kg.formats.messages import MessageFormat, MessageReader
from kg.model.foreign.names import OPENLINEAGE
from kg.model.foreign.resolver import Resolver
from kg.model.structure import Document

if TYPE_CHECKING:
    from kg.formats.source_state import SourceStates


class OpenLineageFormat(MessageFormat):
    tool = OPENLINEAGE
    keys = ("eventTime", "eventType", "schemaURL")

    @classmethod
    def claims(cls, data: Document) -> bool:
        return "entityType" not in data

    @classmethod
    def lacking(cls, data: Document) -> Iterator[Finding]:
        from kg.formats.openlineage.events import lacking

        message = "missing, and OpenLineage requires it. Add it."
        return (Finding(message, path, "an OpenLineage event") for path in lacking(data))

    def new_reader(self, states: "SourceStates", resolver: Resolver) -> MessageReader:
        from kg.formats.openlineage.reader import OpenLineageReader

        return OpenLineageReader(states, resolver)
