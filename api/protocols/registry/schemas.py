"""Schemas by id and guid, which come from memory, and what clients ask before they start."""

from collections.abc import Callable
from functools import partial

from starlette.responses import Response

from api.http.calls import Call
from api.http.openapi import named
from api.http.routing import Lane, Whole
from api.protocols.registry import protocol
from api.protocols.registry.protocol import MEDIA_TYPE, Limit, answer, form, list_of, page, shown
from kg.languages import LANGUAGES
from kg.ledger.schemas import Registered, SubjectVersion
from kg.registry.subjects import among, no_schema, number_in

routes = protocol.routes()

_TEXTS = list_of({"type": "string"})
_Answer = Response | partial[Response]
_Render = Callable[[Registered], Response]


def _served(call: Call, key: int | str, variant: str, render: _Render) -> _Answer:
    """An id never changes its meaning, so a client may keep the answer."""

    def respond(schema: Registered) -> Response:
        tag = f'"{schema.guid}-{schema.id}{"-s" * (variant == "serialized")}"'
        is_kept = tag in call.headers.get("if-none-match", "")
        response = Response(status_code=304) if is_kept else render(schema)
        caching = [
            (b"etag", tag.encode()),
            (b"cache-control", b"private, max-age=86400, immutable"),
        ]
        response.raw_headers += caching
        return response

    schema = call.state.registry.remembered(key)
    return respond(schema) if schema else partial(lambda: respond(_stored(call, key)))


def _stored(call: Call, key: int | str) -> Registered:
    schemas = call.ledger.schemas
    if schema := schemas.by_id(key) if isinstance(key, int) else schemas.by_guid(key):
        return schema
    raise no_schema(f"the id {key}" if isinstance(key, int) else f"the guid {key[:60]!r}")


def _id(text: str) -> int:
    if (number := number_in(text)) is None:
        raise no_schema(f"the id {text[:60]!r}")
    return number


@routes("GET /schemas/ids/{id}", "reader", Lane.LOOP, outlasts_outage=True, gives=form("Schema"))
def by_id(call: Call, id: str, format: str = "", fetch_max_id: bool = False) -> _Answer:
    """A schema. `format=serialized` gives Protobuf as a descriptor in base64."""
    if fetch_max_id:
        return partial(_with_highest_id, call, _id(id), format)
    return _served(call, _id(id), format, lambda found: answer(protocol.of_schema(found, format)))


def _with_highest_id(call: Call, schema_id: int, wanted_format: str) -> Response:
    document = protocol.of_schema(_stored(call, schema_id), wanted_format)
    return answer(document | {"maxId": call.ledger.schemas.highest_id})


@routes(
    "GET /schemas/guids/{guid}", "reader", Lane.LOOP, outlasts_outage=True, gives=form("Schema")
)
def by_guid(call: Call, guid: str, format: str = "") -> _Answer:
    """The same, by its guid."""
    key = guid.lower()
    return _served(call, key, format, lambda found: answer(protocol.of_schema(found, format)))


@routes(
    "GET /schemas/ids/{id}/schema",
    "reader",
    Lane.LOOP,
    outlasts_outage=True,
    gives={MEDIA_TYPE: {}},
)
def text(call: Call, id: str, format: str = "") -> _Answer:
    """A schema's text alone."""

    def render(schema: Registered) -> Response:
        return Response(protocol.text_of(schema, format), media_type=MEDIA_TYPE)

    return _served(call, _id(id), format, render)


def _uses(call: Call, schema_id: str, deleted: bool) -> list[SubjectVersion]:
    with call.state.registry.reading() as subjects:
        return among(call.ledger.schemas.uses(subjects.schema(_id(schema_id)).id), shown(deleted))


@routes("GET /schemas/ids/{id}/subjects", "reader", Lane.READ, gives=_TEXTS)
def subjects_of(
    call: Call, id: str, deleted: bool = False, offset: Whole = 0, limit: Limit = -1
) -> Response:
    """The subjects that hold a schema."""
    names = dict.fromkeys(each.subject for each in _uses(call, id, deleted))
    return answer(page([*names], offset, limit))


@routes("GET /schemas/ids/{id}/versions", "reader", Lane.READ, gives=list_of({"type": "object"}))
def versions_of(
    call: Call, id: str, deleted: bool = False, offset: Whole = 0, limit: Limit = -1
) -> Response:
    """The subjects and versions that hold a schema."""
    uses = page(_uses(call, id, deleted), offset, limit)
    return answer([{"subject": each.subject, "version": each.version} for each in uses])


@routes("GET /schemas", "reader", Lane.READ, gives=list_of(named("registry.Version")))
def every(
    call: Call,
    subject_prefix: str = "",
    deleted: bool = False,
    latest_only: bool = False,
    offset: Whole = 0,
    limit: Limit = -1,
) -> Response:
    """The versions of all subjects."""
    with call.state.registry.reading() as subjects:
        groups = (among(each, shown(deleted)) for each in subjects.grouped(subject_prefix))
        versions = [v for group in groups for v in (group[-1:] if latest_only else group)]
        return answer(
            [
                protocol.of_version(each, subjects.schema(each.schema_id), "")
                for each in page(versions, offset, limit)
            ]
        )


@routes("GET /schemas/types", "reader", Lane.LOOP, gives=_TEXTS)
def types(call: Call) -> Response:
    """The schema languages."""
    return answer(LANGUAGES)


@routes("GET /contexts", "reader", Lane.LOOP, gives=_TEXTS)
def contexts(call: Call) -> Response:
    """There is only the default context."""
    return answer(["."])


@routes("GET /associations/resources/{cluster}/{topic}", "reader", Lane.LOOP, gives=list_of({}))
def associations(call: Call, cluster: str, topic: str) -> Response:
    """There are none, so a client names the subject after its topic."""
    return answer([])


@routes("GET", "reader", Lane.LOOP, gives={MEDIA_TYPE: {"type": "object"}})
def root(call: Call) -> Response:
    """Empty. Tools call it to see that the registry is there."""
    return answer({})
