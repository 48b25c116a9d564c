"""One entity as RDF, for a client whose `Accept` asks for it."""

from starlette.responses import Response

from kg.model.entities import Entity
from kg.operations.files import RDF_MEDIA_TYPES, GetTriples
from kg.operations.view import View

from .calls import Call
from .responses import JSON

_OFFERED = [JSON, *RDF_MEDIA_TYPES]


def wanted(call: Call) -> str | None:
    """The media type that the client prefers, if that is an RDF syntax."""
    media_type = call.preferred(_OFFERED)
    return media_type if media_type in RDF_MEDIA_TYPES else None


def response(view: View, entity: Entity, media_type: str, base_iri: str | None = None) -> Response:
    """With `base_iri`, it answers a link, and has the entity's lineage for the client to follow."""
    triples = GetTriples(entity, media_type, base_iri, with_lineage=base_iri is not None)
    return Response(triples.run(view), media_type=media_type)
