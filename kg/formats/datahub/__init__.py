"""DataHub's aspects: stored as they came, read into records, and written out again."""

from typing import TYPE_CHECKING

from kg.formats.messages import MessageFormat, MessageReader
from kg.model.foreign.names import DATAHUB
from kg.model.foreign.resolver import Resolver

if TYPE_CHECKING:
    from kg.formats.source_state import SourceStates


class DataHubFormat(MessageFormat):
    tool = DATAHUB
    keys = ("proposedSnapshot", "entityUrn", "aspectName", "entityKeyAspect")

    def new_reader(self, states: "SourceStates", resolver: Resolver) -> MessageReader:
        from kg.formats.datahub.reader import DataHubReader

        return DataHubReader(states, resolver)
