"""Writes that come by another tool's protocol, which has no answer for each item."""

import logging
from collections.abc import Sequence

from api.http.calls import Call
from kg import RefusedError
from kg.formats.messages import Message
from kg.formats.source_state import PASSED_OVER
from kg.model.reports import IngestReport
from kg.writing.requests import IngestOptions

_log = logging.getLogger("catagraph.http")


def store(call: Call, tool: str, messages: Sequence[object]) -> IngestReport:
    """Its clients show no warning, so those go to the log too."""
    given = [Message(tool, each) for each in messages]
    report = call.catalog.ingest(given, IngestOptions(atomic=True))
    if report.refused:
        raise RefusedError(report.refused)
    for warning in report.warnings:
        if not warning.message.startswith(PASSED_OVER):
            _log.warning(warning.detail, extra={"entity": warning.entity})
    return report
