"""The list of routes, as a page."""

from collections import defaultdict

from starlette.responses import Response

from api.http.calls import Call
from api.web import rendering
from kg.model.structure import Document


def routes_page(call: Call, document: Document) -> Response:
    sections = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, each in operations.items():
            sections[each["tags"][0]].append((method, path, each))
    return rendering.page(call, "routes.html", sections=sections)
