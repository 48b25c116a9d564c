"""The catalog as JSON-LD, Turtle, N-Triples or JSON Lines, written an entity at a time."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import orjson
from pyoxigraph import RdfFormat, serialize

from kg.formats.export.nested import nested
from kg.formats.export.options import Job
from kg.model import identity, terms
from kg.model.entities import Entity
from kg.model.expansion import describe
from kg.model.presentation import present
from kg.model.terms import PREFIXES, Nodes, Term, shorten

_PREFIXES = {prefix: iri for prefix, iri in PREFIXES.items() if prefix not in ("sh", "rdf")}
_NATIVE = {
    terms.INTEGER: re.compile("0|-?[1-9][0-9]{0,17}"),
    terms.BOOLEAN: re.compile("true|false"),
}
"""The spellings that come back the same from a JSON value."""
_ID = f"<{identity.SCHEME}"


def turtle(job: Job) -> None:
    triples = (quad for nodes in _described(job) for quad in terms.quads(nodes))
    serialize(triples, job.output, RdfFormat.TURTLE, prefixes=_PREFIXES)


def ntriples(job: Job) -> None:
    for nodes in _described(job):
        job.output.write("".join(terms.lines(nodes)).encode())


def json_lines(job: Job) -> None:
    for entity in job.entities:
        record = present(entity, job.lookup)
        if job.base_iri and not entity.is_edge:
            record["href"] = job.link(entity.iri)
        job.output.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def json_ld(job: Job) -> None:
    """Writes flat nodes with only prefixes, so that any processor reads the same triples."""
    flat = (node for nodes in _described(job) for node in _flat(nodes))
    job.write_graph({"@version": 1.1} | _PREFIXES, flat)


def compacted(entity: Entity, job: Job) -> bytes:
    """One entity as JSON-LD: its ordinary nested JSON, with a context."""
    nodes = describe(entity)
    triples = _linked(nodes, job) if job.base_iri else nodes
    return orjson.dumps(nested(entity, triples, job, _PREFIXES, _flat))


def _described(job: Job) -> Iterator[Nodes]:
    described = map(describe, job.entities)
    return (_linked(nodes, job) for nodes in described) if job.base_iri else described


def _linked(nodes: Nodes, job: Job) -> Nodes:
    def link(term: Term) -> Term:
        return f"<{job.link(term[1:-1])}>" if term.startswith(_ID) else term

    return {
        link(subject): {
            name: values if name[1:-1] in identity.ADDRESS_PROPERTIES else [*map(link, values)]
            for name, values in description.items()
        }
        for subject, description in nodes.items()
    }


def _flat(nodes: Nodes) -> Iterator[dict[str, Any]]:
    for subject, description in nodes.items():
        node: dict[str, Any] = {"@id": subject[1:-1]}
        for name, values in description.items():
            key, convert = ("@type", _short) if name == terms.TYPE else (_short(name), _json_value)
            node[key] = convert(values[0]) if len(values) == 1 else [*map(convert, values)]
        if description:
            yield node


@cache
def _short(iri: Term) -> str:
    return shorten(iri[1:-1], _PREFIXES)


def _json_value(value: Term) -> Any:
    datatype = terms.datatype(value)
    if datatype is None:
        return {"@id": value[1:-1]}
    text = terms.lexical(value)
    if value[-1] not in '">':
        return {"@value": text, "@language": value.rpartition("@")[2]}
    if datatype in _NATIVE and _NATIVE[datatype].fullmatch(text):
        return orjson.loads(text)
    return text if datatype == terms.STRING else {"@value": text, "@type": _short(datatype)}
