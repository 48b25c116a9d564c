"""The parts of an entity's pages: the header, the rows of its columns, and values as HTML."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from markupsafe import Markup, escape

from kg.model import identity, kept, names, terms
from kg.model.contracts import FLAG
from kg.model.entities import Entity, Lookup, ancestors
from kg.model.structure import Document, Field, Kind, Structure
from kg.operations.view import View

from . import links
from .wording import heading

_WITH_LINEAGE = {"cg:Asset", "cg:Service"}
IN_OWN_CELLS = ("name", "description", "tags", "dataType", "dataTypeDisplay", "taskType")
IN_THE_TYPE = ("dataLength", "precision", "scale", "arrayDataType", "constraint", "ordinalPosition")
_TITLES = {"schemaFields": "Fields", "mlFeatures": "Features", "schema": "Promised columns"}
_WEB_ADDRESS = re.compile(r"https?://\S+")
_LINE = 120
_MOST_VALUES = 50
_LINK = Markup('<a class="name among" href="{}">{}</a>')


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
        return self.entity.display_name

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
            ("breaks a contract", "bad", document.get(FLAG)),
            ("placeholder", "", document.get("placeholder")),
        )
        return [(mark, tone) for mark, tone, applies in known if applies]

    @property
    def tabs(self) -> list[tuple[str, str]]:
        home, lineage = (
            f"/entity/{self.entity.id}",
            ["Lineage", "Impact", "Usage"] * self.has_lineage,
        )
        others = [(name, f"{home}/{name.lower()}") for name in (*lineage, "History", "Sources")]
        return [("Overview", home), *others]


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
        return sought in f"{self.name}\n{self.document.get('description', '')}".casefold()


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


def _is_long(value: object) -> bool:
    return isinstance(value, str) and (len(value) > _LINE or "\n" in value.strip())


def link(iri: str, lookup: Lookup, *, within: str = "") -> Markup:
    """A link to an entity or a column. A column of the entity `within` is named briefly."""
    other, path = lookup(identity.id_of(iri)), identity.path_of(iri)
    if other is None:
        return Markup("(erased)")
    name = ".".join(
        [other.full_name] * (other.id != within or not path) + [*map(names.quote, path)]
    )
    return _LINK.format(links.entity(iri.removeprefix(identity.SCHEME)), name)


def plain(value: Any) -> Markup:
    if isinstance(value, bool):
        return Markup("yes" if value else "no")
    if isinstance(value, list) and not any(isinstance(each, dict | list) for each in value):
        return Markup(", ").join(map(plain, value))
    if isinstance(value, dict | list):
        return Markup("<pre>{}</pre>").format(
            orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
        )
    if _WEB_ADDRESS.fullmatch(text := str(value)):
        return Markup('<a class="name among" href="{0}" rel="nofollow noreferrer">{0}</a>').format(
            text
        )
    return Markup("<pre>{}</pre>").format(text.strip()) if _is_long(text) else escape(text)


def _field_value(field: Field, held: Any, lookup: Lookup, within: str) -> Markup:
    if field.is_reference:
        return Markup(", ").join(link(iri, lookup, within=within) for iri in field.iris(held))
    if not field.is_nested:
        return plain(held)
    pair = Markup('<span class="quiet">{}</span> {}')
    return Markup("").join(
        Markup("<div>{}</div>").format(
            Markup(" · ").join(
                pair.format(*each) for each in facts(field.inner, part, lookup, within)
            )
        )
        for part in field.values(held)
    )


def _kept_facts(lines: list[str]) -> Iterator[tuple[str, Markup]]:
    """The values of each kept property, and then what is kept about the things that they name."""
    own: dict[str, list[Markup]] = {}
    others = []
    for line in map(kept.Line.of, lines):
        if line.subject == kept.SELF:
            own.setdefault(_brief(line.predicate), []).append(_kept_value(line.value))
        else:
            others.append(" ".join(map(_brief, line)))
    for name, values in own.items():
        more = [Markup("and {:,} more").format(len(values) - _MOST_VALUES)]
        shown = values[:_MOST_VALUES] + more * (len(values) > _MOST_VALUES)
        yield name, Markup(", ").join(shown)
    if others:
        yield "Described with it", Markup("<pre>{}</pre>").format("\n".join(others))


def _brief(term: terms.Term) -> str:
    if term.startswith(f"<{kept.BLANK}"):
        return f"_:{term[1:].removeprefix(kept.BLANK)[:8]}"
    return terms.shorten(term[1:-1]) if term.startswith("<") else term


def _kept_value(value: terms.Term) -> Markup:
    if value.startswith("<"):
        return plain(_brief(value))
    text, language = plain(terms.lexical(value)), value.rpartition('"')[2]
    is_tagged = language.startswith("@")
    return Markup('{} <span class="quiet">{}</span>').format(text, language) if is_tagged else text


def facts(
    structure: Structure, document: Document, lookup: Lookup, within: str, but: Collection[str] = ()
) -> Iterator[tuple[str, Markup]]:
    """Each field's label and value, in the schema's order. Lists of columns have a table."""
    for name, field in structure.fields.items():
        held = document.get(name)
        is_hidden = field.secret or field.kind is Kind.MANAGED or name in ("toolData", *but)
        if held is None or is_hidden or field.is_named_list:
            continue
        if name == kept.FIELD:
            yield from _kept_facts(held)
        elif name == "extension":
            yield from facts(field.inner, held, lookup, within)
            yield from ((k, plain(v)) for k, v in held.items() if k not in field.inner.fields)
        elif field.is_nested and not field.many:
            inner = facts(field.inner, held, lookup, within)
            yield from ((f"{heading(name)}: {label.lower()}", value) for label, value in inner)
        else:
            yield heading(name), _field_value(field, held, lookup, within)
