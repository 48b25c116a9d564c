"""Avro's types, as a graph in which a name has become a link."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kg.languages.errors import excerpt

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
"""The specification's logical types, but for decimals, with the catalog's names for them."""


@dataclass(eq=False, repr=False)
class Type:
    kind: str
    name: str = ""
    """The full name of a record, enum or fixed."""
    aliases: tuple[str, ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    """The definition as written, for its doc, symbols, size, default and logical type."""
    fields: list["Field"] = field(default_factory=list)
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
        """Precision and scale. The specification has an invalid logical type ignored."""
        precision, scale = self.attributes.get("precision"), self.attributes.get("scale", 0)
        if self.logical != "decimal" or self.kind not in ("bytes", "fixed"):
            return None
        if type(precision) is not int or type(scale) is not int:
            return None
        return (precision, scale) if precision > 0 and 0 <= scale <= precision else None

    @property
    def meaning(self) -> tuple[object, ...] | None:
        """What a logical type makes of the value, if the specification knows it and it is valid."""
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
class Field:
    name: str
    type: Type
    aliases: tuple[str, ...]
    attributes: dict[str, Any]


def doc_of(part: Type | Field) -> str | None:
    doc = part.attributes.get("doc")
    return doc if isinstance(doc, str) and doc.strip() else None
