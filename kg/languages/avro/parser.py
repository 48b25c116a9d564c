"""Avro's types, and the parser that checks a schema's JSON, links its names and normalizes it."""

import dataclasses
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kg.languages.encoding import shown
from kg.languages.errors import InvalidSchemaError, excerpt, in_reference
from kg.model.names import did_you_mean

PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
UNDEFINED = "undefined"
"""The kind of a name that lenient parsing found no definition for."""
LOGICAL = {
    ("int", "date"): "DATE",
    ("int", "time-millis"): "TIME",
    ("long", "time-micros"): "TIME",
    ("string", "uuid"): "UUID",
    ("fixed", "uuid"): "UUID",
    ("fixed", "duration"): "INTERVAL",
    **{("long", f"timestamp-{unit}"): "TIMESTAMP" for unit in ("millis", "micros", "nanos")},
    **{("long", f"local-timestamp-{unit}"): "DATETIME" for unit in ("millis", "micros", "nanos")},
}
"""The specification's logical types except decimals, with the catalog's names for them."""


@dataclass(eq=False, repr=False)
class Type:
    kind: str
    name: str = ""
    """The full name of a record, enum or fixed."""
    aliases: tuple[str, ...] = ()
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The definition as written, for its doc, symbols, size, default and logical type."""
    fields: list["AvroField"] = dataclasses.field(default_factory=list)
    inner: tuple["Type", ...] = ()
    """The branches of a union, or the one type in an array or a map."""

    @property
    def branches(self) -> tuple["Type", ...]:
        return self.inner if self.kind == "union" else (self,)

    @property
    def logical(self) -> str | None:
        logical = self.attributes.get("logicalType")
        return logical if isinstance(logical, str) else None

    @property
    def decimal(self) -> tuple[int, int] | None:
        """The precision and scale. The specification says to ignore an invalid logical type."""
        precision, scale = self.attributes.get("precision"), self.attributes.get("scale", 0)
        if self.logical != "decimal" or self.kind not in ("bytes", "fixed"):
            return None
        if type(precision) is not int or type(scale) is not int:
            return None
        return (precision, scale) if precision > 0 and 0 <= scale <= precision else None

    @property
    def meaning(self) -> tuple[object, ...] | None:
        """The logical type with its parameters, if the specification knows it and it is valid."""
        if self.decimal:
            return ("decimal", *self.decimal)
        pair = (self.kind, self.logical)
        return (self.logical,) if pair in LOGICAL or pair == ("bytes", "big-decimal") else None

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(self.attributes["symbols"])

    @cached_property
    def display(self) -> str:
        if self.kind == "union":
            return excerpt(" | ".join(branch.display for branch in self.inner), 256)
        if self.inner:
            return f"{self.kind}<{self.inner[0].display}>"
        if self.decimal:
            return "decimal({}, {})".format(*self.decimal)
        base = self.name or self.kind
        return excerpt(f"{base} ({self.logical})" if self.logical else base, 256)


@dataclass(eq=False, repr=False)
class AvroField:
    name: str
    type: Type
    aliases: tuple[str, ...]
    attributes: dict[str, Any]


def doc_of(part: Type | AvroField) -> str | None:
    doc = part.attributes.get("doc")
    return doc if isinstance(doc, str) and doc.strip() else None


_BITS = {"int": 31, "long": 63}
_PLAIN = {"null": type(None), "boolean": bool, "string": str, "bytes": str, "fixed": str}


class Defaults:
    def __init__(self) -> None:
        # Nested unions of records would try the same value exponentially often.
        self._known: dict[tuple[int, Type], bool] = {}

    def fits(self, value: Any, expected: Type) -> bool:
        for branch in expected.branches:
            key = (id(value), branch)
            if key not in self._known:
                self._known[key] = self._fits_branch(value, branch)
            if self._known[key]:
                return True
        return False

    def _fits_branch(self, value: Any, expected: Type) -> bool:
        kind = expected.kind
        if kind in _PLAIN:
            return isinstance(value, _PLAIN[kind])
        if kind in _BITS:
            return type(value) is int and -(1 << _BITS[kind]) <= value < 1 << _BITS[kind]
        if kind in ("float", "double"):
            return type(value) in (int, float) or value in ("NaN", "Infinity", "-Infinity")
        if kind == "enum":
            return isinstance(value, str) and value in expected.symbols
        if kind == "array":
            return isinstance(value, list) and all(self.fits(v, expected.inner[0]) for v in value)
        if kind == UNDEFINED or not isinstance(value, dict):
            return kind == UNDEFINED
        if kind == "map":
            return all(self.fits(item, expected.inner[0]) for item in value.values())
        return all(
            self.fits(value[f.name], f.type) if f.name in value else "default" in f.attributes
            for f in expected.fields
        )


_NAME = re.compile(r"[^\W\d]\w*")
_HOLDS = {"array": "items", "map": "values"}
_FIRST_KEYS = {"name": 0, "type": 1}

Parsed = tuple[Type, Any]
"""A type, and its JSON in normal form."""


class Parser:
    """Avro's libraries give no position in errors, and cannot read past an undefined name."""

    def __init__(self, known: dict[str, Type], reference: str | None, *, lenient: bool) -> None:
        self.names = dict(known)
        self.guesses: list[str] = []
        self._reference = reference
        self._lenient = lenient
        self._defined: set[str] = set()
        self._defaulted: list[tuple[str, AvroField]] = []

    def read(self, value: Any) -> Parsed:
        parsed = self._type(value, "", "")
        # A default can hold a record that is not complete until the end.
        defaults = Defaults()
        for place, field in self._defaulted:
            if not defaults.fits(default := field.attributes["default"], field.type):
                self._raise_unless_lenient(
                    f"{place}/default",
                    f"{shown(default)} is not a value of {field.type.display}, the type of "
                    f"{shown(field.name)}. Change the default or the type.",
                )
        return parsed

    def _type(self, value: Any, namespace: str, place: str) -> Parsed:
        if isinstance(value, str):
            return self._named(value, namespace, place)
        if isinstance(value, list):
            return self._union(value, namespace, place)
        if not isinstance(value, dict):
            raise self._error(
                place, f"{shown(value)} is not a type. Give a name, an object or a list of types."
            )
        kind = self._need(value, "type", str, "the name of a type", place)
        if kind in ("record", "error", "enum", "fixed"):
            return self._definition(value, namespace, place)
        if key := _HOLDS.get(kind):
            held = self._need(value, key, object, "a type", place)
            inner, normal = self._type(held, namespace, f"{place}/{key}")
            return Type(kind, attributes=value, inner=(inner,)), _ordered(value | {key: normal})
        found, name = self._named(kind, namespace, f"{place}/type")
        if len(value) == 1:
            return found, name
        found = Type(kind, attributes=value) if kind in PRIMITIVES else found
        return found, _ordered(value | {"type": name})

    def _named(self, name: str, namespace: str, place: str) -> Parsed:
        if name in PRIMITIVES:
            return Type(name), name
        full_name = _qualified(name, namespace)
        if found := self.names.get(full_name) or self.names.get(name):
            return found, found.name
        hint = "" if self._lenient else did_you_mean(excerpt(name), [*PRIMITIVES, *self.names])
        self._raise_unless_lenient(
            place,
            f"the type {shown(name)} is not defined. Define it before its first use, or add a "
            f"reference to the schema that does.{hint}",
        )
        return Type(UNDEFINED, full_name), full_name

    def _union(self, value: list[Any], namespace: str, place: str) -> Parsed:
        parsed = [self._type(v, namespace, f"{place}/{i}") for i, v in enumerate(value)]
        branches = tuple(branch for branch, _ in parsed)
        if any(branch.kind == "union" for branch in branches):
            raise self._error(place, "a union holds a union. Merge the two lists.")
        self._distinct([branch.name or branch.kind for branch in branches], "branch", place)
        return Type("union", inner=branches), [normal for _, normal in parsed]

    def _definition(self, value: dict[str, Any], enclosing: str, place: str) -> Parsed:
        name = self._need(value, "name", str, "a string", place)
        namespace = enclosing
        if value.get("namespace") is not None:
            namespace = self._need(value, "namespace", str, "a string", place)
        name = _qualified(name, namespace)
        namespace = name.rpartition(".")[0]
        self._check_names(name.split("."), f"{place}/name")
        if name in self._defined or name in PRIMITIVES:
            raise self._error(
                f"{place}/name",
                f"{shown(name)} is defined already. Use it by its name, or rename this type.",
            )
        aliases = sorted({_qualified(a, namespace) for a in self._aliases(value, place)})
        kind = "record" if value["type"] == "error" else value["type"]
        defined = self.names[name] = Type(kind, name, tuple(aliases), value)
        self._defined.add(name)
        normal = _without(value, "namespace", "aliases") | {"name": name}
        if enclosing and not namespace:
            normal["namespace"] = ""
        if aliases:
            normal["aliases"] = [a if "." in a or not namespace else f".{a}" for a in aliases]
        if kind == "record":
            normal["fields"] = self._fields(defined, namespace, place)
        elif kind == "enum":
            self._check_enum(value, place)
        elif type(value.get("size")) is not int or value["size"] < 0:
            raise self._error(place, '"size" is missing or wrong. Give a number of bytes.')
        return defined, _ordered(normal)

    def _fields(self, record: Type, namespace: str, place: str) -> list[Any]:
        normals = []
        listed = self._need(record.attributes, "fields", list, "a list of fields", place)
        for index, value in enumerate(listed):
            here = f"{place}/fields/{index}"
            if not isinstance(value, dict):
                raise self._error(here, 'a field is an object. Give it a "name" and a "type".')
            name = self._need(value, "name", str, "a string", here)
            self._check_names([name], f"{here}/name")
            written = self._need(value, "type", object, "a type", here)
            held, spelled = self._type(written, namespace, f"{here}/type")
            field = AvroField(name, held, tuple(sorted(set(self._aliases(value, here)))), value)
            record.fields.append(field)
            if "default" in value:
                self._defaulted.append((here, field))
            normal = _without(value, "aliases") | {"type": spelled}
            if field.aliases:
                normal["aliases"] = list(field.aliases)
            if normal.get("order") == "ascending":
                del normal["order"]
            normals.append(_ordered(normal))
        self._distinct([field.name for field in record.fields], "field", f"{place}/fields")
        return normals

    def _check_enum(self, value: dict[str, Any], place: str) -> None:
        symbols = self._strings(value, "symbols", place)
        self._check_names(symbols, f"{place}/symbols")
        self._distinct(symbols, "symbol", f"{place}/symbols")
        if "default" in value and value["default"] not in symbols:
            self._raise_unless_lenient(
                f"{place}/default",
                f"{shown(value['default'])} is not one of the symbols. Use one of them.",
            )

    def _aliases(self, value: dict[str, Any], place: str) -> list[str]:
        return [] if value.get("aliases") is None else self._strings(value, "aliases", place)

    def _strings(self, value: dict[str, Any], key: str, place: str) -> list[str]:
        strings: list[str] = self._need(value, key, list, "a list of strings", place)
        if not all(isinstance(string, str) for string in strings):
            raise self._error(f"{place}/{key}", "an item is not a string. Put it in quotes.")
        return strings

    def _need(self, value: dict[str, Any], key: str, kind: type, what: str, place: str) -> Any:
        if key not in value:
            raise self._error(place, f'"{key}" is missing. Add it, as {what}.')
        if not isinstance(value[key], kind):
            raise self._error(f"{place}/{key}", f"{shown(value[key])} is wrong here. Give {what}.")
        return value[key]

    def _check_names(self, names: list[str], place: str) -> None:
        for name in names:
            if not _NAME.fullmatch(name):
                self._raise_unless_lenient(
                    place,
                    f"{shown(name)} is not an Avro name. Use letters, digits and _, and do not "
                    "start with a digit.",
                )

    def _distinct(self, names: list[str], what: str, place: str) -> None:
        for name, count in Counter(names).items():
            if count > 1:
                raise self._error(place, f"the {what} {shown(name)} is repeated. Keep only one.")

    def _raise_unless_lenient(self, place: str, problem: str) -> None:
        if not self._lenient:
            raise self._error(place, problem)
        self.guesses.append(str(self._error(place, problem)))

    def _error(self, place: str, problem: str) -> InvalidSchemaError:
        where = in_reference(self._reference) + (place or "whole schema")
        return InvalidSchemaError(f"{where}: {problem}")


def _qualified(name: str, namespace: str) -> str:
    return name.removeprefix(".") if "." in name or not namespace else f"{namespace}.{name}"


def _without(value: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: item for key, item in value.items() if key not in keys}


def _ordered(value: dict[str, Any]) -> dict[str, Any]:
    return {key: value[key] for key in sorted(value, key=lambda k: (_FIRST_KEYS.get(k, 2), k))}
