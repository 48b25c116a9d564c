"""What is wrong with shapes as they are written. A misspelt term would otherwise pass silently."""

import re
from collections.abc import Iterator

from kg.errors import UnreadableError, UsageError
from kg.governance import policies
from kg.governance.policies import Policy
from kg.model import names, terms
from kg.model.model import Model
from kg.model.references import Directory, suggest
from kg.model.terms import Term
from kg.model.vocabulary import PREFIXES, shorten
from kg.shacl import paths
from kg.shacl.graphs import SH, DoubtError, ShapesGraph
from kg.shacl.values import COMPARISONS

_ADVANCED = ("target", "rule", "expression", "js", "entailment")
_NAMING_TERMS = ("targetClass", "targetSubjectsOf", "targetObjectsOf", "class", *COMPARISONS)
_KEYWORDS = ("and", "class", "in", "not", "or")
"""Python's too, and so not among the names that rdflib lists."""
_GIVEN = {terms.TYPE, terms.iri("rdfs:subClassOf")}
_FULL_NAME = terms.iri("om:fullyQualifiedName")


def check_form(turtle: str, subject: str) -> None:
    """Raises an error unless the text is SHACL that can be run."""
    from kg.shacl import authority

    try:
        triples = policies.triples_of(turtle)
    except SyntaxError as error:
        raise UnreadableError(f"{subject}:{error.lineno}: broken Turtle: {error.msg}") from None
    shapes = ShapesGraph(triples)
    try:
        authority.check_shapes(triples)
        for node in shapes.nodes:
            _check_shape(shapes, node)
    except UsageError as error:
        raise UsageError(f"{subject}: {error}") from None


def _check_shape(shapes: ShapesGraph, node: Term) -> None:
    parameters = shapes.parameters(node)
    if advanced := [name for name in _ADVANCED if name in parameters]:
        raise UsageError(
            f"sh:{advanced[0]} is not part of SHACL 1.0. Use sh:targetClass and sh:sparql."
        )
    try:
        for written in parameters.get("path", ()):
            paths.read(shapes, written)
        for pattern in map(terms.lexical, parameters.get("pattern", ())):
            re.compile(pattern)
    except DoubtError:
        raise UsageError("a sh:path is no property path. Correct it.") from None
    except re.error as error:
        raise UsageError(f"the pattern {error.pattern!r} is broken: {error.msg}.") from None
    for constraint in map(shapes.parameters, parameters.get("sparql", ())):
        texts = [terms.lexical(each) for each in constraint.get("select", ()) if each[0] == '"']
        if len(texts) != 1 or not re.search(r"(?is)\bSELECT\b[^{]*?(\*|[$?]this\b)", texts[0]):
            raise UsageError("a sh:sparql needs one sh:select, whose query selects $this.")
        if re.search(r"[$?](shapesGraph|currentShape)\b", texts[0]):
            raise UsageError(
                "a query cannot read $shapesGraph or $currentShape. Write the values in."
            )


def misspellings(policy: Policy, model: Model) -> Iterator[str]:
    from rdflib.namespace import SH as VOCABULARY

    shapes = policy.shapes
    defined = {str(quad.subject) for quad in model.ontology} | _GIVEN
    shacl = {f"<{each}>" for each in dir(VOCABULARY)} | {f"{SH}{each}>" for each in _KEYWORDS}
    values = {v for about in shapes.nodes.values() for held in about.values() for v in held}
    mentioned = values.union(*shapes.nodes.values())
    for wrong, known, what in (
        (_data_terms(policy) - defined, defined, "is not in the ontology, so nothing has it"),
        (
            {t for t in mentioned if t.startswith(SH)} - shacl,
            shacl,
            "is not in SHACL, so it does nothing",
        ),
    ):
        for term in sorted(wrong):
            yield f"{_short(term, model)} {what}.{_hint(term, known, model)}"
    for node in shapes.nodes.keys() - values:
        parameters = shapes.parameters(node)
        is_shape = (
            parameters.keys() - {"declare", "parameter", "prefixes"}
            and "parameter" not in parameters
        )
        if is_shape and not shapes.targets(node) and not shapes.is_off(node):
            name = _short(node, model) if node[0] == "<" else "a shape"
            yield f"{name} has no target and is not used by another shape. Add sh:targetClass."
    for parameters in map(shapes.parameters, shapes.nodes):
        members = (
            m for name, held in parameters.items() for v in held for m in shapes.members(name, v)
        )
        for missing in (each for each in members if each[0] == "<" and each not in shapes.nodes):
            yield f"{_short(missing, model)} is not defined here, so all conforms to it."


def _data_terms(policy: Policy) -> set[Term]:
    """The classes and properties that it expects the catalog to have."""
    shapes, found = policy.shapes, set[Term]()
    declared = {
        each for node in shapes.nodes for each in shapes.parameters(node).get("parameter", ())
    }
    for node in shapes.nodes.keys() - declared:
        parameters = shapes.parameters(node) | shapes.targets(node)
        found.update(term for name in _NAMING_TERMS for term in parameters.get(name, ()))
        for written in parameters.get("path", ()):
            found.update(re.findall("<[^>]*>", str(paths.read(shapes, written))))
    mentioned = (iri for text in policy.texts for iri in text.iris)
    return found | {
        iri for iri in mentioned if not iri.startswith(("<urn:uuid:", f"<{PREFIXES['xsd']}"))
    }


def unknown_names(policy: Policy, directory: Directory) -> Iterator[str]:
    """The full names that it compares with, and that nothing has."""
    shapes = policy.shapes
    for parameters in map(shapes.parameters, shapes.nodes):
        path = parameters.get("path", [""])[0]
        if [path, *shapes.items(path)][-1] == _FULL_NAME:
            listed = (item for head in parameters.get("in", ()) for item in shapes.items(head))
            given = (each for each in (*parameters.get("hasValue", ()), *listed) if each[0] == '"')
            for name in (name for name in map(terms.lexical, given) if not directory.named(name)):
                yield f'no entity is named "{name}".{suggest(directory, name, None)}'


def _short(term: Term, model: Model) -> str:
    return shorten(term[1:-1], model.prefixes)


def _hint(wrong: Term, known: set[Term], model: Model) -> str:
    """The local names are compared, because a wrong prefix is as common as a slip."""
    by_local = {re.split("[#/:]", each[:-1])[-1]: each for each in sorted(known)}
    local = re.split("[#/:]", wrong[:-1])[-1]
    near = local if local in by_local else names.nearest(local, by_local)
    return f" Did you mean {_short(by_local[near], model)}?" if near else ""
