"""The prefixes that queries and exports share."""

from collections.abc import Mapping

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
