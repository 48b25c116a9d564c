"""The field types that operations share, and how a field is described to users."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, BinaryIO, Union, get_args, get_origin

import msgspec

from kg.model import finder, times


@dataclass(frozen=True, slots=True)
class Doc:
    """Annotates a field, for OpenAPI, MCP and `--help`. Of several, the last counts."""

    description: str
    name: str | None = None
    """Its name over HTTP, if that is not the field's own in camel case."""


Ref = Annotated[finder.Ref, Doc("A full name, the end of one, type:name, or an id.")]
Depth = Annotated[int | None, Doc("How many steps to follow. By default, all.")]
AsOf = Annotated[times.Moment | None, Doc("An ISO date or time, or an age such as 7d.")]
Edges = Annotated[bool, Doc("Whether to list the edges as well as the nodes.")]
Types = Annotated[tuple[str, ...], Doc("Only entities of this type.", name="type")]
Kinds = Annotated[tuple[str, ...], Doc("Only changes of this kind.", name="kind")]
Within = Annotated[str | None, Doc("Only what is in this service, container or domain.")]

Inputs = Any
"""The type of a field `inputs`: files, streams or records. A client uploads them as one archive."""
OpenOutput = Callable[[], BinaryIO]
"""The type of a field `output`, which is streamed. It is called once the request is found valid."""


@dataclass(frozen=True, slots=True)
class Parameter:
    """A field of an operation, as a caller outside Python gives it."""

    name: str
    http_name: str
    type: Any
    """A reference or a time is `str` here."""
    default: Any
    """`msgspec.NODEFAULT` if it is required."""
    description: str
    is_time: bool

    @property
    def is_required(self) -> bool:
        return self.default is msgspec.NODEFAULT


def parameters_of(operation: type[msgspec.Struct]) -> tuple[Parameter, ...]:
    """The fields that have a `Doc`. The others can be given only in Python."""
    found = []
    for field in msgspec.structs.fields(operation):
        kind, *notes = get_args(field.type) if get_origin(field.type) is Annotated else [field.type]
        if docs := [note for note in notes if isinstance(note, Doc)]:
            found.append(
                Parameter(
                    name=field.name,
                    http_name=docs[-1].name or _camel(field.name),
                    type=_plain(kind),
                    default=field.default,
                    description=docs[-1].description,
                    is_time=datetime in get_args(kind),
                )
            )
    return tuple(found)


def _camel(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.title() for word in others)


def _plain(kind: Any) -> Any:
    """Without annotations. What may be text or something else is text."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _plain(arguments[0])
    if origin is tuple:
        return tuple[_plain(arguments[0]), ...]  # type: ignore[misc]
    if origin in (Union, UnionType):
        members = [*map(_plain, arguments)]
        if str in members:
            members = [each for each in members if each in (str, NoneType)]
        return reduce(or_, members)
    return kind
