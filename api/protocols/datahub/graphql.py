"""The GraphQL endpoint."""

from typing import Any

import msgspec

from api.http.bodies import Body
from api.http.calls import Call
from api.http.routing import Lane, Routes, convert
from api.protocols.datahub.reading import OBJECT
from kg.model.structure import Document

routes = Routes("", "DataHub", protocol="datahub", is_lenient=True)


class _Request(msgspec.Struct, rename="camel"):
    query: str
    variables: dict[str, Any] | None = None
    operation_name: str | None = None


@routes("POST /datahub/api/graphql", "reader", Lane.PROJECTED, takes=OBJECT, gives=OBJECT)
@routes("POST /api/graphql", "reader", Lane.PROJECTED, takes=OBJECT, gives=OBJECT)
def answer(call: Call, body: Body) -> Document:
    """Search, datasets and lineage, as DataHub's GraphQL has them. A wrong query gives `errors`."""
    from api.protocols.datahub.execution import execute  # graphql-core is slow to import.

    request = convert(body.json(), _Request)
    return execute(call, request.query, request.variables, request.operation_name)
