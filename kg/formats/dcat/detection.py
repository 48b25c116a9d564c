"""Which of a file's nodes make a DCAT catalog, and which of those a SKOS vocabulary."""

from collections import defaultdict
from collections.abc import Collection

from pyoxigraph import Quad

from kg.formats.dcat.graph import term
from kg.model.model import Model
from kg.model.vocabulary import PREFIXES, RDF_TYPE

DATASETS = ("dcat:Dataset", "dcat:DatasetSeries")

_ROOTS = {f"<{term(name)}>" for name in ("dcat:Catalog", "dcat:DataService", *DATASETS)}
_OURS = (f"<{PREFIXES['om']}", f"<{PREFIXES['cg']}")
_SCHEME, _ENTITY_TYPE = f"<{term('skos:ConceptScheme')}>", term("cg:entityType")
_UPWARD = set(map(term, ("skos:inScheme", "skos:topConceptOf", "skos:broader")))
_DOWNWARD = set(map(term, ("skos:hasTopConcept", "skos:narrower")))


def subjects(triples: list[Quad], model: Model) -> set[str]:
    """A node of one of the catalog's own classes is a record, though it be a dataset too."""
    classes = {f"<{each.class_iris[0]}>" for each in model.types.values()}
    typed = [(str(q.subject), str(q.object)) for q in triples if q.predicate.value == RDF_TYPE]
    ours = {node for node, name in typed if name in classes or name.startswith(_OURS)}
    roots = {node for node, name in typed if name in _ROOTS} - ours
    if not roots:
        return set()
    if not ours:
        return {str(quad.subject) for quad in triples}
    return _reached(roots, [(str(q.subject), str(q.object)) for q in triples], ours)


def vocabularies(triples: list[Quad]) -> set[str]:
    """The schemes that have concepts in the file, and those concepts."""
    exported = {str(q.subject) for q in triples if q.predicate.value == _ENTITY_TYPE}
    typed = [(str(q.subject), str(q.object)) for q in triples if q.predicate.value == RDF_TYPE]
    schemes = {node for node, name in typed if name == _SCHEME} - exported
    concepts = {node for node, name in typed if name == f"<{term('skos:Concept')}>"} - exported
    steps = [(str(q.object), str(q.subject)) for q in triples if q.predicate.value in _UPWARD]
    steps += [(str(q.subject), str(q.object)) for q in triples if q.predicate.value in _DOWNWARD]
    steps = [(above, below) for above, below in steps if below in concepts]
    return _reached(schemes.intersection(above for above, _ in steps), steps, ())


def _reached(starts: set[str], steps: list[tuple[str, str]], barred: Collection[str]) -> set[str]:
    following = defaultdict(list)
    for near, far in steps:
        following[near].append(far)
    found, waiting = set(starts), list(starts)
    while waiting:
        for node in following[waiting.pop()]:
            if node not in found and node not in barred:
                found.add(node)
                waiting.append(node)
    return found
