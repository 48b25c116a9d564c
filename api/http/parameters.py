"""Parameters of routes: their public names, their limits, and the errors that a wrong one gives."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin
from urllib.parse import parse_qsl

import msgspec
from fastapi import Path, Query, Request
from fastapi.dependencies.utils import request_params_to_args
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import Field

from kg import UsageError
from kg.model import names
from kg.operations.base import camel_case

Whole = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
AsOf = Annotated[str, msgspec.Meta(description="An ISO date or time, or an age such as 7d.")]

_T = TypeVar("_T")


def public_name(name: str) -> str:
    """`dry_run` is `dryRun`. A name that ends in an underscore only loses that."""
    return name[:-1] if name.endswith("_") else camel_case(name)


def for_fastapi(parameter: inspect.Parameter, in_path: Sequence[str]) -> inspect.Parameter:
    """The same parameter, with its place and public name, and with limits that pydantic reads."""
    name = public_name(parameter.name)
    place = Path(alias=name) if name in in_path else Query(alias=name)
    annotation: Any = Annotated[_with_fields(parameter.annotation), place]
    default = parameter.empty if name in in_path else parameter.default
    return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _with_fields(kind: Any) -> Any:
    """Replaces each `msgspec.Meta`, which the rest of the code uses, by pydantic's `Field`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return reduce(or_, map(_with_fields, arguments))
    if origin is not Annotated:
        return kind
    notes = [_field(each) if isinstance(each, msgspec.Meta) else each for each in arguments[1:]]
    return Annotated[_with_fields(arguments[0]), *notes]


def _field(meta: msgspec.Meta) -> Any:
    stated = dict(each[:2] for each in meta.__rich_repr__())
    return Field(json_schema_extra=stated.pop("extra_json_schema", None), **stated)


class Shortcut:
    """Gives a route's arguments as FastAPI would, and a test holds the two equal.

    FastAPI inspects every parameter's type at each request, which takes longer than all the rest of
    a read that is served on the event loop. This looks only at the parameters that are given.
    """

    def __init__(self, route: APIRoute) -> None:
        dependant = route.dependant
        self._dependencies: dict[Any, Any] = {d.name: d.call for d in dependant.dependencies}
        self._in_path, self._in_query = dependant.path_params, dependant.query_params
        self._defaults = {
            each.name: each.default for each in self._in_query if not each.field_info.is_required()
        }
        for each in self._dependencies.values():
            if [*inspect.signature(each).parameters] != ["request"]:
                raise TypeError(f"{route.path} is on the loop, so {each} takes only `request`.")

    async def arguments(self, request: Request) -> dict[str, Any]:
        values = self._defaults.copy()
        for name, dependency in self._dependencies.items():
            values[name] = await dependency(request)
        for field in self._in_path:
            in_path = request.path_params[field.alias]
            values[field.name], problems = field.validate(in_path, loc=("path", field.alias))
            if problems:
                raise RequestValidationError(problems)
        query = request.query_params if request.scope["query_string"] else {}
        if fields := [f for f in self._in_query if f.alias in query or f.name not in values]:
            given, problems = request_params_to_args(fields, query)
            if problems:
                raise RequestValidationError(problems)
            values |= given
        return values


def check_names(
    query: str, repeatable: Mapping[str, bool], refuses: Mapping[str, str], *, is_lenient: bool
) -> None:
    """Refuses unknown and repeated parameters, which FastAPI would ignore.

    `repeatable` has every parameter of the route, and whether it may be given more than once.
    """
    seen = set()
    for name, value in parse_query(query):
        if name in seen and not repeatable[name]:
            raise UsageError(f'The parameter "{name}" is given twice. Keep one.')
        if name in repeatable:
            seen.add(name)
        elif value and name in refuses:
            raise UsageError(refuses[name])
        elif not is_lenient or is_as_of(name):
            listed = f" It takes: {', '.join(repeatable) or 'none'}."
            cure = names.did_you_mean(name, repeatable) or listed
            raise UsageError(f'This route has no parameter "{name}".{cure}')


def is_as_of(name: str) -> bool:
    """In any spelling. A route that ignored `asOf` would pass the present off as the past."""
    return name.casefold() in ("asof", "as_of", "as-of")


def parse_query(query: str) -> list[tuple[str, str]]:
    try:
        return parse_qsl(query, keep_blank_values=True, errors="strict") if query else []
    except UnicodeDecodeError:
        raise UsageError("A parameter is not UTF-8.") from None


def explained(problem: Mapping[str, Any]) -> UsageError:
    """One of the problems that pydantic finds with a request's parameters."""
    name = problem["loc"][1]
    if problem["type"] == "missing":
        return UsageError(f"Add `{name}`.")
    if problem["type"] == "literal_error":
        choices = ", ".join(sorted(re.findall(r"'(.*?)'", problem["ctx"]["expected"])))
        return UsageError(f"`{name}` cannot be {problem['input']!r}. Use one of: {choices}.")
    expected = re.sub(r"^\w+ |, unable to .*", "", problem["msg"])
    return UsageError(f"`{name}` {expected}.")


def convert(value: Any, wanted: type[_T], *, strict: bool = True) -> _T:
    """Converts a body, a form or a header to a type, or raises a `UsageError`."""
    try:
        return msgspec.convert(value, wanted, strict=strict)
    except msgspec.ValidationError as error:
        message = str(error).replace("Object missing required field", "Add").replace("$.", "")
        raise UsageError(f"{message}.{_choices(message, wanted)}") from None


def _choices(message: str, wanted: Any) -> str:
    """msgspec does not say what it would have taken."""
    found = re.fullmatch(r"Invalid enum value .* - at `(\w+)(?:\[\d+\])?`", message)
    fields = getattr(msgspec.inspect.type_info(wanted), "fields", ()) if found else ()
    values = [v for f in fields if found and f.encode_name == found[1] for v in _literals(f.type)]
    return f" Use one of: {', '.join(values)}." if values else ""


def _literals(kind: msgspec.inspect.Type) -> Iterator[str]:
    match kind:
        case msgspec.inspect.LiteralType(values=values):
            yield from map(str, values)
        case msgspec.inspect.UnionType(types=types):
            yield from (value for each in types for value in _literals(each))
        case msgspec.inspect.Metadata(type=inner) | msgspec.inspect.CollectionType(item_type=inner):
            yield from _literals(inner)
