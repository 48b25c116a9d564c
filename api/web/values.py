"""The fields of an entity or a column as labels and HTML."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from markupsafe import Markup, escape

from kg.model import identity, kept, names, terms
from kg.model.captions import name_of
from kg.model.entities import Entity, Lookup, ancestors
from kg.model.structure import Document, Field, Kind, Structure

from . import links
from .wording import breakable, choice, heading, in_words

Fact = tuple[str, Markup]

_WEB_ADDRESS = re.compile(r"https?://(?:[^\s/?#]*@)?([^\s/?#]+)\S*")
_LINE, _LONGEST_ADDRESS = 120, 36
_MOST_VALUES, _UNFOLDED = 50, 5
_LINK = Markup('<a class="name among" href="{}" title="{}">{}</a>')
_FOLD = Markup('<details class="more"><summary>{:,} more</summary>{}</details>')
_OWN_LABELS = {
    "dataModel.path": "Defined in",
    "dataModel.uniqueId": "dbt ID",
    "entity": "Applies to",
    "sourceUrl": "Open in its tool",
    "tableConstraints": "Keys",
    "tablePartition": "Partitioning",
    "odcs": "The contract as written",
    "messageSchema.schemaType": "Schema format",
}
"""By a field's path, where `heading` would say too much or too little."""


def short_name(entity: Entity, lookup: Lookup) -> str:
    """Its display name. That of a tag or a term says little without its group."""
    is_label = entity.type.name in ("tag", "glossaryTerm")
    line = [entity, *(ancestors(entity, lookup) if is_label else ())]
    return ".".join(map(name_of, reversed(line)))


def reference_name(iri: str, lookup: Lookup, *, within: str = "") -> str:
    """Names an entity or a column. A column of the entity `within` is named alone."""
    other, path = lookup(identity.id_of(iri)), identity.path_of(iri)
    if other is None:
        return "(erased)"
    holder = [short_name(other, lookup)] * (other.id != within or not path)
    return ".".join([*holder, *map(names.quote, path)])


def link(iri: str, lookup: Lookup, *, within: str = "") -> Markup:
    name = reference_name(iri, lookup, within=within)
    if (other := lookup(identity.id_of(iri))) is None:
        return escape(name)
    address = links.entity(iri.removeprefix(identity.SCHEME))
    return _LINK.format(address, other.full_name, breakable(name))


def plain(value: Any) -> Markup:
    """A value whose field the catalog knows nothing about."""
    if isinstance(value, bool):
        return Markup("yes" if value else "no")
    if isinstance(value, list) and not any(isinstance(each, dict | list) for each in value):
        return Markup(", ").join(map(plain, value))
    if isinstance(value, dict | list):
        text = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
        return Markup("<pre>{}</pre>").format(text)
    if address := _WEB_ADDRESS.fullmatch(text := str(value)):
        shown = text if len(text) <= _LONGEST_ADDRESS else f"{address[1]}/…"
        anchor = '<a class="name among" href="{0}" title="{0}" rel="nofollow noreferrer">{1}</a>'
        return Markup(anchor).format(text, breakable(shown))
    is_long = len(text) > _LINE or "\n" in text.strip()
    return Markup("<pre>{}</pre>").format(text.strip()) if is_long else breakable(text)


def _folded(items: list[Markup], separator: str = ", ") -> Markup:
    join = escape(separator).join
    if len(items) <= _UNFOLDED + 1:
        return join(items)
    return join(items[:_UNFOLDED]) + _FOLD.format(len(items) - _UNFOLDED, join(items[_UNFOLDED:]))


@dataclass(frozen=True, slots=True)
class FactWriter:
    """Words the fields of one entity and of its columns."""

    entity: Entity
    lookup: Lookup

    def link(self, iri: str) -> Markup:
        return link(iri, self.lookup, within=self.entity.id)

    def facts(
        self, structure: Structure, document: Document, but: Collection[str] = (), above: str = ""
    ) -> Iterator[Fact]:
        """In the schema's order. `but` has the paths to leave out, such as `dataModel.sql`."""
        for name, field in structure.fields.items():
            held, path = document.get(name), above + name
            is_hidden = field.secret or field.kind is Kind.MANAGED or name == "toolData"
            if held is None or is_hidden or path in but or field.is_named_list:
                continue
            if name == kept.FIELD:
                yield from _kept_facts(held)
            elif name == "extension":
                yield from self.facts(field.inner, held)
                if "extension.*" not in but:
                    yield from untyped_properties(structure, document)
            elif field.is_nested and not field.many:
                yield from self.facts(field.inner, held, but, f"{path}.")
            else:
                label = heading(name)
                if above and above != "dataModel.":
                    label = f"{heading(above.split('.')[0])}: {names.words(name)}"
                yield _OWN_LABELS.get(path, label), self._value(field, held)

    def _value(self, field: Field, held: Any) -> Markup:
        if field.is_reference:
            return _folded([*map(self.link, field.iris(held))])
        if field.is_nested:
            lines = (self._line(field.inner, part) for part in field.values(held))
            return _folded([*map(Markup("<div>{}</div>").format, lines)], "")
        if field.is_added or field.kind is Kind.JSON:
            return plain(held)
        return _folded([self._worded(field, each) for each in field.values(held)])

    def _worded(self, field: Field, value: object) -> Markup:
        if isinstance(value, dict | list):
            return plain(value)
        worded = in_words(value, field.name, self.entity.type.name)
        return worded if isinstance(worded, Markup) else plain(worded)

    def _line(self, structure: Structure, part: Document) -> Markup:
        """One item of a list of objects, such as a key or a parameter."""
        pair = Markup('<span class="quiet">{}</span> {}')
        if part.keys() == {"name", "value"}:
            return pair.format(part["name"], plain(part["value"]))
        if "constraintType" in part:
            own, referred = (
                Markup(", ").join(map(self.link, part.get(side, ())))
                for side in ("columns", "referredColumns")
            )
            key = pair.format(choice(part["constraintType"]), own)
            key += Markup(" → {}").format(referred) if referred else ""
            ratio = part.get("relationshipType")
            return key + (f" ({choice(ratio).lower()})" if ratio else "")
        return Markup(" · ").join(pair.format(*each) for each in self.facts(structure, part))


def untyped_properties(structure: Structure, document: Document) -> list[Fact]:
    """The properties under `extension` that no model defines."""
    held = document.get("extension", {})
    typed = structure.fields["extension"].inner.fields if held else {}
    return [(name, plain(value)) for name, value in held.items() if name not in typed]


def _kept_facts(lines: list[str]) -> Iterator[Fact]:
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
