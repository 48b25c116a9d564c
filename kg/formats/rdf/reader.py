"""Records from RDF in the catalog's vocabulary, by reading the contexts backwards."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from pyoxigraph import Literal, Quad

from kg.findings import Finding, Origin
from kg.formats.dcat import reader as dcat
from kg.formats.dcat.graph import catalog_nodes, rank
from kg.formats.rdf import keeping, skos
from kg.formats.rdf.annotations import Annotations
from kg.formats.rdf.keeping import Keeper, is_tagged, own_iri
from kg.formats.rdf.parsing import UNMAPPED, Value, index, split, with_our_iris
from kg.model import identity, kept, limits, names
from kg.model.model import BUILT_IN
from kg.model.records import RawGraph, Reading, Record, Rejection
from kg.model.references import Directory, by_name, known_as
from kg.model.structure import Document, Field, Kind, Structure
from kg.model.terms import DERIVED_FROM, PREFIXES, RDF_TYPE, shorten, term
from kg.model.types import LINEAGE, EntityType

_OURS = (PREFIXES["om"], PREFIXES["cg"])
_NAME, _FULL_NAME = term("rdfs:label"), term("om:fullyQualifiedName")
_PARENT, _POSITION = term("cg:parent"), term("cg:position")
_ENTITY_TYPE, _SAME_AS, _BROADER = map(term, ("cg:entityType", "owl:sameAs", "skos:broader"))
_MAY_LEAD_OUTSIDE = set(map(term, ("skos:broader", "skos:related", "dct:isReplacedBy")))
_PUBLISHERS_OWN = set(map(term, ("dct:modified", "dcat:version")))
"""These are the catalog's only in its own export."""
_DERIVED_TAG = term("cg:hasDerivedTag")
_DERIVED = {
    RDF_TYPE,
    DERIVED_FROM,
    _DERIVED_TAG,
    _FULL_NAME,
    _POSITION,
    *map(term, ("cg:entityType", "cg:fieldOf", "cg:contractBreach")),
    *map(term, ("cg:mayUseAnyColumnOf", "cg:pipedFrom", "cg:pipedTo")),
    *map(term, ("om:belongsToService", "om:belongsToDatabase")),
    *_PUBLISHERS_OWN,
}
"""What the catalog works out for itself, where a record has no field for it."""


class _MalformedError(Exception):
    """One entity's triples cannot be made into a record."""


def read(
    triples: list[Quad], file: str, source: str, directory: Directory | None
) -> Iterator[Reading]:
    model = directory.model if directory else BUILT_IN
    stated = keeping.without_restated(with_our_iris(triples), model)
    keeper = Keeper(stated)
    catalog, ours = split(stated, catalog_nodes(stated, model))
    concepts, ours = split(ours, skos.subjects(ours))
    nodes = keeper.nodes if ours is stated else index(ours)
    reader = _TripleReader(nodes, Origin(file), source, directory, keeper)
    keeper.ends.update(index(concepts))
    annotations = Annotations([n for n in nodes if n not in keeper.ends], directory, keeper)
    of_catalog = list(dcat.read(catalog, file, source, directory, keeper)) if catalog else []
    readings = list(reader.readings())
    if concepts:
        readings += skos.Vocabulary(concepts, file, source, directory, keeper).readings()
    readings += annotations.records(Origin(file), source)
    readings += [*of_catalog, *reader.unused_triples()]
    has_records = any(not isinstance(reading, Finding) for reading in readings)
    mapped = [quad for quad in triples if not quad.predicate.value.startswith(UNMAPPED)]
    yield RawGraph(file, mapped, has_records)
    if has_records:
        yield from readings


class _TripleReader:
    def __init__(
        self,
        nodes: dict[str, dict[str, list[Value]]],
        origin: Origin,
        source: str,
        directory: Directory | None,
        keeper: Keeper,
    ) -> None:
        self._nodes, self._origin, self._source = nodes, origin, source
        self._directory, self._keeper = directory, keeper
        self._model = model = directory.model if directory else BUILT_IN
        self._classes = {each.class_iris[0]: each for each in model.types.values()}
        self._types = {
            node: self._classes[str(name)]
            for node in self._nodes
            for name in self._classes  # A user's type, which may be below one of ours, comes later.
            if name in self._nodes[node].get(RDF_TYPE, ())
        }
        self._parts: dict[str, tuple[str, list[str]]] = {}
        """For each nested node, its entity and its path there."""
        self._skipped: Counter[str] = Counter()
        self._broken: dict[str, str] = {}
        for node, entity_type in self._types.items():
            try:
                self._find_parts(node, node, entity_type, entity_type.structure, [])
            except _MalformedError as error:
                self._broken[node] = str(error)
        keeper.ends.update(self._types, self._parts)

    def readings(self) -> Iterator[Reading]:
        edges = []
        for node, entity_type in self._types.items():
            try:
                if node in self._broken:
                    raise _MalformedError(self._broken[node])
                body = self._record(node, entity_type)
            except _MalformedError as error:
                yield self._rejection(node, str(error))
            else:
                yield Record(body, self._origin, self._source)
            edges += [node] * (entity_type.name == LINEAGE)
        yield from self._bare_edges(edges)

    def _values(self, node: Value, predicate: str) -> list[Value]:
        return list(self._nodes.get(node, {}).get(predicate, ())) if isinstance(node, str) else []

    def _text(self, node: Value, predicate: str) -> str | None:
        texts = [v for v in self._values(node, predicate) if isinstance(v, Literal)]
        return min(texts, key=rank).value if texts else None

    def _rejection(self, node: str, message: str) -> Rejection:
        name = self._text(node, _FULL_NAME) or self._text(node, _NAME) or node
        kind = self._types[node].name if node in self._types else None
        return Rejection(Finding(message, "", name, kind).at(self._origin), self._source)

    def _own_name(self, node: Value) -> str:
        last = names.split(self._text(node, _FULL_NAME) or "")[-1]
        is_translated = all(map(is_tagged, self._values(node, _NAME)))
        return last if last and is_translated else self._text(node, _NAME) or last

    def _members(self, node: str, predicate: str) -> list[str]:
        """The nested nodes, by their positions, or else as the file has them."""
        members = self._values(node, predicate)
        if any(isinstance(member, Literal) for member in members):
            raise _MalformedError(f"{shorten(predicate)} must point at a node, not at text.")

        def position(member: Value) -> float:
            text = self._text(member, _POSITION) or ""
            return int(text) if re.fullmatch("[0-9]{1,9}", text) else float("inf")

        return [str(member) for member in sorted(members, key=position)]

    def _find_parts(
        self, root: str, node: str, entity_type: EntityType, structure: Structure, path: list[str]
    ) -> None:
        if 2 * len(path) > limits.MAX_NESTING:
            raise _MalformedError(limits.TOO_DEEP)
        for field in structure.fields.values():
            if field.kind is Kind.GROUP:
                self._find_parts(root, node, entity_type, field.inner, path)
            for part in (
                self._members(node, entity_type.predicates[field])
                if field.kind is Kind.PART
                else ()
            ):
                if part in self._parts or part in self._types:
                    raise _MalformedError(f"{part} is part of two things. Give each its own node.")
                here = [*path, self._own_name(part) if field.inner.is_named else field.name]
                self._parts[part] = root, here
                self._find_parts(root, part, entity_type, field.inner, here)

    def _record(self, node: str, entity_type: EntityType) -> Document:
        body = self._object(node, entity_type, entity_type.structure)
        body["entityType"] = entity_type.name
        if entity_id := identity.parse_id(node):
            body["id"] = entity_id
        for field in entity_type.parent_fields:
            body.pop(field, None)
        return body | {f: self._reference(v) for f, v in self._parents(node, entity_type).items()}

    def _parents(self, node: str, entity_type: EntityType) -> dict[str, Value]:
        fields = entity_type.structure.fields
        parents: dict[str, Value] = {}
        for name in entity_type.parent_fields:
            predicate = entity_type.predicates[fields[name]]
            stated = self._of_field(node, entity_type, fields[name]) if predicate != _PARENT else []
            if len(stated) > 1:
                raise _MalformedError(f"it has more than one {shorten(predicate)}. Keep one.")
            if stated:
                parents[name] = stated[0]
        for value in self._values(node, _PARENT) if entity_type.parent_fields else ():
            is_nested = self._types.get(str(value)) is (entity_type.nesting_type or entity_type)
            if is_nested or not parents:
                parents.setdefault(entity_type.parent_fields[0 if is_nested else -1], value)
        return parents

    def _of_field(self, node: str, entity_type: EntityType, field: Field) -> list[Value]:
        """The values that a field takes. The other values of its property are kept as triples."""
        predicate = entity_type.predicates[field]
        values = [v for v in self._values(node, predicate) if not self._is_outside(predicate, v)]
        if predicate == _NAME and self._text(node, _FULL_NAME):
            return [value for value in values if not is_tagged(value)]
        if predicate == _SAME_AS and field.name == "iri":
            return self._iri(node, values)
        if predicate == _BROADER and "broaderTerms" in entity_type.structure.fields:
            parent = self._parent_term(node, values)
            return [value for value in values if (value == parent) != field.many]
        if len(values) > 1 and not field.many and any(map(is_tagged, values)):
            untagged = [value for value in values if not is_tagged(value)]
            return untagged or [min(values, key=rank)]
        return values

    def _is_outside(self, predicate: str, value: Value) -> bool:
        """Whether a standard property points at what neither the file nor the catalog has."""
        if predicate not in _MAY_LEAD_OUTSIDE or isinstance(value, Literal) or not own_iri(value):
            return False
        is_known = self._directory and known_as(self._directory, value)
        return not (is_known or value in self._keeper.ends)

    def _iri(self, node: str, same: list[Value]) -> list[Value]:
        """An IRI that is another entity's already stays with that one."""
        if not own_iri(node):
            return sorted(same, key=str)[:1]
        holder = known_as(self._directory, node) if self._directory else None
        if holder and self._directory:
            named = by_name(self._directory, self._full_name(node) or "", [self._types[node].name])
            return [node] * any(each.id == holder.id for each in named)
        return [node]

    def _parent_term(self, node: str, broader: list[Value]) -> Value | None:
        """Which of the broader terms holds a term. Its full name tells, if `cg:parent` does not."""
        if stated := self._values(node, _PARENT):
            return stated[0]
        above = names.join(names.split(self._text(node, _FULL_NAME) or "")[:-1])
        holding = (each for each in broader if self._text(each, _FULL_NAME) == above)
        return next(holding, min(broader, key=str, default=None))

    def _object(self, node: str, entity_type: EntityType, structure: Structure) -> Document:
        known = {_PARENT}
        body = self._fields(node, entity_type, structure, known)
        for predicate in self._nodes.get(node, {}).keys() - known - _DERIVED:
            if predicate.startswith(UNMAPPED):
                key = unquote(predicate.removeprefix(UNMAPPED))
                raise _MalformedError(
                    f'the key "{key}" is not in the context. Define or remove it.'
                )
            if predicate.startswith(_OURS):
                cure = names.did_you_mean(shorten(predicate), map(shorten, known))
                raise _MalformedError(f"unknown property {shorten(predicate)}.{cure}")
        self._keep(node, entity_type, structure, known, body)
        if structure.is_named and (name := self._own_name(node)):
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
        own = entity_type.class_iris if node in self._types else [str(structure.rdf_class)]
        model, root = self._model, self._parts.get(node, [node])[0]
        classes = {c for each in own for c in model.superclasses(term(each, model.prefixes))}
        derived = _DERIVED if self._values(root, _ENTITY_TYPE) else _DERIVED - _PUBLISHERS_OWN

        def has(predicate: str, value: Value) -> bool:
            if predicate == RDF_TYPE:
                return value in classes or str(value).startswith(_OURS)
            if predicate == _SAME_AS and "iri" in structure.fields:
                return value == body.get("iri")
            is_beyond_field = is_tagged(value) or self._is_outside(predicate, value)
            return predicate in derived or (predicate in known and not is_beyond_field)

        if kept.FIELD in structure.fields:
            lines = self._keeper.lines(node, has, with_iri=body.get("iri") != node)
            body |= {kept.FIELD: [*body.get(kept.FIELD, ()), *lines]} if lines else {}
        for predicate, values in self._nodes.get(node, {}).items():
            for value in (each for each in values if not has(predicate, each)):
                self._skipped[predicate] += not self._keeper.is_taken(node, predicate, value)

    def _fields(
        self, node: str, entity_type: EntityType, structure: Structure, known: set[str]
    ) -> Document:
        body: Document = {}
        for name, field in structure.fields.items():
            predicate = entity_type.predicates.get(field)
            if field.kind is Kind.GROUP:
                body[name] = self._fields(node, entity_type, field.inner, known)
            elif predicate:
                known.add(predicate)
                if field.kind is Kind.PART:
                    members = self._members(node, predicate)
                    held = [self._object(part, entity_type, field.inner) for part in members]
                else:
                    derived = self._values(node, _DERIVED_TAG) if field.label else ()
                    values = self._of_field(node, entity_type, field)
                    stated = (value for value in values if value not in derived)
                    held = [self._value(field, value) for value in stated]
                if len(held) > 1 and not field.many:
                    raise _MalformedError(
                        f"{node} has {len(held)} values of {shorten(predicate)}. Keep one."
                    )
                if held:
                    body[name] = held if field.many else held[0]
            if field.inner.is_extension and isinstance(rest := body.get(name, {}), dict):
                body[name] = rest | self._fields(node, entity_type, field.inner, known)
        return body

    def _value(self, field: Field, value: Value) -> Any:
        if field.kind is Kind.FIELD_REFERENCE:
            return self._column(value)
        if field.label and isinstance(reference := self._reference(value), dict):
            return reference.get("id") or f"{reference['type']}:{reference['fullyQualifiedName']}"
        if field.kind is Kind.REFERENCE:
            return self._reference(value)
        return (
            _plain(value, as_json=field.kind is Kind.JSON) if isinstance(value, Literal) else value
        )

    def _reference(self, value: Value) -> Any:
        if isinstance(value, Literal):
            return value.value
        if value not in self._types or not (full_name := self._full_name(value)):
            return value
        reference = {"type": self._types[value].name, "fullyQualifiedName": full_name}
        return reference | ({"id": identity.id_of(value)} if identity.parse_id(value) else {})

    def _full_name(self, node: Value, depth: int = 0) -> str | None:
        if isinstance(node, Literal):
            return node.value
        if stated := self._text(node, _FULL_NAME):
            return stated
        if node not in self._types or not (name := self._text(node, _NAME)):
            return None
        if depth > limits.MAX_NAME_PARTS:
            raise _MalformedError("its parents make a cycle. Remove one.")
        entity_type = self._types[node]
        parents = self._parents(node, entity_type)
        parent = next((parents[f] for f in entity_type.parent_fields if f in parents), None)
        above = "" if parent is None else self._full_name(parent, depth + 1)
        if above is None:
            return None
        return names.join(entity_type.name_under(names.split(above) if above else [], name))

    def _column(self, value: Value) -> str:
        if isinstance(value, Literal):
            return value.value
        if value in self._parts:
            root, path = self._parts[value]
            return f"{self._full_name(root) or root}.{names.join(path)}"
        return self._text(value, _FULL_NAME) or value

    def _holder(self, node: Value) -> Value:
        if isinstance(node, str) and node.startswith(identity.SCHEME):
            return self._parts[node][0] if node in self._parts else node.partition("#")[0]
        return self._parts[node][0] if isinstance(node, str) and node in self._parts else node

    def _bare_edges(self, edges: list[str]) -> Iterator[Reading]:
        """Makes records of the `prov:wasDerivedFrom` triples that no edge node stands behind."""
        ends = term("cg:upstream"), term("cg:downstream")
        covered = {(*self._values(edge, ends[0]), *self._values(edge, ends[1])) for edge in edges}
        mappings: dict[tuple[Value, Value], dict[str, list[str]]] = defaultdict(dict)
        for node in list(self._nodes):
            end = self._holder(node)
            is_ours = end in self._types or identity.parse_id(str(end))
            for upstream in self._values(node, DERIVED_FROM) if is_ours else ():
                if (pair := (self._holder(upstream), end)) not in covered:
                    columns = mappings[pair]
                    if node != end and upstream != pair[0]:
                        columns.setdefault(node, []).append(str(upstream))
        for (start, end), columns in mappings.items():
            try:
                body = self._edge(start, end, columns)
            except _MalformedError as error:
                yield self._rejection(str(end), str(error))
            else:
                yield Record(body, self._origin, self._source)

    def _edge(self, start: Value, end: Value, columns: dict[str, list[str]]) -> Document:
        lineage = [
            {"toColumn": self._column(made), "fromColumns": list(map(self._column, sources))}
            for made, sources in columns.items()
        ]
        return {
            "entityType": LINEAGE,
            "fromEntity": self._reference(start),
            "toEntity": self._reference(end),
            "lineageDetails": {"columnsLineage": lineage},
        }

    def unused_triples(self) -> Iterator[Reading]:
        """Accounts for the nodes and properties that no record took."""
        for node in [n for n in self._nodes if n not in self._types and n not in self._parts]:
            classes = [str(name) for name in self._values(node, RDF_TYPE)]
            if ours := [name for name in classes if name.startswith(_OURS)]:
                cure = names.did_you_mean(shorten(ours[0]), map(shorten, self._classes))
                message = f"{shorten(ours[0])} is no type of entity, and no entity holds this node."
                yield self._rejection(node, message + cure)
            elif any(p.startswith(_OURS) and not p.startswith(UNMAPPED) for p in self._nodes[node]):
                yield self._rejection(node, "it has no class. Give it one, such as om:Table.")
            else:
                taken = {DERIVED_FROM} if identity.parse_id(node.partition("#")[0]) else set()
                self._skipped.update(
                    predicate
                    for predicate, values in self._nodes[node].items()
                    for value in values
                    if predicate not in taken and not self._keeper.is_taken(node, predicate, value)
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
