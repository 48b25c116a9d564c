"""Chooses the triples of a file that each entity keeps, and writes them as its lines."""

import hashlib
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache

from pyoxigraph import Literal, NamedNode, Quad

from kg.findings import Finding
from kg.formats.rdf.parsing import UNMAPPED, Value, classes_of, index, is_address, local_name
from kg.model import identity, kept, terms
from kg.model.identity import ADDRESS_PROPERTIES
from kg.model.kept import SELF, Line
from kg.model.model import Model
from kg.model.terms import RDF_TYPE, Term, shorten

MOST_TRIPLES = 50_000
"""The most that one entity or column keeps."""
MOST_STEPS = 3
"""How many nodes with IRIs a kept triple may be away from its entity."""

_SAME_AS, _BYTE_SIZE = terms.iri("owl:sameAs"), terms.iri("dcat:byteSize")
_LINE = NamedNode(kept.LINE[1:-1])
_ROWS = {f"http://mlcommons.org/croissant/{name}" for name in ("data", "examples")}
"""These hold values of data, which only admins may see, so they are no metadata to keep."""

Has = Callable[[str, Value], bool]
"""Whether a field of the record holds all that a property and a value say."""


def in_order(lines: Iterable[str]) -> list[str]:
    return sorted(lines, key=lambda line: (not line.startswith(SELF), line))


def is_tagged(value: Value) -> bool:
    return isinstance(value, Literal) and value.language is not None


def is_plain(value: Value, text: object) -> bool:
    """Whether the value is this text, with no language and no datatype."""
    return isinstance(text, str) and value == Literal(text)


@lru_cache(4096)
def _is_keepable(predicate: str) -> bool:
    return is_address(predicate) and kept.may_use(f"<{predicate}>") and predicate not in _ROWS


class TripleCollector:
    """An entity keeps its own triples, and those of the nodes that they lead to."""

    def __init__(self, triples: list[Quad]) -> None:
        self.nodes = index(triples)
        self.ends: set[str] = set()
        """The nodes that are entities or their parts. Fill it before asking for lines."""
        self._names: dict[str, Term] = {}
        self._taken: set[tuple[str, str, Value]] = set()

    @cached_property
    def _remarks(self) -> dict[str, list[str]]:
        """For each entity, the nodes that point at it and that nothing points at."""
        found: dict[str, list[str]] = defaultdict(list)
        if self.ends.issuperset(self.nodes):
            return found
        values = {v for about in self.nodes.values() for held in about.values() for v in held}
        for node in self.nodes.keys() - values - self.ends:
            pointed_at = {value for held in self.nodes[node].values() for value in held}
            for entity in pointed_at & self.ends:
                found[str(entity)].append(node)
        return found

    def lines(self, root: str, has: Has, *, with_iri: bool = False) -> list[str]:
        """`with_iri` keeps the node's own IRI too, for a record that has no field for it."""
        found = {f"{SELF} {_SAME_AS} <{root}> ."} if with_iri and own_iri(root) else set()
        seen = {root, *self._remarks.get(root, ())}
        waiting = deque([(root, 0), *((each, 1) for each in sorted(seen - {root}))])
        while waiting:
            node, steps = waiting.popleft()
            subject = SELF if node == root else self._term(node)
            if node != root and not kept.is_foreign(subject):
                continue
            for predicate, value in self._about(node):
                if node == root and has(predicate, value):
                    continue
                if len(found) < MOST_TRIPLES and self._can_keep(predicate, value):
                    self._taken.add((node, predicate, value))
                    found.add(str(Line(subject, f"<{predicate}>", self._term(value))))
                    if self._leads_on(value) and value not in seen and predicate != RDF_TYPE:
                        further = steps + is_address(str(value))
                        seen.add(str(value))
                        waiting += [(str(value), further)] * (further <= MOST_STEPS)
        return in_order(found)

    def _about(self, node: str) -> Iterator[tuple[str, Value]]:
        return ((p, value) for p, held in self.nodes.get(node, {}).items() for value in held)

    def _leads_on(self, value: Value) -> bool:
        return value in self.nodes and value not in self.ends

    def _can_keep(self, predicate: str, value: Value) -> bool:
        if predicate == RDF_TYPE:
            return isinstance(value, str) and _is_keepable(value)
        if isinstance(value, Literal):
            return _is_keepable(predicate) and _is_valid(value)
        return _is_keepable(predicate) and not value.startswith("<<")

    def _term(self, value: Value) -> Term:
        """A relative IRI means nothing outside its file, so it counts as a blank node or a word."""
        if isinstance(value, Literal):
            return terms.of(value)
        if is_address(value):
            return f"<{value}>"
        if value not in self.nodes and not value.startswith("_:"):
            return terms.text(local_name(value))
        if value not in self._names:
            self._name(value)
        return self._names[value]

    def _name(self, start: str) -> None:
        """Names blank nodes by what is said of them, so that a file always gives the same names."""
        waiting, entered = [start], set()
        while waiting:
            node = waiting[-1]
            about = [(p, v) for p, v in self._about(node) if self._can_keep(p, v)]
            inner = {v for _, v in about if self._leads_on(v) and not is_address(str(v))}
            if node not in entered:
                entered.add(node)
                waiting += [str(v) for v in inner if v not in entered and v not in self._names]
                continue
            waiting.pop()
            said = [f"{p} {self._digested(v, inner)}" for p, v in about]
            own = "" if node.startswith("_:") else local_name(node)
            digest = hashlib.blake2b("\n".join([own, *sorted(said)]).encode(), digest_size=12)
            self._names.setdefault(node, f"<{kept.BLANK}{digest.hexdigest()}>")

    def _digested(self, value: Value, inner: Collection[Value]) -> str:
        if isinstance(value, Literal) or is_address(value):
            return self._term(value)
        if value in inner:
            return self._names.get(value, "")  # In a cycle, it has no name yet.
        return "" if value.startswith("_:") else local_name(value)

    def is_taken(self, node: str, predicate: str, value: Value) -> bool:
        return (node, predicate, value) in self._taken


def _is_valid(literal: Literal) -> bool:
    """JSON-LD is parsed leniently, so a literal may have a broken language or datatype."""
    try:
        Literal("", language=literal.language)
    except ValueError:
        return False
    return is_address(literal.datatype.value)


def without_restated(triples: list[Quad], model: Model) -> list[Quad]:
    """Drops the triples that an export of ours made from the lines that it also holds."""
    lines = defaultdict(list)
    for quad in triples:
        if quad.predicate == _LINE and isinstance(quad.object, Literal):
            with suppress(ValueError):  # The record is refused for it later.
                lines[str(quad.subject)].append(kept.normalized(quad.object.value, model))
    if not lines:
        return triples
    classes: dict[Term, list[Term]] = defaultdict(list)
    for node, name in classes_of(triples):
        classes[node] += [name] * (name in _own_classes(model))
    if {f"<{each.class_iris[0]}>" for each in model.types.values()}.isdisjoint(
        name for names in classes.values() for name in names
    ):
        return triples  # The DCAT export has none of our classes, and its fields need the triples.
    made = {
        line
        for holder, held in lines.items()
        for line in kept.asserted(held, holder, classes[holder], model)
        if not (line.subject == holder and _stands_for_a_field(line))
    }

    def written(quad: Quad) -> Line:
        value = quad.object
        is_link = isinstance(value, NamedNode) and quad.predicate.value not in ADDRESS_PROPERTIES
        held = f"<{identity.from_link(str(value)[1:-1])}>" if is_link else terms.of(value)
        return Line(str(quad.subject), str(quad.predicate), held)

    return [quad for quad in triples if written(quad) not in made]


@lru_cache(8)
def _own_classes(model: Model) -> set[Term]:
    parts = (f.inner.rdf_class for t in model.types.values() for f in t.predicates)
    own = [t.class_iris[0] for t in model.types.values()]
    return {f"<{terms.term(each, model.prefixes)}>" for each in (*own, *parts) if each}


def _stands_for_a_field(line: Line) -> bool:
    """A kept text or size may take the place of a field's triple, so the field is read from it."""
    if line.predicate == _BYTE_SIZE:
        return bool(re.match(r'"[0-9]{1,18}(\.0*)?"\^', line.value))
    return line.predicate in kept.TEXTS and line.value[0] == '"'


def own_iri(node: str) -> str | None:
    """A node's IRI, if that is a name for it outside the catalog."""
    return node if is_address(node) and not node.startswith(identity.SCHEME) else None


def left_out(counts: Counter[str], file: str) -> Iterator[Finding]:
    """Warns of the values that were neither read nor kept, by property."""
    for predicate, count in sorted((+counts).items()):
        name = shorten(predicate.removeprefix(UNMAPPED))
        times = "once" if count == 1 else f"{count:,} times"
        if predicate in _ROWS:
            cause = "it holds rows of data."
        elif predicate.startswith(UNMAPPED):
            cause = "the context does not define it."
        else:
            cause = "it is about no entity of the file, or cannot be kept with one."
        yield Finding(f"{name} was left out {times}: {cause}", file=file)
