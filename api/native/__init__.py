"""The routes under /api/kg. Most are made from the table of operations, and need no code here."""

from collections.abc import Iterable

from kg.operations.base import PREFIX, Spec, table

from ..http.application import SubApplication
from ..http.routing import OWN, Route, Router
from .generated import route_for
from .handwritten import RESPONDERS, router


def application(specs: Iterable[Spec]) -> SubApplication:
    """Serves these operations, and the routes that are written by hand."""
    made = Router(PREFIX, "")
    by_hand = {(route.method, route.path) for route in router.routes if isinstance(route, Route)}
    made.routes += [
        route_for(spec, *RESPONDERS.get(spec.type, ()))
        for spec in specs
        if spec.path.startswith(PREFIX) and (spec.method, spec.path) not in by_hand
    ]
    return SubApplication(OWN, [PREFIX], [made, router])


app = application(table().values())
