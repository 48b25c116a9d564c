"""The type and full name that each node of a DCAT file has in the catalog."""

from itertools import chain, count
from typing import NamedTuple

from kg.formats.dcat.graph import Graph, as_name, is_address, local_name
from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.references import Directory, by_id, known_as
from kg.model.structure import Document

TITLES = ("dct:title", "skos:prefLabel", "vcard:fn", "foaf:name", "rdfs:label")


def outside(node: str) -> dict[str, str]:
    """The field for a node's IRI, if that is a name for it outside the catalog."""
    return {"iri": node} if is_address(node) and not identity.parse_id(node) else {}


class Place(NamedTuple):
    type: str
    full_name: str

    @property
    def reference(self) -> str:
        return f"{self.type}:{self.full_name}"

    @property
    def record(self) -> Document:
        return {"entityType": self.type, "fullyQualifiedName": self.full_name}


class Places:
    """What the catalog knows by its IRI keeps its name and place, whatever the file now says."""

    def __init__(
        self, graph: Graph, directory: Directory | None, placed: dict[str, tuple[str, str]]
    ) -> None:
        """`placed` is what a vocabulary in the file has named."""
        self._graph, self._directory = graph, directory
        self._places = {node: Place(*place) for node, place in placed.items()}
        self._taken = set(self._places.values())
        self.exported = dict.fromkeys(node for node in graph if self._place_exported(node))
        """The nodes that our own export wrote, which state their types and full names."""

    def _place_exported(self, node: str) -> bool:
        graph = self._graph
        if not all(any(graph.values(node, p)) for p in ("cg:entityType", "om:fullyQualifiedName")):
            return False
        stated = graph.text(node, "cg:entityType"), graph.text(node, "om:fullyQualifiedName")
        known = map(self._known, (node, *graph.links(node, "owl:sameAs")))
        self._note(node, next(filter(None, known), None) or Place(*map(str, stated)))
        return True

    def _note(self, node: str, place: Place) -> Place:
        self._places[node] = place
        self._taken.add(place)
        return place

    def _entity(self, iri: str) -> Entity | None:
        if self._directory is None or iri.startswith("_:"):
            return None
        entity_id = identity.parse_id(iri)
        return (entity_id and by_id(self._directory, entity_id)) or known_as(self._directory, iri)

    def _known(self, iri: str) -> Place | None:
        entity = self._entity(iri)
        return Place(entity.type.name, entity.full_name) if entity and not entity.is_edge else None

    def new_id(self, node: str) -> str | None:
        """The id that a node brings. One that the catalog knows may since have been merged."""
        return None if self._known(node) else identity.parse_id(node)

    def is_survivor(self, node: str) -> bool:
        entity = self._entity(node)
        return entity is None or node in (entity.iri, entity.document.get("iri"))

    def get(self, node: str) -> Place | None:
        return self._places.get(node) or self._known(node)

    def place(self, node: str, type_name: str, holder: list[str], unnamed: str) -> Place:
        """It is named by its title. Namesakes are told apart by the ends of their IRIs."""
        if known := self.get(node):
            return self._note(node, known)
        graph = self._graph
        stated = [str(getattr(v, "value", v)) for _, v in graph.values(node, "dct:identifier")]
        local = as_name(next(iter(stated), "") if node.startswith("_:") else local_name(node))
        label = as_name(graph.text(node, *TITLES) or "") or local or unnamed
        marks = chain(filter(None, [local]), [as_name(node)] * is_address(node), map(str, count(2)))
        choices = chain([label], (f"{label} ({mark})" for mark in marks))
        places = (Place(type_name, names.join([*holder, name])) for name in choices)
        return self._note(node, next(each for each in places if self._is_free(each, node)))

    def _is_free(self, place: Place, node: str) -> bool:
        """An entity of the catalog that has no IRI yet is taken to be the same."""

        def is_another(entity: Entity) -> bool:
            return entity.type.name == place.type and entity.document.get("iri", node) != node

        stored = self._directory.named(place.full_name) if self._directory else ()
        return place not in self._taken and not any(map(is_another, stored))
