"""Kept triples that mirror a field, such as a keyword that became a tag, go with its value."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

import orjson

from kg.model import identity, kept, terms
from kg.model.documents import Place, places, target
from kg.model.entities import Entity, encode
from kg.model.kept import SELF, Line
from kg.model.merging import removal_key
from kg.model.references import Directory, by_id, known_as, locate
from kg.model.statements import Statement
from kg.model.structure import Document
from kg.model.terms import Term

KEYWORDS, THEMES = "Keywords", "Themes"
"""The classification and the glossary for what a catalog places in none."""

_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_LONGEST_NAME = 250


def _properties(names: str, in_schema_org: str = "") -> set[Term]:
    schemes = ("http", "https") if in_schema_org else ()
    others = {f"<{scheme}://schema.org/{in_schema_org}>" for scheme in schemes}
    return {*map(terms.iri, names.split()), *others}


def _vcard(*names: str) -> set[Term]:
    return {f"<http://www.w3.org/2006/vcard/ns#{name}>" for name in names}


_TITLES = _properties("dct:title skos:prefLabel rdfs:label", "name")
_AGENT_NAMES = _properties("foaf:name") | _vcard("fn", "organization-name")
_EMAILS = _properties("foaf:mbox", "email") | _vcard("hasEmail")
_OWNERS = _properties("dct:publisher dcat:contactPoint", "publisher")
_KEYWORDS, _KEYWORD_LISTS = _properties("dcat:keyword"), _properties("", "keywords")
_THEMES = _properties("dcat:theme dct:subject")
_TEXT_FIELDS = {
    "description": _properties("dct:description skos:definition rdfs:comment", "description"),
    "displayName": _TITLES,
    "synonyms": _TITLES | _properties("skos:altLabel skos:hiddenLabel"),
    "sourceUrl": _properties("dcat:landingPage", "url"),
    "endpointURL": _properties("dcat:endpointURL"),
}
"""The properties that each field is read from."""


def as_name(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip()[:_LONGEST_NAME].rstrip()


def _text(value: Term) -> str:
    return terms.lexical(value).strip() if value[0] == '"' else value[1:-1]


class _Lines:
    """The kept triples of one entity or column."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.all = [*map(Line.of, lines)]
        self.about: dict[Term, list[Line]] = defaultdict(list)
        for line in self.all:
            self.about[line.subject].append(line)

    def _values(self, node: Term, predicates: Collection[Term]) -> list[Term]:
        return [line.value for line in self.about.get(node, ()) if line.predicate in predicates]

    def names(self, node: Term) -> set[str]:
        """The names that an owner or a theme may have got, if it was made of this node."""
        titles = self._values(node, _TITLES | _AGENT_NAMES)
        labels = {as_name(_text(each)) for each in titles}
        boxes = self._values(node, _EMAILS)
        boxes += [value for box in boxes for value in self._values(box, _vcard("hasValue"))]
        addresses = (unquote(_text(box).partition("?")[0]).removeprefix("mailto:") for box in boxes)
        emails = {as_name(each) for each in addresses if "@" in each}
        found = labels or emails or {as_name(_text(node))}
        return (found | {f"{name} ({email})" for name in found for email in emails}) - {""}

    def without(self, gone: Collection[Line]) -> list[str]:
        """Leaves out these lines, and the descriptions that only they lead to."""
        rest = [line for line in self.all if line not in gone]
        below = self._reached({line.value for line in gone}, ()) - {SELF}
        unused = below - self._reached({line.subject for line in rest} - below, gone)
        return [str(line) for line in rest if line.subject not in unused]

    def _reached(self, start: set[Term], gone: Collection[Line]) -> set[Term]:
        seen, waiting = set(start), list(start)
        while waiting:
            values = {line.value for line in self.about.get(waiting.pop(), ()) if line not in gone}
            waiting += values - seen
            seen |= values
        return seen


def without_overridden(
    directory: Directory, entity: Entity, encoded: bytes, statements: Iterable[Statement]
) -> bytes:
    """Drops from a merged document the lines that mirror a value which it no longer has."""
    if kept.FIELD.encode() not in encoded:
        return encoded
    structure, document = entity.type.structure, orjson.loads(encoded)
    said: dict[str, list[Document]] = defaultdict(list)
    for statement in statements:
        for place in places(structure, statement.body, ""):
            said[place.node] += [place.value] if place.value.get(kept.FIELD) else []
    is_changed = False
    for place in list(places(structure, document, "")):
        gone: set[Line] = set()
        standing: set[Line] = set()
        for body in said[place.node] if kept.FIELD in place.value else ():
            lines = _Lines(body[kept.FIELD])
            stale = {
                *_stale_texts(lines, body, place),
                *_stale_links(directory, lines, body, place),
            }
            gone |= stale
            standing |= set(lines.all) - stale
        if gone := gone - standing:
            is_changed = True
            place.value[kept.FIELD] = _Lines(place.value[kept.FIELD]).without(gone)
            if not place.value[kept.FIELD]:
                del place.value[kept.FIELD]
    return encode(document) if is_changed else encoded


def _stale_texts(lines: _Lines, body: Document, merged: Place) -> Iterator[Line]:
    for name, predicates in _TEXT_FIELDS.items():
        old, new = body.get(name), merged.value.get(name)
        if name == "displayName" and new:  # A title that is the name makes no display name.
            old = old or merged.value.get("name")
        if old and old != new:
            for line in lines.about[SELF]:
                text = _text(line.value) if line.predicate in predicates else ""
                if text and _holds(old, text) and not _holds(new or [], text):
                    yield line


def _holds(held: str | list[str], text: str) -> bool:
    """Several definitions become the paragraphs of one description."""
    return (
        text in held if isinstance(held, list) else f"\n\n{text}\n\n" in f"\n\n{held.strip()}\n\n"
    )


def _stale_links(
    directory: Directory, lines: _Lines, body: Document, merged: Place
) -> Iterator[Line]:
    removed: set[str] = set()
    for name in ("tags", "owners"):
        if field := merged.structure.fields.get(name):
            old, new = ({target(field, v) for v in d.get(name) or ()} for d in (body, merged.value))
            removed |= old - new
    for line in lines.about[SELF] if removed else ():
        if any(each and each.iri in removed for each in _made_of(directory, lines, line)):
            yield line


def _made_of(directory: Directory, lines: _Lines, line: Line) -> Iterator[Entity | None]:
    """The tags, terms and owners that a line may have become."""
    types, text = directory.model.types, _text(line.value)
    if line.predicate in _KEYWORDS | _KEYWORD_LISTS:
        words = text.split(",") if line.predicate in _KEYWORD_LISTS else [text]
        for word in filter(None, map(as_name, words)):
            yield locate(directory, types["tag"], [KEYWORDS, word])
    elif line.predicate in _THEMES | _OWNERS:
        entity_id = identity.parse_id(text)
        yield by_id(directory, entity_id) if entity_id else known_as(directory, text)
        for name in lines.names(line.value):
            if line.predicate in _THEMES:
                yield locate(directory, types["glossaryTerm"], [THEMES, name])
            else:
                yield from (locate(directory, types[kind], [name]) for kind in ("user", "team"))


def without_agents(document: bytes, names: Collection[str]) -> bytes:
    """Drops what a document or a statement keeps of the people or organisations of these names."""

    def cleared(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(cleared, value)]
        if not isinstance(value, dict):
            return value
        result = {}
        for key, held in value.items():
            if key in ("extension", "toolData"):
                result[key] = held
            elif key not in (kept.FIELD, removal_key(kept.FIELD)) or not held:
                result[key] = cleared(held)
            elif rest := _without_agents(_Lines(held), names):
                result[key] = rest
        return result

    if kept.FIELD.encode() not in document:
        return document
    old = orjson.loads(document)
    return document if (new := cleared(old)) == old else encode(new)


def _without_agents(lines: _Lines, names: Collection[str]) -> list[str]:
    nodes = {line.value for line in lines.all if line.predicate in _OWNERS}
    nodes |= {line.subject for line in lines.all if line.predicate in _AGENT_NAMES | _EMAILS}
    agents = {node for node in nodes - {SELF} if not lines.names(node).isdisjoint(names)}
    gone = {
        line
        for line in lines.all
        if line.subject in agents
        or (line.value in agents and (line.value[0] == "<" or line.predicate in _OWNERS))
    }
    return lines.without(gone)
