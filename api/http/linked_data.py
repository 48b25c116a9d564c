"""One entity as RDF, for a client whose `Accept` asks for it."""

import io

from starlette.responses import Response

from api.http.calls import Call
from api.http.responses import JSON
from kg.formats import export
from kg.formats.export import ExportFormat
from kg.model.entities import Entity

MEDIA_TYPES: dict[ExportFormat, str] = {
    "jsonld": "application/ld+json",
    "turtle": "text/turtle",
    "ntriples": "application/n-triples",
    "jsonl": "application/jsonl",
}
FORMATS = {media_type: name for name, media_type in MEDIA_TYPES.items() if name != "jsonl"}
_OFFERED = [JSON, *FORMATS]


def wanted(call: Call) -> ExportFormat | None:
    return FORMATS.get(call.preferred(_OFFERED) or JSON)


def response(call: Call, entity: Entity, syntax: ExportFormat) -> Response:
    stream = io.BytesIO()
    export.WRITERS[syntax]([entity], call.ledger.entity, stream)
    return Response(stream.getvalue(), media_type=MEDIA_TYPES[syntax])
