"""A slow and plain reasoner, to compare the catalog's answers with."""

from pyoxigraph import RdfFormat, Store

from kg.model.terms import PREFIXES

_RULES = {
    "?s a ?above": "?below rdfs:subClassOf|owl:equivalentClass|^owl:equivalentClass ?above . ?s a ?below",
    "?s ?q ?o": "?p rdfs:subPropertyOf|owl:equivalentProperty|^owl:equivalentProperty ?q . ?s ?p ?o",
    "?o ?q ?s": "?p owl:inverseOf|^owl:inverseOf ?q . ?s ?p ?o",
}


def entailed(catalog):
    """The catalog's stored triples, with all that its ontology's axioms add to them."""
    store, size = Store(), 0
    store.load(catalog.sparql("CONSTRUCT WHERE { ?s ?p ?o }").turtle, RdfFormat.TURTLE)
    paths = store.query("SELECT ?p ?path { ?p cg:path ?path }", prefixes=PREFIXES)
    for rule in [f"INSERT {{ ?s {p} ?o }} WHERE {{ ?s {path.value} ?o }}" for p, path in paths]:
        store.update(rule, prefixes=PREFIXES)
    while size < (size := len(store)):
        for head, body in _RULES.items():
            store.update(f"INSERT {{ {head} }} WHERE {{ {body} }}", prefixes=PREFIXES)
    return store
