"""What follows from an ontology's subclass, subproperty, equivalence and inverse axioms.

None of it is stored. SPARQL and policies read each property as the paths that entail it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

from pyoxigraph import Literal, NamedNode, Quad

from kg.model.terms import TYPE, Term, iri

_T = TypeVar("_T")

SUBCLASS_OF, _SAME_CLASS = iri("rdfs:subClassOf"), iri("owl:equivalentClass")
_SUBPROPERTY_OF, _SAME_PROPERTY = iri("rdfs:subPropertyOf"), iri("owl:equivalentProperty")
_INVERSE_OF, _SYMMETRIC, _PATH = iri("owl:inverseOf"), iri("owl:SymmetricProperty"), iri("cg:path")


class PropertyStep(NamedTuple):
    """One step along a stored property."""

    predicate: Term
    is_inverse: bool = False


Chain = tuple[PropertyStep, ...]


def inverse(chain: Chain) -> Chain:
    return tuple(PropertyStep(each.predicate, not each.is_inverse) for each in reversed(chain))


class Entailment:
    """`carried` has, for a type's own class, all the classes that its entities are stored with."""

    def __init__(self, ontology: Iterable[Quad], carried: Mapping[Term, set[Term]]) -> None:
        self._carried = carried
        self._subclasses: dict[Term, list[Term]] = defaultdict(list)
        self._superclasses: dict[Term, list[Term]] = defaultdict(list)
        self._included: dict[Term, list[PropertyStep]] = defaultdict(list)
        self._paths: dict[Term, list[Chain]] = defaultdict(list)
        self._upward = SUBCLASS_OF
        for subject, predicate, value, _ in ontology:
            if isinstance(subject, NamedNode) and isinstance(value, NamedNode):
                self._take(str(subject), str(predicate), str(value))
            elif isinstance(value, Literal) and str(predicate) == _PATH:
                steps = value.value.split("/")
                chain = (PropertyStep(iri(s.removeprefix("^")), s.startswith("^")) for s in steps)
                self._paths[str(subject)].append(tuple(chain))
        self._included.pop(TYPE, None)
        self._chains = cache(self._find_chains)

    def _take(self, subject: Term, predicate: Term, value: Term) -> None:
        both_ways = ((subject, value), (value, subject))
        if predicate in (SUBCLASS_OF, _SAME_CLASS):
            for below, above in both_ways[: 1 + (predicate == _SAME_CLASS)]:
                self._subclasses[above].append(below)
                self._superclasses[below].append(above)
            if predicate == _SAME_CLASS:
                self._upward = f"({SUBCLASS_OF}|{_SAME_CLASS}|^{_SAME_CLASS})"
        elif predicate == _SUBPROPERTY_OF:
            self._included[value].append(PropertyStep(subject))
        elif predicate in (_SAME_PROPERTY, _INVERSE_OF):
            for one, other in both_ways:
                self._included[one].append(PropertyStep(other, predicate == _INVERSE_OF))
        elif (predicate, value) == (TYPE, _SYMMETRIC):
            self._included[subject].append(PropertyStep(subject, is_inverse=True))

    def subclasses(self, name: Term) -> list[Term]:
        """The class itself, followed by all its subclasses."""
        return _closure(name, lambda each: self._subclasses.get(each, ()))

    def superclasses(self, name: Term) -> list[Term]:
        return _closure(name, lambda each: self._superclasses.get(each, ()))

    def is_inferred(self, name: Term) -> bool:
        """Whether a node can be of this class without being stored with it."""
        return any(name not in self._carried.get(each, ()) for each in self.subclasses(name)[1:])

    def is_entailed(self, predicate: Term) -> bool:
        """Whether other properties' triples can entail this one's."""
        return predicate in self._included or predicate in self._paths

    def chains(self, predicate: Term) -> list[Chain]:
        """The paths over stored triples that entail a property. The first is the property."""
        return (
            self._chains(predicate) if self.is_entailed(predicate) else [(PropertyStep(predicate),)]
        )

    def _find_chains(self, predicate: Term) -> list[Chain]:
        def included(link: PropertyStep) -> Iterator[PropertyStep]:
            for each in self._included.get(link.predicate, ()):
                yield PropertyStep(each.predicate, each.is_inverse != link.is_inverse)

        links = _closure(PropertyStep(predicate), included)
        return [(link,) for link in links] + [
            inverse(chain) if link.is_inverse else chain
            for link in links
            for chain in self._paths.get(link.predicate, ())
        ]

    def path(self, predicate: Term) -> str:
        """The property as a SPARQL path. Oxigraph gives each pair of an alternative path once."""
        if predicate == TYPE:
            return f"({TYPE}|{TYPE}/{self._upward}+)"
        written = (
            "/".join("^" * link.is_inverse + link.predicate for link in chain)
            for chain in self.chains(predicate)
        )
        return f"({'|'.join(written)})"

    @cached_property
    def paths(self) -> dict[Term, str]:
        """The path of each property that has more than its stored triples."""
        return {name: self.path(name) for name in sorted({TYPE, *self._included, *self._paths})}

    @cached_property
    def links(self) -> set[Term]:
        """The stored properties that those paths follow."""
        return {link.predicate for name in self.paths for c in self.chains(name) for link in c}

    def paths_over(self, stored: Set[Term]) -> dict[Term, str]:
        """The `paths` that can add anything to a graph which has only these properties."""
        return {
            name: self.open_type_path if name == TYPE else path
            for name, path in self.paths.items()
            if name == TYPE
            or any(all(link.predicate in stored for link in c) for c in self.chains(name)[1:])
        }

    @property
    def open_type_path(self) -> str:
        """Equal to the path of `rdf:type`, and five times as quick if both ends are unknown."""
        return f"({TYPE}|^(^{self._upward}+/^{TYPE}))"

    def updates(self, names: Iterable[Term]) -> list[str]:
        """SPARQL updates that store what is entailed for these classes and properties."""
        found = []
        for name in sorted(names):
            if self.is_entailed(name):
                where = f"?s {self.path(name)} ?o FILTER (!isLiteral(?s))"
                found.append(f"INSERT {{ ?s {name} ?o }} WHERE {{ {where} }}")
            if self.is_inferred(name):
                found.append(f"INSERT {{ ?s a {name} }} WHERE {{ ?s {self.path(TYPE)} {name} }}")
        return found


def _closure(start: _T, onward: Callable[[_T], Iterable[_T]]) -> list[_T]:
    found, seen = [start], {start}
    for each in found:
        fresh = [other for other in dict.fromkeys(onward(each)) if other not in seen]
        seen.update(fresh)
        found += fresh
    return found
