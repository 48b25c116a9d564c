"""Triples about a stored entity or column, which a file names only by its IRI."""

from collections.abc import Iterable, Iterator

from kg.findings import Origin
from kg.formats.rdf.keeping import TripleCollector
from kg.model import identity, kept
from kg.model.documents import named_parts, same_place
from kg.model.entities import Entity
from kg.model.records import Record
from kg.model.references import Directory, by_id, known_as, published
from kg.model.structure import Document
from kg.model.terms import DERIVED_FROM

_PART = "rdf"
"""The triples add to what else their source has said of the entity."""


class Annotations:
    def __init__(
        self, nodes: Iterable[str], directory: Directory | None, collector: TripleCollector
    ) -> None:
        self._collector = collector
        self._places: dict[str, tuple[Entity, str]] = {}
        """For each node, its entity and its JSON Pointer there."""
        for node in nodes:
            if directory and not node.startswith("_:") and (place := _place(directory, node)):
                self._places[node] = place
        collector.ends.update(self._places)

    def records(self, origin: Origin, source: str) -> Iterator[Record]:
        bodies: dict[str, Document] = {}
        for node, (entity, pointer) in self._places.items():
            if lines := self._collector.lines(node, lambda predicate, _: predicate == DERIVED_FROM):
                named = {"entityType": entity.type.name, "fullyQualifiedName": entity.full_name}
                body = bodies.setdefault(entity.id, named)
                same_place(body, entity.document, pointer).setdefault(kept.FIELD, []).extend(lines)
        return (Record(body, origin, source, _PART, partial=True) for body in bodies.values())


def _place(directory: Directory, node: str) -> tuple[Entity, str] | None:
    ours = published(directory, node)
    entity_id = identity.parse_id(ours.partition("#")[0])
    entity = by_id(directory, entity_id) if entity_id else known_as(directory, node)
    if entity is None or entity.deleted or entity.is_edge:
        return None
    if not (entity_id and "#" in ours):
        return entity, ""
    parts = named_parts(entity.type.structure, entity.document, entity.iri)
    part = parts.get(identity.iri(entity.id, identity.path_of(ours)))
    return (entity, part.pointer) if part and kept.FIELD in part.structure.fields else None
