"""The reference of the ontology."""

from urllib.parse import quote

from starlette.responses import Response

from api.http.calls import Call
from api.http.routing import Lane
from api.web import rendering
from kg.model.lexicon import terms_of
from kg.model.model import Model

routes = rendering.routes("/ontology")


def address(model: Model, iri: str) -> str | None:
    """That of a term's entry, if it has one."""
    term = terms_of(model).get(iri)
    return f"/ontology#{quote(term.name, safe=':')}" if term else None


@routes("GET", "reader", Lane.READ)
def reference(call: Call) -> Response:
    model = call.ledger.model
    terms = sorted(terms_of(model).values(), key=lambda each: (each.label.casefold(), each.name))
    return rendering.page(
        call,
        "query/ontology.html",
        classes=[each for each in terms if each.is_class],
        properties=[each for each in terms if not each.is_class],
        known={each.name for each in terms},
        prefixes=model.prefixes,
    )
