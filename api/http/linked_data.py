"""One entity as RDF, for a client whose `Accept` asks for it."""

import io

from starlette.responses import Response

from kg.formats.export.options import FORMATS, Job
from kg.model.entities import Entity
from kg.operations.view import View

from .calls import Call
from .responses import JSON

SYNTAXES = {each.media_type: each for each in FORMATS.values() if each.is_graph}
_OFFERED = [JSON, *SYNTAXES]


def wanted(call: Call) -> str | None:
    """The media type, if it is one of RDF."""
    media_type = call.preferred(_OFFERED)
    return media_type if media_type in SYNTAXES else None


def response(view: View, entity: Entity, media_type: str, base_iri: str | None = None) -> Response:
    from kg.formats.export.native import compacted

    stream = io.BytesIO()
    job = Job([entity], view.directory, stream, base_iri)
    if SYNTAXES[media_type] is FORMATS["jsonld"]:
        stream.write(compacted(entity, job))
    else:
        SYNTAXES[media_type].write(job)
    return Response(stream.getvalue(), media_type=media_type)
