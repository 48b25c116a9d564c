"""Other tools' protocols. Each is a sub-application with its own quirks and its own error body."""

import logging
from collections.abc import Sequence
from typing import Any

import msgspec

from kg import IngestReport
from kg.model.structure import Document
from kg.operations.base import Session
from kg.operations.ingestion import StoreMessages

from ..http.calls import Call

_log = logging.getLogger("catagraph.http")


def tool_session(call: Call) -> Session:
    """Runs operations as the caller. With no token, the author is named after the protocol."""
    actor = call.caller.acting_by(call.protocol, unnamed=call.protocol)
    return call.state.runtime.session(actor, call.warnings.append)


def store_messages(call: Call, messages: Sequence[object]) -> IngestReport:
    """Stores all or none. The protocols' clients show no warnings, so those go to the log too."""
    report, notable = call.session.run(StoreMessages(call.protocol, messages))
    for warning in notable:
        _log.warning(warning.detail, extra={"entity": warning.entity})
    return report


def schemas_of(prefix: str, types: Sequence[Any]) -> Document:
    """The JSON Schemas of some types and their parts, each named `prefix.ClassName`."""
    template = f"#/components/schemas/{prefix}.{{name}}"
    _, found = msgspec.json.schema_components(types, ref_template=template)
    return {f"{prefix}.{name}": schema for name, schema in found.items()}
