"""RDF terms: the shared prefixes, and triples as dictionaries of terms in N-Triples syntax.

Text is much cheaper to make than RDF objects are, and Oxigraph reads it without Python's help.
"""

from collections.abc import Iterable, Mapping

import orjson
from pyoxigraph import Literal, Quad, RdfFormat, Triple, parse

PREFIXES = {
    "om": "https://open-metadata.org/ontology/",
    "cg": "urn:catagraph:",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "dct": "http://purl.org/dc/terms/",
    "dcat": "http://www.w3.org/ns/dcat#",
    "prov": "http://www.w3.org/ns/prov#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "sh": "http://www.w3.org/ns/shacl#",
}


def term(prefixed: str, prefixes: Mapping[str, str] = PREFIXES) -> str:
    """The IRI of a prefixed name such as `om:Table`."""
    prefix, _, local = prefixed.partition(":")
    return prefixes[prefix] + local if prefix in prefixes else prefixed


def shorten(iri: str, prefixes: Mapping[str, str] = PREFIXES) -> str:
    for prefix, namespace in prefixes.items():
        if iri.startswith(namespace):
            return f"{prefix}:{iri[len(namespace) :]}"
    return iri


RDF_TYPE = term("rdf:type")
DERIVED_FROM = term("prov:wasDerivedFrom")

Term = str
"""`<iri>`, `_:label`, `"text"`, `"text"@language` or `"text"^^<datatype>`."""
Description = dict[Term, list[Term]]
"""One node's distinct values, by property."""
Nodes = dict[Term, Description]


def iri(prefixed: str) -> Term:
    return f"<{term(prefixed)}>"


TYPE = iri("rdf:type")
STRING, INTEGER, BOOLEAN = iri("xsd:string"), iri("xsd:integer"), iri("xsd:boolean")


def text(value: str) -> Term:
    """A plain literal. JSON's escapes are all valid in N-Triples."""
    return orjson.dumps(value).decode()


def lexical(literal: Term) -> str:
    return orjson.loads(literal[: literal.rindex('"') + 1])  # type: ignore[no-any-return]


def datatype(node: Term) -> Term | None:
    if node[0] != '"':
        return None
    suffix = node[node.rindex('"') + 1 :]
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
    """The triples as lines of N-Triples, which SPARQL's `INSERT DATA` also reads."""
    return [
        f"{node} {name} {value} .\n"
        for node, description in nodes.items()
        for name, values in description.items()
        for value in values
    ]


def quads(nodes: Mapping[Term, Description]) -> list[Quad]:
    return list(parse("".join(lines(nodes)), RdfFormat.N_TRIPLES))
