"""The triples of a DCAT file: which nodes belong to it, and which values have been read."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache

from pyoxigraph import Literal, Quad

from kg.formats.rdf.parsing import Value, classes_of, index, is_address
from kg.model import terms
from kg.model.model import Model
from kg.model.terms import RDF_TYPE

PREFIXES = terms.PREFIXES | {"vcard": "http://www.w3.org/2006/vcard/ns#"}

DATASETS = ("dcat:Dataset", "dcat:DatasetSeries")
_OURS = (f"<{PREFIXES['om']}", f"<{PREFIXES['cg']}")


def stock_description(type_name: str, full_name: str) -> str:
    """The description of a dataset that has none. DCAT-AP requires one."""
    return f"The {type_name} {full_name}."


@cache
def term(prefixed: str) -> str:
    return terms.term(prefixed, PREFIXES)


def text_of(value: Value) -> str:
    return value.value.strip() if isinstance(value, Literal) else value


def rank(value: Value) -> tuple[bool, str, str]:
    """Sorts untagged texts first, then English ones."""
    language = value.language or "" if isinstance(value, Literal) else ""
    return language[:2] not in ("", "en"), language, text_of(value)


class Graph:
    """The triples by node. Values are sorted, English first, whatever their order in the file."""

    def __init__(self, triples: Iterable[Quad]) -> None:
        self._nodes = index(triples)
        self._read: set[tuple[str, str, Value]] = set()

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def is_a(self, node: str, *classes: str) -> bool:
        stated = self._nodes.get(node, {}).get(RDF_TYPE, ())
        return any(term(name) in stated for name in classes)

    def values(self, node: str, *predicates: str) -> Iterator[tuple[str, Value]]:
        """Pairs of a property and a value. A value counts as read only after `take`."""
        about = self._nodes.get(node, {})
        for predicate in predicates:
            held = sorted(filter(text_of, about.get(term(predicate), ())), key=rank)
            yield from ((predicate, value) for value in held)

    def links(self, node: str, *predicates: str) -> list[str]:
        """The nodes that these properties point at. They are not marked as read."""
        return [value for _, value in self.values(node, *predicates) if isinstance(value, str)]

    def take(self, node: str, predicate: str, value: Value) -> None:
        self._read.add((node, term(predicate), value))

    def follow(self, node: str, *predicates: str) -> list[str]:
        return [value for value in self._taken(node, predicates, str) if isinstance(value, str)]

    def texts(self, node: str, *predicates: str) -> list[str]:
        return list(dict.fromkeys(map(text_of, self._taken(node, predicates, Literal))))

    def text(self, node: str, *predicates: str) -> str | None:
        return next(map(text_of, self._taken(node, predicates, Literal)), None)

    def address(self, node: str, *predicates: str) -> str | None:
        for predicate, value in self.values(node, *predicates):
            if is_address(text_of(value)):
                self.take(node, predicate, value)
                return text_of(value)
        return None

    def _taken(self, node: str, predicates: tuple[str, ...], kind: type) -> Iterator[Value]:
        for predicate, value in self.values(node, *predicates):
            if isinstance(value, kind):
                self.take(node, predicate, value)
                yield value

    def take_all(self, node: str, is_held: Callable[[str, Value], bool]) -> None:
        about = self._nodes.get(node, {})
        self._read.update([(node, p, v) for p in about for v in about[p] if is_held(p, v)])

    def is_read(self, node: str, predicate: str, value: Value) -> bool:
        """`predicate` is a whole IRI."""
        return (node, predicate, value) in self._read


_ROOTS = {f"<{term(name)}>" for name in ("dcat:Catalog", "dcat:DataService", *DATASETS)}
_ROOTS |= {
    f"<{scheme}://schema.org/{name}>"
    for scheme in ("http", "https")
    for name in ("Dataset", "DataCatalog")
}
_SCHEME, _ENTITY_TYPE = f"<{term('skos:ConceptScheme')}>", term("cg:entityType")
_UPWARD = set(map(term, ("skos:inScheme", "skos:topConceptOf", "skos:broader")))
_DOWNWARD = set(map(term, ("skos:hasTopConcept", "skos:narrower")))


def catalog_nodes(triples: list[Quad], model: Model) -> set[str]:
    """The nodes to read as DCAT. A node of one of our own classes is read as a record instead."""
    classes = {f"<{each.class_iris[0]}>" for each in model.types.values()}
    typed = classes_of(triples)
    ours = {node for node, name in typed if name in classes or name.startswith(_OURS)}
    roots = {node for node, name in typed if name in _ROOTS} - ours
    if not roots:
        return set()
    if not ours:
        return {str(quad.subject) for quad in triples}
    return _reached(roots, [(str(q.subject), str(q.object)) for q in triples], ours)


def vocabulary_nodes(triples: list[Quad]) -> set[str]:
    """The schemes that have concepts in the file, and those concepts."""
    exported = {str(q.subject) for q in triples if q.predicate.value == _ENTITY_TYPE}
    typed = classes_of(triples)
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
