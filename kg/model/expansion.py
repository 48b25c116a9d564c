"""Expands an entity to its triples, with a JSON-LD context that is compiled for speed."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

import orjson
from pyoxigraph import Quad, RdfFormat, parse

from kg.model import kept, names, terms
from kg.model.documents import part_iri, target
from kg.model.entities import ORIGINS, Entity, encode
from kg.model.mappings import is_complete, starts_at_its_task
from kg.model.structure import Document, Field, Kind, Structure
from kg.model.terms import Description, Nodes, Term, term
from kg.model.types import EntityType, context_key

_ID = "@id"
_NEST = "@nest"
_DECIMAL, _DOUBLE = terms.iri("xsd:decimal"), terms.iri("xsd:double")


class UnsupportedError(Exception):
    """The compiled context cannot handle this, so a general JSON-LD processor has to."""


class _Definition(NamedTuple):
    predicate: Term
    coercion: str | None
    """`@id`, or a datatype."""
    scoped: "CompiledContext | None"


class CompiledContext:
    """Supports terms, prefixes, `@id`, `@type`, `@nest` and scoped contexts, and nothing else."""

    def __init__(self, context: Document, outer: "Document | None" = None) -> None:
        self._context = (outer or {}) | context
        self._definitions: dict[str, _Definition] = {}
        for key, given in self._context.items():
            if key != "@version":
                self._definitions[key] = self._definition(key, given)

    def _definition(self, key: str, given: Any) -> _Definition:
        spelt = given if isinstance(given, dict) else {"@id": given}
        name, coercion = spelt.get("@id"), spelt.get("@type")
        if key[0] == "@" or not isinstance(name, str) or spelt.keys() - {_ID, "@type", "@context"}:
            raise UnsupportedError(key)
        if name in (_ID, _NEST):
            return _Definition(name, None, None)
        scoped = None
        if "@context" in spelt:
            if not isinstance(spelt["@context"], dict):
                raise UnsupportedError(key)
            plain = {"@id": name} | ({"@type": coercion} if coercion else {})
            scoped = CompiledContext(spelt["@context"], self._context | {key: plain})
        if coercion not in (None, _ID):
            coercion = self._iri(coercion)
        return _Definition(self._iri(name), coercion, scoped)

    def _iri(self, compact: str) -> Term:
        prefix, colon, local = compact.partition(":")
        if not colon:
            raise UnsupportedError(compact)
        namespace = self._context.get(prefix)
        return f"<{namespace}{local}>" if isinstance(namespace, str) else f"<{compact}>"

    def expand(self, node: Document, into: Nodes) -> Term:
        """Adds a node's triples to `into`. Its `id` and its types have to be full IRIs."""
        subject = f"<{node['id']}>"
        self._describe(node, into.setdefault(subject, {}), into)
        return subject

    def _describe(self, node: Document, description: Description, into: Nodes) -> None:
        for key, held in node.items():
            if key == "@type":
                predicate, values = terms.TYPE, [f"<{each}>" for each in held]
            else:
                predicate, coercion, scoped = self._definitions[key]
                if predicate == _ID:
                    continue
                if predicate == _NEST:
                    for group in held:
                        self._describe(group, description, into)
                    continue
                if type(held) is str:
                    values = [f"<{held}>" if coercion == _ID else _literal(held, coercion)]
                else:
                    values = (scoped or self)._values(held, coercion, into)  # noqa: SLF001
            if predicate in description or len(values) > 1:
                values = list(dict.fromkeys([*description.get(predicate, ()), *values]))
            if values:
                description[predicate] = values

    def _values(self, held: Any, coercion: str | None, into: Nodes) -> list[Term]:
        return [
            self.expand(each, into)
            if type(each) is dict
            else f"<{each}>"
            if coercion == _ID
            else _literal(each, coercion)
            for each in (held if type(held) is list else (held,))
        ]


def _literal(value: object, datatype: str | None) -> Term:
    if type(value) is str:
        return f"{terms.text(value)}^^{datatype}" if datatype else terms.text(value)
    if type(value) is int:
        return f'"{value}"^^{datatype or terms.INTEGER}'
    if type(value) is float and datatype in (None, _DOUBLE):
        return f'"{value!r}"^^{_DOUBLE}'
    if type(value) is bool:
        return f'"{str(value).lower()}"^^{datatype or terms.BOOLEAN}'
    if type(value) is float and datatype == _DECIMAL:  # JSON-LD would give it an exponent.
        return f'"{Decimal(repr(value)):f}"^^{datatype}'
    raise UnsupportedError(repr(value))


def describe(entity: Entity) -> Nodes:
    """The triples that belong to an entity or edge. Its own node comes first."""
    return kept.added_to(describe_fields(entity), entity)


def describe_fields(entity: Entity) -> Nodes:
    """The triples of an entity's fields, without those that it keeps from other people's RDF."""
    document, described = nodes(entity), Nodes()
    if context := _compiled(entity.type):
        try:
            for node in document:
                context.expand(node, described)
            return described
        except UnsupportedError:
            pass
    text = orjson.dumps({"@context": entity.type.context, "@graph": document})
    return {f"<{entity.iri}>": {}} | terms.index(parse(text, RdfFormat.JSON_LD))


def expand(entity: Entity) -> list[Quad]:
    return terms.quads(describe(entity))


@cache
def _compiled(entity_type: EntityType) -> CompiledContext | None:
    try:
        return CompiledContext(entity_type.context)
    except UnsupportedError:
        return None


def nodes(entity: Entity) -> list[Document]:
    """The entity as JSON-LD nodes under its type's context, without document-only fields."""
    root = _node(entity.type.structure, entity.document, entity.iri, entity.full_name, entity)
    root |= {"id": entity.iri, "@type": entity.type.class_iris}
    if entity.is_edge:
        return _with_derivations(root)
    modified = datetime.fromtimestamp(entity.updated_at // 1000, UTC)
    root |= {
        "entityType": entity.type.name,
        "fullyQualifiedName": entity.full_name,
        "version": str(entity.version),
        "updatedAt": modified.strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    parent = next(filter(None, map(root.get, entity.type.parent_fields)), None)
    if parent and not entity.type.is_attached:
        root["containedIn"] = parent
    return [root]


def _node(
    structure: Structure, value: Document, iri: str, full_name: str, root: Entity
) -> Document:
    node: Document = {}
    for name, held in value.items():
        field = structure.fields[name]
        if not field.in_graph:
            continue
        if field.is_nested:
            node[name] = [
                _part(field, part, position, iri, full_name, root)
                for position, part in enumerate(field.values(held))
            ]
        elif field.has_fields:
            node |= _extension(field, held)
        elif field.label:
            node[name] = _value(field, held)
            if derived := [each for each in field.values(held) if ORIGINS in each]:
                node["derivedTags"] = _value(field, derived)
        else:
            node[name] = held if field.kind is Kind.VALUE else _value(field, held)
    return node


def _extension(field: Field, held: Document) -> Document:
    """Typed properties are triples of their own, and the rest is JSON text."""
    typed = field.inner.fields
    node = {
        context_key(key): _value(typed[key], value)
        for key, value in held.items()
        if key in typed and typed[key].in_graph
    }
    rest = {key: value for key, value in held.items() if key not in typed}
    return node | ({field.name: _value(field, rest)} if rest else {})


def _value(field: Field, held: Any) -> Any:
    if field.label:
        return [target(field, value) for value in field.values(held)]
    return encode(held).decode() if field.kind is Kind.JSON else held


def _part(
    field: Field, part: Document, position: int, holder: str, holder_name: str, root: Entity
) -> Document:
    if field.kind is Kind.GROUP:
        return _node(field.inner, part, holder, holder_name, root)
    iri = part_iri(holder, field, part, position)
    full_name = f"{holder_name}.{names.quote(part['name'] if field.inner.is_named else field.name)}"
    node: Document = {"id": iri, "@type": _classes(field.inner, root.type)}
    node |= _node(field.inner, part, iri, full_name, root)
    if field.many:
        node["position"] = position
    if field.inner.is_named:
        node["fullyQualifiedName"] = full_name
    if field.inner.is_field:
        node["fieldOf"] = root.iri
    return node


@cache
def _classes(structure: Structure, holder: EntityType) -> tuple[str, ...]:
    return (term(str(structure.rdf_class), holder.model.prefixes),)


def _with_derivations(edge: Document) -> list[Document]:
    """Adds what an edge says about its ends, which is what lineage queries follow."""
    [details] = edge.get("lineageDetails", [{}])
    mappings = details.get("columnsLineage", [])
    if not is_complete(details):
        edge["mayUseAnyColumnOf"] = edge["fromEntity"]
    if "pipeline" in details:  # Without these, a walk would have to ask each edge that it passes.
        edge |= {"pipedFrom": edge["fromEntity"], "pipedTo": edge["toEntity"]}
    if starts_at_its_task(edge["fromEntity"], details):
        return [edge]
    return [
        edge,
        {"id": edge["toEntity"], "derivedFrom": edge["fromEntity"]},
        *({"id": m["toColumn"], "derivedFrom": m.get("fromColumns", [])} for m in mappings),
    ]
