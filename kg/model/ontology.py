"""What a model's files say of each class and property.

An ontology need not state a domain or a range. The schemas and the contexts then tell them.
"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

from pyoxigraph import Literal, NamedNode, RdfFormat, parse

from kg.model import names
from kg.model.model import Files, Model, built_in_files, in_folder
from kg.model.structure import Field, Kind, Structure
from kg.model.terms import shorten, term
from kg.model.types import EntityType

_RELATIONS = {
    "rdfs:subClassOf": "Subclass of",
    "rdfs:subPropertyOf": "Subproperty of",
    "owl:equivalentClass": "Equivalent to",
    "owl:equivalentProperty": "Equivalent to",
    "owl:inverseOf": "Inverse of",
    "owl:disjointWith": "Disjoint with",
    "skos:exactMatch": "Matches",
    "skos:closeMatch": "Is close to",
    "rdfs:seeAlso": "See also",
    "rdfs:domain": "Domain",
    "rdfs:range": "Range",
}
_INVERSES = {"Subclass of": "Subclasses", "Subproperty of": "Subproperties", "Domain": "Properties"}
_ORDER = [*dict.fromkeys([*_RELATIONS.values(), *_INVERSES.values()])]
_FAMILIES = ("cg:Entity", "cg:Asset", "cg:Service", "cg:Owner")
_OWN_TERM = re.compile(r"(?<![\w:?$])(?:om|cg):\w+")
_NO_TERMS = re.compile(r"""<[^\s<>]*>|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|#.*""")

_Facts = dict[str, dict[str, set[str]]]
"""What is known of each term, by its name and then by relation."""


@dataclass(frozen=True, slots=True)
class OntologyTerm:
    name: str
    """The term's prefixed name, or its IRI if no prefix fits."""
    iri: str
    label: str
    definition: str
    is_class: bool
    model: str | None
    """The name of the user's model that declares the term, if any."""
    related: dict[str, list[str]]
    """The names of other terms, under headings such as `Domain`."""
    ancestors: tuple[str, ...]
    """All the classes above a class, the nearest first."""
    inherited: dict[str, list[str]]
    """A class's other properties, each under the nearest ancestor that has it."""


@lru_cache(8)
def terms_of(model: Model) -> dict[str, OntologyTerm]:
    """The model's classes and properties, by IRI."""
    stated = _stated(model)
    related, owners = _related(model, stated), _owners(model)

    def described(name: str, iri: str) -> OntologyTerm:
        about = stated[name]
        label = min(about["rdfs:label"], default=name)
        definition = " ".join(sorted(about["skos:definition"] or about["rdfs:comment"]))
        is_class = not about["rdf:type"].isdisjoint(("owl:Class", "rdfs:Class"))
        others = {key: sorted(related[name][key]) for key in _ORDER if related[name][key]}
        above = tuple(model.shorten(c[1:-1]) for c in model.entailment.superclasses(f"<{iri}>")[1:])
        inherited = _inherited(related, name, above)
        return OntologyTerm(
            name, iri, label, definition, is_class, owners.get(iri), others, above, inherited
        )

    declared = (
        name
        for name, about in stated.items()
        if any(kind.endswith(("Class", "Property")) for kind in about["rdf:type"])
    )
    iris = {name: term(name, model.prefixes) for name in declared}
    return {iri: described(name, iri) for name, iri in iris.items()}


def misspellings(query: str, model: Model) -> list[str]:
    """Warns of unknown terms. SPARQL accepts them, and the empty result would look like a fact."""
    known = _names(model)
    used = dict.fromkeys(_OWN_TERM.findall(_NO_TERMS.sub(" ", query)))
    wrong = [each[:80] for each in used if each not in known][:10]
    return [f"the vocabulary has no {each}.{names.did_you_mean(each, known)}" for each in wrong]


@lru_cache(8)
def _names(model: Model) -> frozenset[str]:
    return frozenset(_stated(model))


def _facts() -> _Facts:
    return defaultdict(lambda: defaultdict(set))


def _stated(model: Model) -> _Facts:
    facts = _facts()
    for subject, predicate, value, _ in model.ontology:
        if isinstance(subject, NamedNode) and isinstance(value, NamedNode | Literal):
            is_text = isinstance(value, Literal)
            said = value.value if is_text else model.shorten(value.value)
            facts[model.shorten(subject.value)][shorten(predicate.value)].add(said)
    return facts


def _owners(model: Model) -> dict[str, str]:
    def subjects(given: Files) -> set[str]:
        texts = in_folder(given, "ontology").values()
        return {str(q.subject)[1:-1] for text in texts for q in parse(text, RdfFormat.TURTLE)}

    ours = subjects(built_in_files())
    return {iri: name for name, given in model.added.items() for iri in subjects(given) - ours}


def _related(model: Model, stated: _Facts) -> _Facts:
    related = _facts()
    for name, about in stated.items():
        for predicate, relation in _RELATIONS.items():
            related[name][relation] |= about[predicate]
    for name, about in _used(model).items():
        for relation, classes in about.items():
            related[name][relation] = related[name][relation] or _gathered(model, classes)
    for name, about in [*related.items()]:
        for relation, inverse in _INVERSES.items():
            for other in about[relation]:
                related[other][inverse].add(name)
    return related


def _inherited(related: _Facts, name: str, ancestors: Iterable[str]) -> dict[str, list[str]]:
    found, seen = {}, set(related[name]["Properties"])
    for ancestor in ancestors:
        if fresh := related[ancestor]["Properties"] - seen:
            found[ancestor] = sorted(fresh)
            seen |= fresh
    return found


def _used(model: Model) -> _Facts:
    used = _facts()
    for entity_type in model.types.values():
        for holder, field in _fields(entity_type, entity_type.structure, entity_type.classes[0]):
            about = used[model.shorten(entity_type.predicates[field])]
            about["Domain"].add(_name(model, holder))
            about["Range"].update(_name(model, each) for each in _range(model, field))
    return used


def _name(model: Model, given: str) -> str:
    return model.shorten(term(given, model.prefixes))


def _fields(
    entity_type: EntityType, structure: Structure, holder: str, above: tuple[Structure, ...] = ()
) -> Iterator[tuple[str, Field]]:
    """Yields the fields that make triples, each with the class of the triples' subject."""
    for field in structure.fields.values():
        if field not in entity_type.predicates:
            continue
        if not entity_type.predicates[field].startswith("@"):  # As @id and @nest do.
            yield holder, field
        if field.has_fields and field.inner not in above:
            inner = str(field.inner.rdf_class) if field.kind is Kind.PART else holder
            yield from _fields(entity_type, field.inner, inner, (*above, field.inner))


def _range(model: Model, field: Field) -> Iterable[str]:
    if field.kind is Kind.PART:
        return [str(field.inner.rdf_class)]
    if field.kind is Kind.REFERENCE:
        return [model.types[name].classes[0] for name in model.expand_targets(field.targets)]
    return [] if field.is_reference else ["rdfs:Literal"]


def _gathered(model: Model, classes: set[str]) -> set[str]:
    """Replaces classes with their family, such as `cg:Asset`, if all its members are there."""
    for family in _FAMILIES:
        own = (_name(model, each.classes[0]) for each in model.types.values())
        members = {c for c in own if term(family) in model.superclasses(term(c, model.prefixes))}
        if members <= classes:
            classes = classes - members | {family}
    return classes


@dataclass(slots=True)
class NodeClass:
    """A class that nodes of the graph carry, and the properties that they may have."""

    also: tuple[str, ...] = ()
    """The other classes that its nodes carry."""
    entity_type: EntityType | None = None
    properties: dict[str, tuple[str, Field]] = dataclasses.field(default_factory=dict)
    """The properties by name, each with its key in a record and its field."""


def definitions_of(model: Model) -> dict[str, str]:
    """The definition of every term of the ontology, by its prefixed name."""
    found: dict[str, str] = {}
    for quad in (each for each in model.ontology if isinstance(each.subject, NamedNode)):
        name = sparql_name(model, str(quad.subject)[1:-1])
        found.setdefault(name, "")
        if quad.predicate.value == term("skos:definition"):
            found[name] = getattr(quad.object, "value", "")
    return found


def sparql_name(model: Model, iri: str) -> str:
    """The IRI as a query writes it: with a prefix, or else in angle brackets."""
    return short if (short := model.shorten(iri)) != iri else f"<{iri}>"


def class_name(model: Model, written: str) -> str:
    return sparql_name(model, term(written, model.prefixes))


def classes_of(model: Model) -> dict[str, NodeClass]:
    """The classes that nodes of the graph carry, by name. The users' own types come first."""
    found: dict[str, NodeClass] = {}
    for each in sorted(model.types.values(), key=lambda each: not each.is_added):
        name, *also = map(partial(class_name, model), each.classes)
        found[name] = NodeClass(tuple(also), each)
        _gather(each, each.structure, found[name], found, set())
    return found


def _gather(
    root: EntityType,
    structure: Structure,
    into: NodeClass,
    found: dict[str, NodeClass],
    seen: set[Structure],
    above: str = "",
) -> None:
    for name, each in structure.fields.items():
        if (predicate := _predicate(root, each)) is None:
            continue
        if not predicate.startswith("@"):  # A keyword of JSON-LD makes no triple.
            into.properties.setdefault(sparql_name(root.model, predicate), (above + name, each))
        if each.kind is Kind.PART and each.inner not in seen:
            part = found.setdefault(class_name(root.model, str(each.inner.rdf_class)), NodeClass())
            _gather(root, each.inner, part, found, seen | {each.inner})
        elif each.has_fields and each.kind is not Kind.PART:
            _gather(root, each.inner, into, found, seen, f"{above}{name}.")


def _predicate(root: EntityType, each: Field) -> str | None:
    """A type's `predicates` lack the fields that the catalog writes, so its context is asked."""
    if each.kind is Kind.MANAGED and (given := root.context.get(each.name)):
        return term(given["@id"] if isinstance(given, dict) else given, root.model.prefixes)
    return root.predicates.get(each)
