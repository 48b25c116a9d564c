"""Triples as plain dictionaries of terms, each written as N-Triples writes it.

Text is much cheaper to make than RDF objects are, and Oxigraph reads it without Python's help.
"""

from collections.abc import Iterable, Mapping

import orjson
from pyoxigraph import Literal, Quad, RdfFormat, Triple, parse

from kg.model import vocabulary

Term = str
"""`<iri>`, `_:label`, `"text"`, `"text"@language` or `"text"^^<datatype>`."""
Description = dict[Term, list[Term]]
"""One node's distinct values, by property."""
Nodes = dict[Term, Description]


def iri(prefixed: str) -> Term:
    return f"<{vocabulary.term(prefixed)}>"


TYPE = iri("rdf:type")
STRING, INTEGER, BOOLEAN = iri("xsd:string"), iri("xsd:integer"), iri("xsd:boolean")


def text(value: str) -> Term:
    """JSON's escapes are among those of N-Triples."""
    return orjson.dumps(value).decode()


def lexical(literal: Term) -> str:
    return orjson.loads(literal[: literal.rindex('"') + 1])  # type: ignore[no-any-return]


def datatype(term: Term) -> Term | None:
    if term[0] != '"':
        return None
    suffix = term[term.rindex('"') + 1 :]
    return iri("rdf:langString") if suffix.startswith("@") else suffix[2:] or STRING


def of(node: object) -> Term:
    if not isinstance(node, Literal):
        return str(node)
    if node.language:
        return f"{text(node.value)}@{node.language}"
    return text(node.value) + ("" if str(node.datatype) == STRING else f"^^{node.datatype}")


def index(triples: Iterable[Quad | Triple]) -> Nodes:
    nodes: Nodes = {}
    for triple in dict.fromkeys(triples):
        description = nodes.setdefault(str(triple.subject), {})
        description.setdefault(str(triple.predicate), []).append(of(triple.object))
    return nodes


def lines(nodes: Mapping[Term, Description]) -> list[str]:
    """As N-Triples, which SPARQL's `INSERT DATA` reads too."""
    return [
        f"{node} {name} {value} .\n"
        for node, description in nodes.items()
        for name, values in description.items()
        for value in values
    ]


def quads(nodes: Mapping[Term, Description]) -> list[Quad]:
    return list(parse("".join(lines(nodes)), RdfFormat.N_TRIPLES))
