"""The parts of an entity's pages: the header, and the rows of its columns."""

from collections.abc import Iterator
from dataclasses import dataclass

from kg.model import identity, names
from kg.model.captions import dbt_node, kinds, name_of
from kg.model.contracts import CONTRACT, FLAG
from kg.model.entities import Entity, ancestors
from kg.model.structure import Document, Kind, Structure
from kg.operations.view import View

from . import code
from .wording import heading

_WITH_LINEAGE = {"cg:Asset", "cg:Service"}
IN_OWN_CELLS = ("name", "description", "tags", "dataType", "dataTypeDisplay", "taskType")
IN_THE_TYPE = ("dataLength", "precision", "scale", "arrayDataType", "constraint", "ordinalPosition")
_TITLES = {"schemaFields": "Fields", "mlFeatures": "Features", "schema": "Promised columns"}


@dataclass(frozen=True, slots=True)
class EntityHeader:
    """What is at the top of each of an entity's pages."""

    entity: Entity
    above: list[Entity]
    """Its containers, the outermost first."""

    @classmethod
    def of(cls, view: View, entity: Entity) -> "EntityHeader":
        return cls(entity, [*ancestors(entity, view.entity)][::-1])

    @property
    def title(self) -> str:
        return name_of(self.entity)

    @property
    def dbt_project(self) -> str | None:
        return dbt_node(self.entity).project

    @property
    def kinds(self) -> list[str]:
        """Such as `dbt model` and `view`."""
        node = dbt_node(self.entity).kind
        return [f"dbt {each}" if each == node else each for each in kinds(self.entity)]

    @property
    def has_lineage(self) -> bool:
        return not (self.entity.deleted or _WITH_LINEAGE.isdisjoint(self.entity.type.classes))

    @property
    def badges(self) -> list[tuple[str, str]]:
        """The text and the CSS class of each."""
        document = self.entity.document
        known = (
            ("deleted", "bad", self.entity.deleted),
            ("deprecated", "warn", document.get("deprecated")),
            (
                "broken" if self.entity.type.name == CONTRACT else "breaks a contract",
                "bad",
                document.get(FLAG),
            ),
            ("placeholder", "", document.get("placeholder")),
        )
        return [(mark, tone) for mark, tone, applies in known if applies]

    @property
    def tabs(self) -> list[tuple[str, str]]:
        home, listings = f"/entity/{self.entity.id}", code.listings(self.entity)
        lineage = ["Lineage", "Impact", "Usage"] * self.has_lineage
        others = [(name, f"{home}/{name.lower()}") for name in (*lineage, "History", "Sources")]
        sql = [(code.tab_name(listings), f"{home}/sql")] if listings else []
        return [("Overview", home), *sql, *others]


@dataclass(frozen=True, slots=True)
class ColumnRow:
    group: str
    """The title of the list that it is in."""
    path: tuple[str, ...]
    depth: int
    structure: Structure
    document: Document

    @property
    def name(self) -> str:
        return names.join(self.path)

    @property
    def label(self) -> str:
        """People write a column's name in their queries, but know a task by its display name."""
        is_task = self.structure.rdf_class == "cg:Task"
        return (self.document.get("displayName") if is_task else None) or self.path[-1]

    @property
    def inner_name(self) -> str:
        """Its name within its list, with those of its parents."""
        return names.join(self.path[-1 - self.depth :])

    def ref(self, entity: Entity) -> str:
        return identity.iri(entity.id, self.path).removeprefix(identity.SCHEME)

    @property
    def type(self) -> str:
        document = self.document
        if display := document.get("dataTypeDisplay") or document.get("taskType"):
            return str(display)
        sizes = ", ".join(
            str(document[k]) for k in ("dataLength", "precision", "scale") if k in document
        )
        inner = f"<{document['arrayDataType']}>" if "arrayDataType" in document else ""
        kind = document.get("dataType") or document.get("logicalType", "")
        return f"{kind}{inner}{f'({sizes})' if sizes else ''}".lower()

    @property
    def constraint(self) -> str:
        document = str(self.document.get("constraint", "NULL"))
        return "" if document == "NULL" else document.lower().replace("_", " ")

    def matches(self, sought: str) -> bool:
        texts = (self.name, self.label, self.document.get("description", ""))
        return sought in "\n".join(texts).casefold()


def columns_of(entity: Entity) -> list[ColumnRow]:
    """Its columns, fields or tasks as the rows of one table, each after its parent."""
    return [*_inside(entity.type.structure, entity.document, "", (), 0)]


def _inside(
    structure: Structure, value: Document, group: str, above: tuple[str, ...], depth: int
) -> Iterator[ColumnRow]:
    for name in (each for each in value if each in structure.composite):
        field = structure.fields[name]
        if field.is_named_list:
            title = group or _TITLES.get(name) or heading(name)
            for part in value[name]:
                path = (*above, part["name"])
                yield ColumnRow(title, path, depth, field.inner, part)
                yield from _inside(field.inner, part, title, path, depth + 1)
        elif field.kind is Kind.PART and not field.many:
            yield from _inside(field.inner, value[name], heading(name), (*above, name), depth)
        elif field.kind is Kind.GROUP and not field.many:
            yield from _inside(field.inner, value[name], group, above, depth)
