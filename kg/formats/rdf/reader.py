"""Records from RDF. It reads the catalog's own vocabulary, and hands on DCAT and SKOS."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from pyoxigraph import Literal, Quad

from kg.findings import Finding, Origin
from kg.formats.dcat import reader as dcat
from kg.formats.dcat.graph import catalog_nodes
from kg.formats.rdf import keeping, skos
from kg.formats.rdf.annotations import Annotations
from kg.formats.rdf.keeping import TripleCollector, is_tagged
from kg.formats.rdf.nodes import (
    FULL_NAME,
    NAME,
    PARENT,
    POSITION,
    SAME_AS,
    EntityGraph,
    MalformedNodeError,
)
from kg.formats.rdf.parsing import UNMAPPED, Value, index, split, with_our_iris
from kg.model import identity, kept, names
from kg.model.model import BUILT_IN
from kg.model.records import RawGraph, Reading, Record, Rejection
from kg.model.references import Directory
from kg.model.structure import Document, Field, Kind, Structure
from kg.model.terms import DERIVED_FROM, PREFIXES, RDF_TYPE, shorten, term
from kg.model.types import LINEAGE, EntityType

_OURS = (PREFIXES["om"], PREFIXES["cg"])
_ENTITY_TYPE = term("cg:entityType")
_PUBLISHERS_OWN = set(map(term, ("dct:modified", "dcat:version")))
"""These are the catalog's only in its own export."""
_DERIVED_TAG = term("cg:hasDerivedTag")
_DERIVED = {
    RDF_TYPE,
    DERIVED_FROM,
    _DERIVED_TAG,
    FULL_NAME,
    POSITION,
    *map(term, ("cg:entityType", "cg:fieldOf", "cg:contractBreach")),
    *map(term, ("cg:mayUseAnyColumnOf", "cg:pipedFrom", "cg:pipedTo")),
    *map(term, ("om:belongsToService", "om:belongsToDatabase")),
    *_PUBLISHERS_OWN,
}
"""What the catalog works out for itself, where a record has no field for it."""


def read(
    triples: list[Quad], file: str, source: str, directory: Directory | None
) -> Iterator[Reading]:
    model = directory.model if directory else BUILT_IN
    stated = keeping.without_restated(with_our_iris(triples), model)
    collector = TripleCollector(stated)
    catalog, ours = split(stated, catalog_nodes(stated, model))
    concepts, ours = split(ours, skos.subjects(ours))
    nodes = collector.nodes if ours is stated else index(ours)
    reader = _TripleReader(
        EntityGraph(nodes, directory, collector.ends), Origin(file), source, collector
    )
    collector.ends.update(index(concepts))
    annotations = Annotations([n for n in nodes if n not in collector.ends], directory, collector)
    of_catalog = list(dcat.read(catalog, file, source, directory, collector)) if catalog else []
    readings = list(reader.readings())
    if concepts:
        readings += skos.Vocabulary(concepts, file, source, directory, collector).readings()
    readings += annotations.records(Origin(file), source)
    readings += [*of_catalog, *reader.unused_triples()]
    has_records = any(not isinstance(reading, Finding) for reading in readings)
    mapped = [quad for quad in triples if not quad.predicate.value.startswith(UNMAPPED)]
    yield RawGraph(file, mapped, has_records)
    if has_records:
        yield from readings


class _TripleReader:
    def __init__(
        self, graph: EntityGraph, origin: Origin, source: str, collector: TripleCollector
    ) -> None:
        self._graph, self._origin, self._source, self._collector = graph, origin, source, collector
        self._skipped: Counter[str] = Counter()

    def readings(self) -> Iterator[Reading]:
        graph = self._graph
        edges = []
        for node, entity_type in graph.types.items():
            try:
                if node in graph.broken:
                    raise MalformedNodeError(graph.broken[node])
                body = self._record(node, entity_type)
            except MalformedNodeError as error:
                yield self._rejection(node, str(error))
            else:
                yield Record(body, self._origin, self._source)
            edges += [node] * (entity_type.name == LINEAGE)
        yield from self._bare_edges(edges)

    def _rejection(self, node: str, message: str) -> Rejection:
        graph = self._graph
        name = graph.text(node, FULL_NAME) or graph.text(node, NAME) or node
        kind = graph.types[node].name if node in graph.types else None
        return Rejection(Finding(message, "", name, kind).at(self._origin), self._source)

    def _record(self, node: str, entity_type: EntityType) -> Document:
        body = self._object(node, entity_type, entity_type.structure)
        body["entityType"] = entity_type.name
        if entity_id := identity.parse_id(node):
            body["id"] = entity_id
        for field in entity_type.parent_fields:
            body.pop(field, None)
        return body | {
            f: self._graph.reference(v) for f, v in self._graph.parents(node, entity_type).items()
        }

    def _object(self, node: str, entity_type: EntityType, structure: Structure) -> Document:
        known = {PARENT}
        body = self._fields(node, entity_type, structure, known)
        for predicate in self._graph.nodes.get(node, {}).keys() - known - _DERIVED:
            if predicate.startswith(UNMAPPED):
                key = unquote(predicate.removeprefix(UNMAPPED))
                raise MalformedNodeError(
                    f'the key "{key}" is not in the context. Define or remove it.'
                )
            if predicate.startswith(_OURS):
                cure = names.did_you_mean(shorten(predicate), map(shorten, known))
                raise MalformedNodeError(f"unknown property {shorten(predicate)}.{cure}")
        self._keep(node, entity_type, structure, known, body)
        if structure.is_named and (name := self._graph.own_name(node)):
            body.setdefault("name", name)
        return body

    def _keep(
        self,
        node: str,
        entity_type: EntityType,
        structure: Structure,
        known: set[str],
        body: Document,
    ) -> None:
        """Adds to a record, or to a part of one, the triples that its other fields do not hold."""
        graph = self._graph
        own = entity_type.class_iris if node in graph.types else [str(structure.rdf_class)]
        model, root = graph.model, graph.parts.get(node, [node])[0]
        classes = {c for each in own for c in model.superclasses(term(each, model.prefixes))}
        derived = _DERIVED if graph.values(root, _ENTITY_TYPE) else _DERIVED - _PUBLISHERS_OWN

        def has(predicate: str, value: Value) -> bool:
            if predicate == RDF_TYPE:
                return value in classes or str(value).startswith(_OURS)
            if predicate == SAME_AS and "iri" in structure.fields:
                return value == body.get("iri")
            is_beyond_field = is_tagged(value) or graph.is_outside(predicate, value)
            return predicate in derived or (predicate in known and not is_beyond_field)

        if kept.FIELD in structure.fields:
            lines = self._collector.lines(node, has, with_iri=body.get("iri") != node)
            body |= {kept.FIELD: [*body.get(kept.FIELD, ()), *lines]} if lines else {}
        for predicate, values in graph.nodes.get(node, {}).items():
            for value in (each for each in values if not has(predicate, each)):
                self._skipped[predicate] += not self._collector.is_taken(node, predicate, value)

    def _fields(
        self, node: str, entity_type: EntityType, structure: Structure, known: set[str]
    ) -> Document:
        graph = self._graph
        body: Document = {}
        for name, field in structure.fields.items():
            predicate = entity_type.predicates.get(field)
            if field.kind is Kind.GROUP:
                body[name] = self._fields(node, entity_type, field.inner, known)
            elif predicate:
                known.add(predicate)
                if field.kind is Kind.PART:
                    members = graph.members(node, predicate)
                    held = [self._object(part, entity_type, field.inner) for part in members]
                else:
                    derived = graph.values(node, _DERIVED_TAG) if field.label else ()
                    values = graph.of_field(node, entity_type, field)
                    stated = (value for value in values if value not in derived)
                    held = [self._value(field, value) for value in stated]
                if len(held) > 1 and not field.many:
                    raise MalformedNodeError(
                        f"{node} has {len(held)} values of {shorten(predicate)}. Keep one."
                    )
                if held:
                    body[name] = held if field.many else held[0]
            if field.inner.is_extension and isinstance(rest := body.get(name, {}), dict):
                body[name] = rest | self._fields(node, entity_type, field.inner, known)
        return body

    def _value(self, field: Field, value: Value) -> Any:
        graph = self._graph
        if field.kind is Kind.FIELD_REFERENCE:
            return graph.column(value)
        if field.label and isinstance(reference := graph.reference(value), dict):
            return reference.get("id") or f"{reference['type']}:{reference['fullyQualifiedName']}"
        if field.kind is Kind.REFERENCE:
            return graph.reference(value)
        return (
            _plain(value, as_json=field.kind is Kind.JSON) if isinstance(value, Literal) else value
        )

    def _bare_edges(self, edges: list[str]) -> Iterator[Reading]:
        """Makes records of the `prov:wasDerivedFrom` triples that no edge node stands behind."""
        graph = self._graph
        ends = term("cg:upstream"), term("cg:downstream")
        covered = {(*graph.values(edge, ends[0]), *graph.values(edge, ends[1])) for edge in edges}
        mappings: dict[tuple[Value, Value], dict[str, list[str]]] = defaultdict(dict)
        for node in list(graph.nodes):
            end = graph.holder(node)
            is_ours = end in graph.types or identity.parse_id(str(end))
            for upstream in graph.values(node, DERIVED_FROM) if is_ours else ():
                if (pair := (graph.holder(upstream), end)) not in covered:
                    columns = mappings[pair]
                    if node != end and upstream != pair[0]:
                        columns.setdefault(node, []).append(str(upstream))
        for (start, end), columns in mappings.items():
            try:
                body = self._edge(start, end, columns)
            except MalformedNodeError as error:
                yield self._rejection(str(end), str(error))
            else:
                yield Record(body, self._origin, self._source)

    def _edge(self, start: Value, end: Value, columns: dict[str, list[str]]) -> Document:
        graph = self._graph
        lineage = [
            {"toColumn": graph.column(made), "fromColumns": list(map(graph.column, sources))}
            for made, sources in columns.items()
        ]
        return {
            "entityType": LINEAGE,
            "fromEntity": graph.reference(start),
            "toEntity": graph.reference(end),
            "lineageDetails": {"columnsLineage": lineage},
        }

    def unused_triples(self) -> Iterator[Reading]:
        """Accounts for the nodes and properties that no record took."""
        graph = self._graph
        for node in [n for n in graph.nodes if n not in graph.types and n not in graph.parts]:
            classes = [str(name) for name in graph.values(node, RDF_TYPE)]
            if ours := [name for name in classes if name.startswith(_OURS)]:
                cure = names.did_you_mean(shorten(ours[0]), map(shorten, graph.classes))
                message = f"{shorten(ours[0])} is no type of entity, and no entity holds this node."
                yield self._rejection(node, message + cure)
            elif any(p.startswith(_OURS) and not p.startswith(UNMAPPED) for p in graph.nodes[node]):
                yield self._rejection(node, "it has no class. Give it one, such as om:Table.")
            else:
                taken = {DERIVED_FROM} if identity.parse_id(node.partition("#")[0]) else set()
                self._skipped.update(
                    predicate
                    for predicate, values in graph.nodes[node].items()
                    for value in values
                    if predicate not in taken
                    and not self._collector.is_taken(node, predicate, value)
                )
        yield from keeping.left_out(self._skipped, str(self._origin.file))


def _plain(literal: Literal, *, as_json: bool) -> Any:
    """The value of a literal. One that is not what its datatype says stays text."""
    text, datatype = literal.value, literal.datatype.value.removeprefix(PREFIXES["xsd"])
    if datatype == "boolean":
        return {"true": True, "1": True, "false": False, "0": False}.get(text, text)
    try:
        if as_json:
            return json.loads(text)
        if datatype in ("integer", "int", "long", "short", "nonNegativeInteger", "positiveInteger"):
            return int(text)
        return float(text) if datatype in ("decimal", "double", "float") else text
    except (ValueError, RecursionError):
        return text
