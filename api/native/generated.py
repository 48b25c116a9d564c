"""Makes a route from an operation's row in the table."""

import inspect
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import asdict

from kg.model.structure import Document
from kg.operations import wire
from kg.operations.base import Operation, Parameter, Spec

from ..http.bodies import Body
from ..http.calls import Call
from ..http.openapi import json_list_of
from ..http.parameters import Whole, convert, public_name
from ..http.responses import JSON
from ..http.routing import Content, Handler, Route

_FILE = {"type": "string", "format": "binary"}
_UPLOAD = dict.fromkeys([*wire.UPLOAD_SUFFIXES, wire.ARCHIVE], _FILE) | json_list_of("Record")
_Via = Annotated[Literal["mcp"] | None, msgspec.Meta(description="An assistant makes this write.")]


class EntityDocument(msgspec.Struct, rename="camel", kw_only=True):
    """A record with the fields that the catalog manages, or one of its columns."""

    entity_type: str | msgspec.UnsetType = msgspec.UNSET
    id: str | msgspec.UnsetType = msgspec.UNSET
    name: str
    fully_qualified_name: str
    version: int | msgspec.UnsetType = msgspec.UNSET
    updated_at: int | msgspec.UnsetType = msgspec.UNSET
    updated_by: str | msgspec.UnsetType = msgspec.UNSET
    deleted: bool | msgspec.UnsetType = msgspec.UNSET


def route_for(spec: Spec, respond: Handler | None = None, gives: Content | None = None) -> Route:
    """`respond` takes the call and the operation, and its other parameters join the route's.

    Without it, the response is the operation's result as JSON.
    """
    respond = respond or _as_json
    own = [*inspect.signature(respond).parameters.values()][2:]
    fields = {_argument(each): each for each in spec.parameters if each.name not in spec.body}

    def handler(call: Call, **arguments: Any) -> Any:
        call.protocol = arguments.get("via") or call.protocol
        values = {each.name: arguments[name] for name, each in fields.items()}
        operation = spec.type(**values, **fields_outside_url(spec, arguments.get("body")))
        return respond(call, operation, **{each.name: arguments[each.name] for each in own})

    takes = _UPLOAD if spec.is_upload else {JSON: body_type(spec)} if spec.body else {}
    declared = [
        _declared("call", Call),
        *([_declared("body", Body)] if takes else ()),
        *(_declared(name, _annotation(each), each.default) for name, each in fields.items()),
        *([_declared("via", _Via, None)] if spec.takes_via else ()),
        *(each.replace(kind=each.KEYWORD_ONLY) for each in own),  # These may replace a field's.
    ]
    handler.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [*{each.name: each for each in declared}.values()]
    )
    handler.__doc__ = "\n\n".join(filter(None, [spec.description, inspect.getdoc(respond)]))
    return Route(
        spec.method,
        spec.path,
        handler,
        tag=spec.type.__module__.rpartition(".")[2].title(),
        role=spec.role,
        pool=spec.pool,
        takes=takes,
        gives=gives or {JSON: EntityDocument if spec.result == Document else spec.response},
        is_upload=spec.is_upload,
    )


def _argument(parameter: Parameter) -> str:
    """The handler's name for a parameter, from which `public_name` gives its name in a URL."""
    is_usual = public_name(parameter.name) == parameter.http_name
    return parameter.name if is_usual else f"{parameter.http_name}_"


def _annotation(parameter: Parameter) -> Any:
    bounded: dict[Any, Any] = {int: Whole, int | None: Whole | None}
    kind = bounded.get(parameter.type, parameter.type)
    return Annotated[kind, msgspec.Meta(description=parameter.description)]


def _declared(name: str, annotation: Any, default: Any = msgspec.NODEFAULT) -> inspect.Parameter:
    declared = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
    return declared if default is msgspec.NODEFAULT else declared.replace(default=default)


@cache
def body_type(spec: Spec) -> type[msgspec.Struct]:
    fields = [each for each in spec.parameters if each.name in spec.body]
    return msgspec.defstruct(
        f"{spec.type.__name__}Body",
        [(each.name, _annotation(each), each.default) for each in fields],
        rename={each.name: each.http_name for each in fields},
        forbid_unknown_fields=True,
    )


def fields_outside_url(spec: Spec, body: Body | None) -> dict[str, Any]:
    """The operation's fields that are not in the URL. A responder fills in an `output`."""
    fields = spec.type.__struct_fields__
    if body is None:
        return {"output": None} if "output" in fields else {}
    if not spec.is_upload:
        return asdict(convert(body.json(), body_type(spec)))
    files = wire.read_upload(body.file(), body.media_type, body.meter)
    return {"inputs": files.inputs} | ({"shapes": files.shapes} if "shapes" in fields else {})


def _as_json(call: Call, operation: Operation[Any]) -> Any:
    result, key = call.session.run(operation), operation.spec.result_key
    return {key: result} if key else result
