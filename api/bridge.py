"""The sub-applications that have yet to move to their own packages."""

from pathlib import Path

from starlette.types import Scope

from api.http import openapi
from api.http.application import SubApplication
from api.http.routing import OWN
from api.protocols import openlineage as openlineage_routes
from api.protocols import sparql as sparql_routes
from api.protocols.datahub import graphql
from api.protocols.datahub import reading as datahub_reading
from api.protocols.datahub import writing as datahub_writing
from api.protocols.openmetadata import table as openmetadata_table
from api.protocols.openmetadata.quirks import mended
from api.protocols.openmetadata.schemas import schemas
from api.protocols.registry import protocol as registry_protocol
from api.protocols.registry import schemas as registry_schemas
from api.protocols.registry import settings as registry_settings
from api.protocols.registry import subjects as registry_subjects

_API = Path(__file__).parent


# protocols
sparql = SubApplication(OWN, ["/sparql"], [sparql_routes.routes])
openlineage = SubApplication(
    "openlineage", ["/api/v1/lineage"], [openlineage_routes.routes], methods=["POST"]
)
datahub = SubApplication(
    "datahub",
    ["/datahub", "/api/graphql"],
    [datahub_writing.routes, datahub_reading.routes, graphql.routes],
)


def _basic_as_bearer(scope: Scope) -> None:
    def repaired(value: bytes) -> bytes:
        headers = registry_protocol.with_bearer({"authorization": value.decode("latin-1")})
        return headers["authorization"].encode()

    scope["headers"] = [
        (k, repaired(v) if k == b"authorization" else v) for k, v in scope["headers"]
    ]


registry = SubApplication(
    registry_protocol.REGISTRY,
    ["/registry"],
    [registry_subjects.routes, registry_schemas.routes, registry_settings.routes],
    repair=_basic_as_bearer,
    error_response=lambda call, error, status: registry_protocol.response_to(error, status),
    error_content=registry_protocol.form("Error"),
    owns_unknown_paths=True,
    schemas=lambda model: openapi.read_yaml(_API / "protocols/registry/schemas.yaml"),
)


def _repair_url(scope: Scope) -> None:
    scope["raw_path"], scope["query_string"] = mended(scope["raw_path"], scope["query_string"])


openmetadata = SubApplication(
    "openmetadata", ["/api/v1"], openmetadata_table.ROUTERS, repair=_repair_url, schemas=schemas
)
