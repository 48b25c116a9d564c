"""The catalog as JSON-LD, Turtle, N-Triples or JSON Lines, written an entity at a time."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, BinaryIO, Literal

import orjson
from pyoxigraph import RdfFormat, serialize

from kg.model import terms
from kg.model.entities import Entity
from kg.model.expansion import describe, expand
from kg.model.presentation import Lookup, present
from kg.model.terms import Term
from kg.model.vocabulary import PREFIXES, shorten

ExportFormat = Literal["jsonld", "turtle", "ntriples", "jsonl"]

_PREFIXES = {prefix: iri for prefix, iri in PREFIXES.items() if prefix not in ("sh", "rdf")}


def _turtle(entities: Iterable[Entity], _: Lookup, output: BinaryIO) -> None:
    triples = (quad for entity in entities for quad in expand(entity))
    serialize(triples, output, RdfFormat.TURTLE, prefixes=_PREFIXES)


def _ntriples(entities: Iterable[Entity], _: Lookup, output: BinaryIO) -> None:
    for entity in entities:
        output.write("".join(terms.lines(describe(entity))).encode())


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
    for subject, description in describe(entity).items():
        node: dict[str, Any] = {"@id": subject[1:-1]}
        for name, values in description.items():
            key, convert = ("@type", _short) if name == terms.TYPE else (_short(name), _json_value)
            node[key] = convert(values[0]) if len(values) == 1 else [*map(convert, values)]
        if description:
            yield node


@cache
def _short(iri: Term) -> str:
    return shorten(iri[1:-1])


def _json_value(value: Term) -> Any:
    datatype = terms.datatype(value)
    if datatype is None:
        return {"@id": value[1:-1]}
    text = terms.lexical(value)
    if datatype in (terms.INTEGER, terms.BOOLEAN):
        return orjson.loads(text)
    return text if datatype == terms.STRING else {"@value": text, "@type": _short(datatype)}


WRITERS: dict[ExportFormat, Callable[[Iterable[Entity], Lookup, BinaryIO], None]] = {
    "jsonld": _json_ld,
    "turtle": _turtle,
    "ntriples": _ntriples,
    "jsonl": _json_lines,
}
