"""Configuration and modes. Without a subject, they are the whole registry's."""

from starlette.responses import Response

from api.http.bodies import Body
from api.http.calls import Call
from api.http.routing import Lane, convert
from api.protocols.registry import protocol
from api.protocols.registry.protocol import answer, form
from kg.ledger.schemas import Setting
from kg.model.structure import Document
from kg.registry.operations import Configure
from kg.registry.subjects import EVERY_SUBJECT, check_name

routes = protocol.routes()

_CONFIG, _MODE = form("Config"), form("Mode")


def _read(call: Call, kind: Setting, subject: str, *, or_global: bool = True) -> Response:
    with call.state.registry.settings() as settings:
        return answer((settings.effective if or_global else settings.own)(kind, subject))


def _reset(call: Call, kind: Setting, subject: str) -> Response:
    return answer(call.writer.perform(Configure(subject, kind, None)))


def _configure(call: Call, body: Body, subject: str) -> Response:
    given = convert(body.json(), Document)
    call.writer.perform(Configure(subject, "config", given))
    return answer(given)


def _set_mode(call: Call, body: Body, subject: str, force: bool) -> Response:
    given = convert(body.json(), Document)
    call.writer.perform(Configure(subject, "mode", given, force))
    return answer(given)


@routes("GET /config", "reader", Lane.READ, gives=_CONFIG)
def config(call: Call) -> Response:
    """The level of compatibility of subjects that have none of their own."""
    return _read(call, "config", EVERY_SUBJECT)


@routes("PUT /config", "admin", Lane.WRITE, takes=_CONFIG, gives=_CONFIG)
def configure(call: Call, body: Body) -> Response:
    """Sets it."""
    return _configure(call, body, EVERY_SUBJECT)


@routes("DELETE /config", "admin", Lane.WRITE, gives=_CONFIG)
def reset_config(call: Call) -> Response:
    """Sets it back to BACKWARD, and returns what it was."""
    return _reset(call, "config", EVERY_SUBJECT)


@routes("GET /config/{subject}", "reader", Lane.READ, gives=_CONFIG)
def subject_config(call: Call, subject: str, default_to_global: bool = False) -> Response:
    """A subject's level of compatibility."""
    return _read(call, "config", subject, or_global=default_to_global)


@routes("PUT /config/{subject}", "editor", Lane.WRITE, takes=_CONFIG, gives=_CONFIG)
def configure_subject(call: Call, body: Body, subject: str) -> Response:
    """Sets it."""
    check_name(subject)
    return _configure(call, body, subject)


@routes("DELETE /config/{subject}", "editor", Lane.WRITE, gives=_CONFIG)
def reset_subject_config(call: Call, subject: str) -> Response:
    """Has it follow the registry's again, and returns what it was."""
    return _reset(call, "config", subject)


@routes("GET /mode", "reader", Lane.READ, gives=_MODE)
def mode(call: Call) -> Response:
    """The mode of subjects that have none of their own."""
    return _read(call, "mode", EVERY_SUBJECT)


@routes("PUT /mode", "admin", Lane.WRITE, takes=_MODE, gives=_MODE)
def set_mode(call: Call, body: Body, force: bool = False) -> Response:
    """Sets it. Where there are schemas, IMPORT needs `force`."""
    return _set_mode(call, body, EVERY_SUBJECT, force)


@routes("GET /mode/{subject}", "reader", Lane.READ, gives=_MODE)
def subject_mode(call: Call, subject: str, default_to_global: bool = False) -> Response:
    """A subject's mode."""
    return _read(call, "mode", subject, or_global=default_to_global)


@routes("PUT /mode/{subject}", "admin", Lane.WRITE, takes=_MODE, gives=_MODE)
def set_subject_mode(call: Call, body: Body, subject: str, force: bool = False) -> Response:
    """Sets it."""
    check_name(subject)
    return _set_mode(call, body, subject, force)


@routes("DELETE /mode/{subject}", "admin", Lane.WRITE, gives=_MODE)
def reset_subject_mode(call: Call, subject: str) -> Response:
    """Has it follow the registry's again, and returns what it was."""
    return _reset(call, "mode", subject)
