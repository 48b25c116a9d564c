"""Subjects and their versions: reading, trying, registering and deleting."""

from urllib.parse import unquote

from starlette.responses import Response

from api.http.bodies import Body
from api.http.calls import Call
from api.http.routing import Lane, Whole
from api.protocols.registry import protocol
from api.protocols.registry.protocol import MEDIA_TYPE, Limit, answer, form, list_of, page, shown
from kg import UsageError
from kg.ledger.schemas import SubjectVersion
from kg.registry.dependants import Compatibility
from kg.registry.operations import DeleteVersions, Register
from kg.registry.subjects import among, version_number

routes = protocol.routes()

_NUMBERS = list_of({"type": "integer"})
_TRIES = {"takes": form("Request"), "gives": form("Verdict")}
_ONE = "/subjects/{subject}/versions/{version}"


def _described(call: Call, version: SubjectVersion, wanted_format: str) -> Response:
    with call.state.registry.reading() as subjects:
        schema = subjects.schema(version.schema_id)
    return answer(protocol.of_version(version, schema, wanted_format))


@routes("GET /subjects", "reader", Lane.READ, gives=list_of({"type": "string"}))
def names(
    call: Call,
    subject_prefix: str = "",
    deleted: bool = False,
    deleted_only: bool = False,
    deleted_only_: bool = False,
    offset: Whole = 0,
    limit: Limit = -1,
) -> Response:
    """The subjects' names. Clients spell `deletedOnly` in two ways."""
    with call.state.registry.reading() as subjects:
        found = subjects.names(subject_prefix, shown(deleted, deleted_only, deleted_only_))
    return answer(page(found, offset, limit))


@routes("GET /subjects/{subject}/versions", "reader", Lane.READ, gives=_NUMBERS)
def versions(
    call: Call,
    subject: str,
    deleted: bool = False,
    deleted_only: bool = False,
    deleted_only_: bool = False,
    offset: Whole = 0,
    limit: Limit = -1,
) -> Response:
    """The numbers of a subject's versions."""
    wanted = shown(deleted, deleted_only, deleted_only_)
    with call.state.registry.reading() as subjects:
        found = among(subjects.versions(subject, "live" if wanted == "live" else "all"), wanted)
    return answer(page([each.version for each in found], offset, limit))


@routes(f"GET {_ONE}", "reader", Lane.READ, gives=form("Version"))
def one(
    call: Call, subject: str, version: str, deleted: bool = False, format: str = ""
) -> Response:
    """A version, by its number or as `latest`."""
    with call.state.registry.reading() as subjects:
        found = subjects.version(subject, version_number(version), shown(deleted))
        return _described(call, found, format)


@routes(f"GET {_ONE}/schema", "reader", Lane.READ, gives={MEDIA_TYPE: {}})
def text(
    call: Call, subject: str, version: str, deleted: bool = False, format: str = ""
) -> Response:
    """A version's text alone."""
    with call.state.registry.reading() as subjects:
        found = subjects.version(subject, version_number(version), shown(deleted))
        schema = subjects.schema(found.schema_id)
    return Response(protocol.text_of(schema, format), media_type=MEDIA_TYPE)


@routes(f"GET {_ONE}/referencedby", "reader", Lane.READ, gives=_NUMBERS)
def referrers(
    call: Call,
    subject: str,
    version: str,
    deleted: bool = False,
    offset: Whole = 0,
    limit: Limit = -1,
) -> Response:
    """The ids of the schemas that refer to a version."""
    with call.state.registry.reading() as subjects:
        found = subjects.version(subject, version_number(version), shown(deleted))
        uses = among(call.ledger.schemas.referrers(subject, found.version), shown(deleted))
    return answer(page(sorted({each.schema_id for each in uses}), offset, limit))


@routes("GET /subjects/{subject}/metadata", "reader", Lane.READ, gives=form("Version"))
def with_metadata(
    call: Call,
    subject: str,
    key: tuple[str, ...] = (),
    value: tuple[str, ...] = (),
    deleted: bool = False,
    format: str = "",
) -> Response:
    """The latest version whose metadata has these properties."""
    if len(key) != len(value):
        raise UsageError("Give one value for each key.")
    # The Python client encodes them twice.
    wanted = dict(zip(map(unquote, key), map(unquote, value), strict=True))
    with call.state.registry.reading() as subjects:
        return _described(call, subjects.with_metadata(subject, wanted, shown(deleted)), format)


@routes(
    "POST /subjects/{subject}", "reader", Lane.READ, takes=form("Request"), gives=form("Version")
)
def look_up(
    call: Call,
    body: Body,
    subject: str,
    normalize: bool = False,
    deleted: bool = False,
    format: str = "",
) -> Response:
    """The version of a subject that holds this schema."""
    offer = protocol.offer(subject, body, normalize=normalize)
    return _described(call, call.state.registry.look_up(offer, shown(deleted)), format)


@routes(
    "POST /subjects/{subject}/versions",
    "editor",
    Lane.WRITE,
    takes=form("Request"),
    gives=form("Registered"),
)
def register(call: Call, body: Body, subject: str, normalize: bool = False) -> Response:
    """Adds a version, unless the subject holds this schema already."""
    offer, registry = protocol.offer(subject, body, normalize=normalize), call.state.registry
    version = call.writer.perform(Register(offer, registry.service))
    with registry.reading() as subjects:
        schema = subjects.schema(version.schema_id)
    return answer({"id": schema.id, "guid": schema.guid, "version": version.version})


def _told(verdict: Compatibility) -> Response:
    told = {"is_compatible": not verdict.conflicts, "messages": [*verdict.lines()]}
    return answer(told | protocol.details(verdict))


@routes("POST /compatibility/subjects/{subject}/versions", "reader", Lane.PROJECTED, **_TRIES)
def test(call: Call, body: Body, subject: str, normalize: bool = False) -> Response:
    """Whether a schema could be registered, and if not, why and who it would hit."""
    offer = protocol.offer(subject, body, normalize=normalize)
    return _told(call.state.registry.test(offer))


@routes(f"POST /compatibility{_ONE}", "reader", Lane.PROJECTED, **_TRIES)
def test_one(
    call: Call, body: Body, subject: str, version: str, normalize: bool = False
) -> Response:
    """The same, against one version."""
    offer = protocol.offer(subject, body, normalize=normalize)
    return _told(call.state.registry.test_against(offer, version_number(version)))


@routes("DELETE /subjects/{subject}", "editor", Lane.WRITE, gives=_NUMBERS)
def delete(call: Call, subject: str, permanent: bool = False) -> Response:
    """Deletes a subject softly, or a soft-deleted one for good."""
    operation = DeleteVersions(subject, None, True, permanent, call.state.registry.service)
    return answer(call.writer.perform(operation))


@routes(f"DELETE {_ONE}", "editor", Lane.WRITE, gives={MEDIA_TYPE: {"type": "integer"}})
def delete_one(call: Call, subject: str, version: str, permanent: bool = False) -> Response:
    """The same for one version."""
    number, service = version_number(version), call.state.registry.service
    operation = DeleteVersions(subject, number, False, permanent, service)
    return answer(call.writer.perform(operation)[0])
