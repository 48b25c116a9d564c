"""Subjects: their versions, their configuration and their modes."""

from urllib.parse import unquote

from starlette.responses import Response

from kg import UsageError
from kg.model.structure import Document
from kg.model.subjects import Setting, SubjectVersion
from kg.operations.registry import (
    CheckCompatibility,
    Configure,
    DeleteVersions,
    LookUpSchema,
    Register,
)
from kg.registry.subjects import EVERY_SUBJECT, Subjects, among, check_name, version_number

from ...http.bodies import Body
from ...http.calls import Call
from ...http.parameters import Whole, convert
from .. import tool_session
from . import bodies
from .bodies import MEDIA_TYPE, Limit, answer, described, page, shown

router = bodies.new_router()

_NUMBERS = {MEDIA_TYPE: list[int]}
_CHECK = {"takes": described(bodies.Request), "gives": described(bodies.CompatibilityCheck)}
_CONFIG, _MODE = described(bodies.Config), described(bodies.Mode)
_ONE = "/subjects/{subject}/versions/{version}"


def _version_response(subjects: Subjects, version: SubjectVersion, wanted_format: str) -> Response:
    return answer(bodies.of_version(version, subjects.schema(version.schema_id), wanted_format))


def _service(call: Call) -> str | None:
    """The service in which a subject's topic is created, if none has its name."""
    return call.state.settings.registry_service or None


@router.get("/subjects", gives={MEDIA_TYPE: list[str]})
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
    with call.session.view() as view:
        found = view.subjects.names(subject_prefix, shown(deleted, deleted_only, deleted_only_))
    return answer(page(found, offset, limit))


@router.get("/subjects/{subject}/versions", gives=_NUMBERS)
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
    with call.session.view() as view:
        found = among(
            view.subjects.versions(subject, "live" if wanted == "live" else "all"), wanted
        )
    return answer(page([each.version for each in found], offset, limit))


@router.get(_ONE, gives=described(bodies.Version))
def one(
    call: Call, subject: str, version: str, deleted: bool = False, format: str = ""
) -> Response:
    """A version, by its number or as `latest`."""
    with call.session.view() as view:
        found = view.subjects.version(subject, version_number(version), shown(deleted))
        return _version_response(view.subjects, found, format)


@router.get(f"{_ONE}/schema", gives={MEDIA_TYPE: {}})
def text(
    call: Call, subject: str, version: str, deleted: bool = False, format: str = ""
) -> Response:
    """A version's text alone."""
    with call.session.view() as view:
        found = view.subjects.version(subject, version_number(version), shown(deleted))
        schema = view.subjects.schema(found.schema_id)
    return Response(bodies.text_of(schema, format), media_type=MEDIA_TYPE)


@router.get(f"{_ONE}/referencedby", gives=_NUMBERS)
def referrers(
    call: Call,
    subject: str,
    version: str,
    deleted: bool = False,
    offset: Whole = 0,
    limit: Limit = -1,
) -> Response:
    """The ids of the schemas that refer to a version."""
    with call.session.view() as view:
        found = view.subjects.version(subject, version_number(version), shown(deleted))
        uses = among(view.subjects.referrers(subject, found.version), shown(deleted))
    return answer(page(sorted({each.schema_id for each in uses}), offset, limit))


@router.get("/subjects/{subject}/metadata", gives=described(bodies.Version))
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
    with call.session.view() as view:
        found = view.subjects.with_metadata(subject, wanted, shown(deleted))
        return _version_response(view.subjects, found, format)


@router.post(
    "/subjects/{subject}", takes=described(bodies.Request), gives=described(bodies.Version)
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
    request = bodies.parse_request(subject, body, normalize=normalize)
    with call.session.view() as view:
        found = LookUpSchema(request, shown(deleted)).run(view)
        return _version_response(view.subjects, found, format)


@router.post(
    "/subjects/{subject}/versions",
    role="editor",
    pool="write",
    takes=described(bodies.Request),
    gives=described(bodies.RegisteredId),
)
def register(call: Call, body: Body, subject: str, normalize: bool = False) -> Response:
    """Adds a version, unless the subject holds this schema already."""
    request = bodies.parse_request(subject, body, normalize=normalize)
    version = tool_session(call).run(Register(request, _service(call)))
    with call.session.view() as view:
        schema = view.subjects.schema(version.schema_id)
    return answer(bodies.RegisteredId(id=schema.id, guid=schema.guid, version=version.version))


@router.post("/compatibility/subjects/{subject}/versions", pool="projected", **_CHECK)
def check(call: Call, body: Body, subject: str, normalize: bool = False) -> Response:
    """Whether a schema could be registered, and if not, why and who it would hit."""
    request = bodies.parse_request(subject, body, normalize=normalize)
    return _check(call, CheckCompatibility(request))


@router.post(f"/compatibility{_ONE}", pool="projected", **_CHECK)
def check_against(
    call: Call, body: Body, subject: str, version: str, normalize: bool = False
) -> Response:
    """The same, against one version."""
    request = bodies.parse_request(subject, body, normalize=normalize)
    return _check(call, CheckCompatibility(request, version_number(version) or "latest"))


def _check(call: Call, operation: CheckCompatibility) -> Response:
    result = call.session.run(operation)
    summary = {"is_compatible": not result.conflicts, "messages": [*result.lines()]}
    return answer(summary | result.details())


@router.delete("/subjects/{subject}", role="editor", pool="write", gives=_NUMBERS)
def delete(call: Call, subject: str, permanent: bool = False) -> Response:
    """Deletes a subject softly, or a soft-deleted one for good."""
    operation = DeleteVersions(subject, None, True, permanent, _service(call))
    return answer(tool_session(call).run(operation))


@router.delete(_ONE, role="editor", pool="write", gives={MEDIA_TYPE: {"type": "integer"}})
def delete_one(call: Call, subject: str, version: str, permanent: bool = False) -> Response:
    """The same for one version."""
    number, service = version_number(version), _service(call)
    operation = DeleteVersions(subject, number, False, permanent, service)
    return answer(tool_session(call).run(operation)[0])


def _setting(call: Call, kind: Setting, subject: str, *, or_global: bool = True) -> Response:
    with call.session.view() as view:
        settings = view.subjects.settings
        return answer((settings.effective if or_global else settings.own)(kind, subject))


def _set(call: Call, kind: Setting, subject: str, body: Body, *, force: bool = False) -> Response:
    given = convert(body.json(), Document)
    tool_session(call).run(Configure(subject, kind, given, force))
    return answer(given)


def _reset(call: Call, kind: Setting, subject: str) -> Response:
    return answer(tool_session(call).run(Configure(subject, kind, None)))


@router.get("/config", gives=_CONFIG)
def config(call: Call) -> Response:
    """The level of compatibility of subjects that have none of their own."""
    return _setting(call, "config", EVERY_SUBJECT)


@router.put("/config", role="admin", pool="write", takes=_CONFIG, gives=_CONFIG)
def configure(call: Call, body: Body) -> Response:
    """Sets it."""
    return _set(call, "config", EVERY_SUBJECT, body)


@router.delete("/config", role="admin", pool="write", gives=_CONFIG)
def reset_config(call: Call) -> Response:
    """Sets it back to BACKWARD, and returns what it was."""
    return _reset(call, "config", EVERY_SUBJECT)


@router.get("/config/{subject}", gives=_CONFIG)
def subject_config(call: Call, subject: str, default_to_global: bool = False) -> Response:
    """A subject's level of compatibility."""
    return _setting(call, "config", subject, or_global=default_to_global)


@router.put("/config/{subject}", role="editor", pool="write", takes=_CONFIG, gives=_CONFIG)
def configure_subject(call: Call, body: Body, subject: str) -> Response:
    """Sets it."""
    check_name(subject)
    return _set(call, "config", subject, body)


@router.delete("/config/{subject}", role="editor", pool="write", gives=_CONFIG)
def reset_subject_config(call: Call, subject: str) -> Response:
    """Has it follow the registry's again, and returns what it was."""
    return _reset(call, "config", subject)


@router.get("/mode", gives=_MODE)
def mode(call: Call) -> Response:
    """The mode of subjects that have none of their own."""
    return _setting(call, "mode", EVERY_SUBJECT)


@router.put("/mode", role="admin", pool="write", takes=_MODE, gives=_MODE)
def set_mode(call: Call, body: Body, force: bool = False) -> Response:
    """Sets it. Where there are schemas, IMPORT needs `force`."""
    return _set(call, "mode", EVERY_SUBJECT, body, force=force)


@router.get("/mode/{subject}", gives=_MODE)
def subject_mode(call: Call, subject: str, default_to_global: bool = False) -> Response:
    """A subject's mode."""
    return _setting(call, "mode", subject, or_global=default_to_global)


@router.put("/mode/{subject}", role="admin", pool="write", takes=_MODE, gives=_MODE)
def set_subject_mode(call: Call, body: Body, subject: str, force: bool = False) -> Response:
    """Sets it."""
    check_name(subject)
    return _set(call, "mode", subject, body, force=force)


@router.delete("/mode/{subject}", role="admin", pool="write", gives=_MODE)
def reset_subject_mode(call: Call, subject: str) -> Response:
    """Has it follow the registry's again, and returns what it was."""
    return _reset(call, "mode", subject)
