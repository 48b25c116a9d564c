"""An entity's columns, fields or tasks as the rows of one table, each after what holds it."""

from collections.abc import Iterator
from dataclasses import dataclass

from api.web.rendering import heading
from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.structure import Document, Kind, Structure

IN_OWN_CELLS = ("name", "description", "tags", "dataType", "dataTypeDisplay", "taskType")
IN_THE_TYPE = ("dataLength", "precision", "scale", "arrayDataType", "constraint", "ordinalPosition")

_TITLES = {"schemaFields": "Fields", "mlFeatures": "Features", "schema": "Promised columns"}


@dataclass(frozen=True, slots=True)
class Column:
    group: str
    """The title of the list that it is in."""
    path: tuple[str, ...]
    depth: int
    structure: Structure
    document: Document

    @property
    def name(self) -> str:
        return names.join(self.path)

    def ref(self, entity: Entity) -> str:
        return identity.iri(entity.id, self.path).removeprefix(identity.SCHEME)

    @property
    def type(self) -> str:
        told = self.document
        if display := told.get("dataTypeDisplay") or told.get("taskType"):
            return str(display)
        sizes = ", ".join(str(told[k]) for k in ("dataLength", "precision", "scale") if k in told)
        inner = f"<{told['arrayDataType']}>" if "arrayDataType" in told else ""
        kind = told.get("dataType") or told.get("logicalType", "")
        return f"{kind}{inner}{f'({sizes})' if sizes else ''}".lower()

    @property
    def constraint(self) -> str:
        told = str(self.document.get("constraint", "NULL"))
        return "" if told == "NULL" else told.lower().replace("_", " ")

    def matches(self, sought: str) -> bool:
        return sought in f"{self.name}\n{self.document.get('description', '')}".casefold()


def columns_of(entity: Entity) -> list[Column]:
    return [*_inside(entity.type.structure, entity.document, "", (), 0)]


def _inside(
    structure: Structure, value: Document, group: str, above: tuple[str, ...], depth: int
) -> Iterator[Column]:
    for name in (each for each in value if each in structure.composite):
        field = structure.fields[name]
        if field.is_named_list:
            title = group or _TITLES.get(name) or heading(name)
            for part in value[name]:
                path = (*above, part["name"])
                yield Column(title, path, depth, field.inner, part)
                yield from _inside(field.inner, part, title, path, depth + 1)
        elif field.kind is Kind.PART and not field.many:
            yield from _inside(field.inner, value[name], heading(name), (*above, name), depth)
        elif field.kind is Kind.GROUP and not field.many:
            yield from _inside(field.inner, value[name], group, above, depth)
