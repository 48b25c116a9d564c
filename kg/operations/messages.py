"""Storing what another tool has sent by its own protocol."""

from collections.abc import Sequence

from kg.errors import RefusedError
from kg.findings import Finding
from kg.formats.messages import Message
from kg.formats.source_state import PASSED_OVER
from kg.model.reports import IngestReport
from kg.operations.base import ReadModifyWrite, Session
from kg.operations.ingestion import Ingest
from kg.operations.view import View


class StoreMessages(ReadModifyWrite[tuple[IngestReport, list[Finding]]], frozen=True):
    """Adds OpenLineage's events or DataHub's proposals to what their source has sent before.

    It stores all or none. Returns the report, and those of its warnings that are not routine.
    """

    tool: str
    messages: Sequence[object]

    def run(self, view: View, session: Session) -> tuple[IngestReport, list[Finding]]:
        inputs = [Message(self.tool, each) for each in self.messages]
        report = session.run(Ingest(inputs, atomic=True))
        if report.refused:
            raise RefusedError(report.refused)
        return report, [w for w in report.warnings if not w.message.startswith(PASSED_OVER)]
