"""The catalog's graph, described in VoID."""

from collections.abc import Mapping, Sequence

from kg.model import identity, terms
from kg.model.model import Model
from kg.model.terms import TYPE, Nodes, Term

VOID = "http://rdfs.org/ns/void#"
COUNTS = """SELECT ?class ?property ?count {
  { SELECT ?class (COUNT(*) AS ?count) { VALUES ?is { rdf:type } ?s ?is ?class } GROUP BY ?class }
  UNION { SELECT ?property (COUNT(*) AS ?count) { ?s ?property ?o } GROUP BY ?property }
}"""
"""Counts what is stored, by class and by property. A variable property infers nothing."""


def describe(iri: str, endpoint: str, model: Model, counts: Sequence[Mapping[str, str]]) -> Nodes:
    """`counts` has the rows of `COUNTS`."""
    nodes: Nodes = {}
    about = nodes[f"<{iri}>"] = {
        TYPE: [_void("Dataset")],
        terms.iri("dct:title"): [terms.text("Data catalog")],
        _void("sparqlEndpoint"): [f"<{endpoint}>"],
        _void("uriSpace"): [terms.text(identity.SCHEME)],
        _void("triples"): [_number(sum(int(row["count"]) for row in counts if "property" in row))],
    }
    for kind, total, unit in (
        ("class", "classes", "entities"),
        ("property", "properties", "triples"),
    ):
        rows = sorted((row[kind], int(row["count"])) for row in counts if kind in row)
        partitions = {
            f"_:{kind}{position}": {_void(kind): [f"<{name}>"], _void(unit): [_number(count)]}
            for position, (name, count) in enumerate(rows)
        }
        about |= {_void(total): [_number(len(rows))], _void(f"{kind}Partition"): [*partitions]}
        nodes |= partitions
    used = [row.get("class") or row.get("property", "") for row in counts]
    about[_void("vocabulary")] = [
        f"<{namespace.removesuffix('#')}>"
        for namespace in model.prefixes.values()
        if any(name.startswith(namespace) for name in used)
    ]
    return nodes


def _void(name: str) -> Term:
    return f"<{VOID}{name}>"


def _number(count: int) -> Term:
    return f'"{count}"^^{terms.INTEGER}'
