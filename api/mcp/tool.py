"""A tool is a function whose docstring describes it. Its arguments are an operation's fields."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from kg import Catalog, QueryLimits, UsageError
from kg.model import names
from kg.model.actors import Role
from kg.model.structure import Document
from kg.operations.base import Operation

Offset = Annotated[int, Meta(ge=0, le=2**31, description="Where a cut answer said to go on.")]
Seen = Annotated[str, Meta(description="Given with that offset. Detects a change between pages.")]

_LAST = ("offset", "seen", "as_of")
"""These come after the other arguments."""
_ON_DISK = "paths"
"""The argument that is offered only to a client on this machine."""


@dataclass(frozen=True, slots=True)
class Context:
    """What a tool is given for one call."""

    catalog: Catalog
    limits: QueryLimits = field(default_factory=QueryLimits)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    is_error: bool = False


@dataclass(frozen=True, eq=False)
class Tool:
    """The function is passed each field of the operation by name, but those in `omit`.

    A parameter with a `Meta` is an argument of the tool's own, or takes the place of a field.
    """

    function: Callable[..., str | Reply]
    title: str
    operation: type[Operation[Any]] | None = None
    omit: tuple[str, ...] = ()
    writes: bool = False
    reads_disk: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @property
    def role(self) -> Role:
        return self.operation.spec.role if self.operation else "reader"

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        fields: dict[str, tuple[Any, ...]] = {
            each.name: (
                each.name,
                Annotated[each.type, Meta(description=each.description)],
                each.default,
            )
            for each in (self.operation.spec.parameters if self.operation else ())
            if each.name not in self.omit
        }
        declared = inspect.signature(self.function).parameters
        for name, each in declared.items():
            if hasattr(each.annotation, "__metadata__") and (self.reads_disk or name != _ON_DISK):
                default = msgspec.NODEFAULT if each.default is each.empty else each.default
                fields[name] = (name, each.annotation, default)
        order = [name for name in dict.fromkeys([*declared, *fields]) if name in fields]
        order.sort(key=_LAST.__contains__)
        return msgspec.defstruct(self.name, [fields[name] for name in order], kw_only=True)

    @cached_property
    def schema(self) -> Document:
        """The arguments' JSON Schema, without `anyOf` and `$ref`, which some clients refuse."""
        [whole] = msgspec.json.schema_components([self._arguments])[1].values()
        properties = {name: _without_null(each) for name, each in whole["properties"].items()}
        known = {"properties": properties, "required": whole["required"]}
        return {"type": "object", **known, "additionalProperties": False}

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Refuses an unknown argument: to ignore `asOf`, say, would answer another question."""
        known = self.schema["properties"]
        stated = {name: value for name, value in given.items() if value is not None}
        for name in (name for name in given if name not in known):
            cure = names.did_you_mean(name, known) or f" It takes: {', '.join(known)}."
            raise UsageError(f'{self.name} has no argument "{name}".{cure}')
        try:
            return msgspec.structs.asdict(msgspec.convert(stated, self._arguments, strict=False))
        except msgspec.ValidationError as error:
            message = str(error).replace("Object missing required field", "Add").replace("$.", "")
            choices = known.get(message.rstrip("`").rpartition("`")[2], {}).get("enum")
            cure = f" Use one of: {', '.join(choices)}." if choices else ""
            raise UsageError(f"{message}.{cure}") from None


def _without_null(schema: Document) -> Document:
    """An optional argument is left out, so its schema needs no null and no empty default."""
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    plain = {key: held for key, held in schema.items() if key != "anyOf"}
    plain |= choices[0] if choices else {}
    typed = {"type": "string"} if "enum" in plain else {}
    return typed | {key: held for key, held in plain.items() if held or key == "minimum"}
