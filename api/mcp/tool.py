"""A tool is a function. Its signature gives its arguments, and its docstring its description."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from api.http.routing import convert
from kg import Catalog, QueryLimits, UsageError
from kg.ledger.credentials import Role
from kg.model import names
from kg.model.structure import Document

Ref = Annotated[
    str, Meta(description="A full name, type:name, an id, or the unique end of a name.")
]
AsOf = Annotated[str, Meta(description="Look at the past: an ISO date or time, or an age like 7d.")]
Offset = Annotated[int, Meta(ge=0, le=2**31, description="Where a cut answer said to go on.")]
Seen = Annotated[str, Meta(description="Given with that offset. Detects a change between pages.")]

_ON_DISK = "paths"
"""The argument that only one who is at this machine is given."""


@dataclass(frozen=True, slots=True)
class Session:
    """What a tool is given for one call."""

    catalog: Catalog
    limits: QueryLimits = field(default_factory=QueryLimits)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    is_error: bool = False


@dataclass(frozen=True, eq=False)
class Tool:
    function: Callable[..., str | Reply]
    title: str
    role: Role = "reader"
    writes: bool = False
    reads_disk: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def _parameters(self) -> type[msgspec.Struct]:
        fields: list[Any] = [
            (name, each.annotation, *([] if each.default is each.empty else [each.default]))
            for name, each in inspect.signature(self.function).parameters.items()
            if name != "session" and (self.reads_disk or name != _ON_DISK)
        ]
        return msgspec.defstruct(self.name, fields, kw_only=True)

    @cached_property
    def schema(self) -> Document:
        """Without `anyOf` and `$ref`, which some clients and models do not take."""
        [whole] = msgspec.json.schema_components([self._parameters])[1].values()
        properties = {name: _when_given(each) for name, each in whole["properties"].items()}
        known = {"properties": properties, "required": whole["required"]}
        return {"type": "object", **known, "additionalProperties": False}

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """To ignore an unknown one, such as `asOf`, would answer another question."""
        known = self._parameters.__struct_fields__
        for name in (name for name in given if name not in known):
            cure = names.did_you_mean(name, known) or f" It takes: {', '.join(known)}."
            raise UsageError(f'{self.name} has no argument "{name}".{cure}')
        stated = {name: value for name, value in given.items() if value is not None}
        return msgspec.structs.asdict(convert(stated, self._parameters, strict=False))


def _when_given(schema: Document) -> Document:
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    plain = choices[0] if choices else schema
    typed = {"type": "string"} if "enum" in plain else {}
    return typed | {key: held for key, held in plain.items() if held or key == "minimum"}
