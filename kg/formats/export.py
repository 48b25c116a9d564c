"""The catalog as JSON-LD, Turtle, N-Triples or JSON Lines, written an entity at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, Literal

import orjson
import pyoxigraph
from pyoxigraph import NamedNode, Quad, RdfFormat, serialize

from kg.model.entities import Entity
from kg.model.expansion import expand
from kg.model.presentation import Lookup, present
from kg.model.vocabulary import PREFIXES, RDF_TYPE, shorten

ExportFormat = Literal["jsonld", "turtle", "ntriples", "jsonl"]

_PREFIXES = {prefix: iri for prefix, iri in PREFIXES.items() if prefix not in ("sh", "rdf")}


def _triples(entity: Entity) -> list[Quad]:
    """Each triple once, with those of one subject together."""
    subjects: dict[object, list[Quad]] = {NamedNode(entity.iri): []}
    for quad in dict.fromkeys(expand(entity)):
        subjects.setdefault(quad.subject, []).append(quad)
    return [quad for quads in subjects.values() for quad in quads]


def _turtle(entities: Iterable[Entity], _: Lookup, output: BinaryIO) -> None:
    triples = (quad for entity in entities for quad in _triples(entity))
    serialize(triples, output, RdfFormat.TURTLE, prefixes=_PREFIXES)


def _ntriples(entities: Iterable[Entity], _: Lookup, output: BinaryIO) -> None:
    serialize(
        (quad for entity in entities for quad in _triples(entity)), output, RdfFormat.N_TRIPLES
    )


def _json_lines(entities: Iterable[Entity], lookup: Lookup, output: BinaryIO) -> None:
    for entity in entities:
        output.write(orjson.dumps(present(entity, lookup), option=orjson.OPT_APPEND_NEWLINE))


def _json_ld(entities: Iterable[Entity], _: Lookup, output: BinaryIO) -> None:
    """Flat, under a context of prefixes alone, so that any processor reads the same triples."""
    output.write(b'{"@context":%b,\n"@graph":[' % orjson.dumps({"@version": 1.1} | _PREFIXES))
    separator = b"\n"
    for node in (node for entity in entities for node in _nodes(entity)):
        output.write(separator + orjson.dumps(node))
        separator = b",\n"
    output.write(b"\n]}\n")


def _nodes(entity: Entity) -> Iterator[dict[str, Any]]:
    nodes: dict[str, dict[str, list[Any]]] = {}
    for quad in _triples(entity):
        subject, value = quad.subject, quad.object
        assert isinstance(subject, NamedNode) and isinstance(value, NamedNode | pyoxigraph.Literal)
        node = nodes.setdefault(subject.value, {})
        if quad.predicate.value == RDF_TYPE:
            node.setdefault("@type", []).append(shorten(value.value))
        else:
            node.setdefault(shorten(quad.predicate.value), []).append(_json_value(value))
    for iri, node in nodes.items():
        yield {"@id": iri} | {key: held if len(held) > 1 else held[0] for key, held in node.items()}


def _json_value(value: NamedNode | pyoxigraph.Literal) -> Any:
    if isinstance(value, NamedNode):
        return {"@id": value.value}
    match shorten(value.datatype.value):
        case "xsd:string":
            return value.value
        case "xsd:integer":
            return int(value.value)
        case "xsd:boolean":
            return value.value == "true"
        case datatype:
            return {"@value": value.value, "@type": datatype}


WRITERS: dict[ExportFormat, Callable[[Iterable[Entity], Lookup, BinaryIO], None]] = {
    "jsonld": _json_ld,
    "turtle": _turtle,
    "ntriples": _ntriples,
    "jsonl": _json_lines,
}
