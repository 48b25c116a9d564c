"""The owners, keywords and themes that a dataset names, and placeholders for them."""

from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from kg.formats.dcat.graph import Graph, as_name, is_address, local_name, text_of
from kg.formats.dcat.places import TITLES, Place, Places, outside
from kg.formats.dcat.vocabulary import KEYWORDS, THEMES
from kg.formats.triples import Value
from kg.model import names
from kg.model.structure import Document

_OWNERS = ("dct:publisher", "dcat:contactPoint")
_PEOPLE = ("vcard:Individual", "foaf:Person")


def email_of(graph: Graph, node: str) -> str | None:
    for predicate, value in graph.values(node, "vcard:hasEmail", "foaf:mbox"):
        text = graph.address(str(value), "vcard:hasValue") or text_of(value)
        # One that lacks `mailto:` has been taken for a relative IRI.
        if "@" in (email := unquote(local_name(text.partition("?")[0]))):
            graph.take(node, predicate, value)
            return email
    return None


class Mentions:
    """Its methods add to `placeholders`, which go with one record."""

    def __init__(self, graph: Graph, places: Places, nodes: Iterable[str]) -> None:
        self._graph, self._places = graph, places
        self._emails: dict[Place, set[str]] = defaultdict(set)
        for value in (value for node in nodes for _, value in graph.values(node, *_OWNERS)):
            if (agent := self._agent(value)) and (email := email_of(graph, str(value))):
                self._emails[agent].add(email)

    def _agent(self, value: Value) -> Place | None:
        if not isinstance(value, str):
            name = text_of(value)
        else:
            name = self._graph.text(value, *TITLES, "vcard:organization-name") or ""
            name = name or email_of(self._graph, value) or value * is_address(value)
        kind = "user" if self._graph.is_a(str(value), *_PEOPLE) else "team"
        return Place(kind, names.quote(as_name(name))) if as_name(name) else None

    def owners(self, node: str, placeholders: list[Document]) -> list[str]:
        found = []
        for predicate, value in self._graph.values(node, *_OWNERS):
            if value in self._places.exported:
                place = self._places.get(str(value))
            elif place := self._agent(value):
                place = self._described(place, str(value), placeholders)
            if place:
                self._graph.take(node, predicate, value)
                found.append(place.reference)
        return sorted(set(found))

    def _described(self, place: Place, node: str, placeholders: list[Document]) -> Place:
        """Namesakes are one owner, unless their addresses differ."""
        emails = self._emails[place]
        email = email_of(self._graph, node) if len(emails) > 1 else next(iter(emails), None)
        if email and len(emails) > 1:
            name = f"{names.split(place.full_name)[0]} ({as_name(email)})"
            place = Place(place.type, names.quote(name))
        placeholders.append(place.record | ({"email": email} if email else {}))
        return place

    def tags(self, node: str, placeholders: list[Document]) -> list[str]:
        graph, found = self._graph, []
        for word in filter(None, map(as_name, graph.texts(node, "dcat:keyword"))):
            if node not in self._places.exported:  # There it repeats a `dct:subject`.
                place = Place("tag", names.join([KEYWORDS, word]))
                placeholders.append(place.record)
                found.append(place.reference)
        for predicate, value in graph.values(node, "dcat:theme", "dct:subject"):
            if reference := self._theme(value, placeholders):
                graph.take(node, predicate, value)
                found.append(reference)
        return sorted(set(found))

    def _theme(self, value: Value, placeholders: list[Document]) -> str | None:
        if not isinstance(value, str) and not is_address(text_of(value)):
            place = Place("glossaryTerm", names.join([THEMES, as_name(text_of(value)) or "Theme"]))
            placeholders.append(place.record)
            return place.reference
        node = text_of(value)
        title = self._graph.text(node, *TITLES)
        if node.startswith("_:") and not (title or self._places.get(node)):
            return None
        place = self._places.place(node, "glossaryTerm", [THEMES], "Theme")
        if place.type not in ("tag", "glossaryTerm"):
            return None
        if node not in self._places.exported and place.type == "glossaryTerm":
            placeholders.append(place.record | outside(node))
        return place.reference
