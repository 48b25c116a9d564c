"""Schemas by id and guid, which come from memory, and what clients ask before they start."""

from collections.abc import Callable
from functools import partial

from starlette.responses import Response

from kg.model.structure import Document
from kg.model.subjects import LANGUAGES, StoredSchema, SubjectVersion
from kg.registry.subjects import among, no_schema, number_in

from ...http.calls import Call
from ...http.openapi import named
from ...http.parameters import Whole
from . import bodies
from .bodies import MEDIA_TYPE, Limit, answer, described, page, shown

router = bodies.new_router()

_TEXTS = {MEDIA_TYPE: list[str]}
_Reply = Response | partial[Response]
_Render = Callable[[StoredSchema], Response]


def _served(call: Call, key: int | str, variant: str, render: _Render) -> _Reply:
    """An id never changes its meaning, so a client may keep the answer."""

    def respond(schema: StoredSchema) -> Response:
        tag = f'"{schema.guid}-{schema.id}{"-s" * (variant == "serialized")}"'
        is_kept = tag in call.headers.get("if-none-match", "")
        response = Response(status_code=304) if is_kept else render(schema)
        caching = [
            (b"etag", tag.encode()),
            (b"cache-control", b"private, max-age=86400, immutable"),
        ]
        response.raw_headers += caching
        return response

    with call.session.view(snapshot=False) as view:
        schema = view.subjects.in_memory(key)
    return respond(schema) if schema else partial(lambda: respond(_stored(call, key)))


def _stored(call: Call, key: int | str) -> StoredSchema:
    with call.session.view(snapshot=False) as view:
        return view.subjects.schema(key)


def _id(text: str) -> int:
    if (number := number_in(text)) is None:
        raise no_schema(f"the id {text[:60]!r}")
    return number


@router.get("/schemas/ids/{id}", pool="loop", outlasts_outage=True, gives=described(bodies.Schema))
def by_id(call: Call, id: str, format: str = "", fetch_max_id: bool = False) -> _Reply:
    """A schema. `format=serialized` gives Protobuf as a descriptor in base64."""
    if fetch_max_id:
        return partial(_with_highest_id, call, _id(id), format)
    return _served(call, _id(id), format, lambda found: answer(bodies.of_schema(found, format)))


def _with_highest_id(call: Call, schema_id: int, wanted_format: str) -> Response:
    with call.session.view() as view:
        schema = bodies.of_schema(view.subjects.schema(schema_id), wanted_format)
        schema["maxId"] = view.subjects.highest_id
    return answer(schema)


@router.get(
    "/schemas/guids/{guid}", pool="loop", outlasts_outage=True, gives=described(bodies.Schema)
)
def by_guid(call: Call, guid: str, format: str = "") -> _Reply:
    """The same, by its guid."""
    key = guid.lower()
    return _served(call, key, format, lambda found: answer(bodies.of_schema(found, format)))


@router.get(
    "/schemas/ids/{id}/schema",
    pool="loop",
    outlasts_outage=True,
    gives={MEDIA_TYPE: {}},
)
def text(call: Call, id: str, format: str = "") -> _Reply:
    """A schema's text alone."""

    def render(schema: StoredSchema) -> Response:
        return Response(bodies.text_of(schema, format), media_type=MEDIA_TYPE)

    return _served(call, _id(id), format, render)


def _uses(call: Call, schema_id: str, deleted: bool) -> list[SubjectVersion]:
    with call.session.view() as view:
        return among(view.subjects.uses(_id(schema_id)), shown(deleted))


@router.get("/schemas/ids/{id}/subjects", gives=_TEXTS)
def subjects_of(
    call: Call, id: str, deleted: bool = False, offset: Whole = 0, limit: Limit = -1
) -> Response:
    """The subjects that hold a schema."""
    names = dict.fromkeys(each.subject for each in _uses(call, id, deleted))
    return answer(page([*names], offset, limit))


@router.get("/schemas/ids/{id}/versions", gives={MEDIA_TYPE: list[Document]})
def versions_of(
    call: Call, id: str, deleted: bool = False, offset: Whole = 0, limit: Limit = -1
) -> Response:
    """The subjects and versions that hold a schema."""
    uses = page(_uses(call, id, deleted), offset, limit)
    return answer([{"subject": each.subject, "version": each.version} for each in uses])


@router.get("/schemas", gives={MEDIA_TYPE: {"type": "array", "items": named("registry.Version")}})
def every(
    call: Call,
    subject_prefix: str = "",
    deleted: bool = False,
    latest_only: bool = False,
    offset: Whole = 0,
    limit: Limit = -1,
) -> Response:
    """The versions of all subjects."""
    with call.session.view() as view:
        groups = (among(each, shown(deleted)) for each in view.subjects.grouped(subject_prefix))
        versions = [v for group in groups for v in (group[-1:] if latest_only else group)]
        return answer(
            [
                bodies.of_version(each, view.subjects.schema(each.schema_id), "")
                for each in page(versions, offset, limit)
            ]
        )


@router.get("/schemas/types", pool="loop", gives=_TEXTS)
def types() -> Response:
    """The schema languages."""
    return answer(LANGUAGES)


@router.get("/contexts", pool="loop", gives=_TEXTS)
def contexts() -> Response:
    """There is only the default context."""
    return answer(["."])


@router.get(
    "/associations/resources/{cluster}/{topic}", pool="loop", gives={MEDIA_TYPE: list[Document]}
)
def associations(cluster: str, topic: str) -> Response:
    """There are none, so a client names the subject after its topic."""
    return answer([])


@router.get("", pool="loop", gives={MEDIA_TYPE: {"type": "object"}})
def root() -> Response:
    """Empty. Tools call it to see that the registry is there."""
    return answer({})
