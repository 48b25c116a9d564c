"""SHACL results in the user's terms: a place in their record, and names in place of IRIs."""

import re
from dataclasses import dataclass, replace

from kg.findings import NOWHERE, Finding, Origin
from kg.governance.catalog_graph import CatalogGraph, holder_id
from kg.model import identity, names, terms
from kg.model.documents import named_parts, places, pointer_to, target
from kg.model.entities import Entity
from kg.model.model import Model
from kg.model.presentation import full_names
from kg.model.references import Directory
from kg.model.structure import Document, Field
from kg.model.terms import Term, shorten, term
from kg.shacl import graphs
from kg.shacl.graphs import SH, ShapesGraph
from kg.shacl.shapes import Breach, ShapeResult

_POSITION = term("cg:position")


@dataclass(frozen=True, slots=True)
class ValidationResult:
    """A SHACL result about one entity: a violation or a warning."""

    entity: Entity
    result: ShapeResult
    policy: str | None = None
    """A policy's result comes with its whole message."""
    causes: tuple[str, ...] = ()
    """The ids whose changes led to it, where those are not the entity's own."""

    def finding(
        self, directory: Directory, origin: Origin = NOWHERE, written: Document | None = None
    ) -> Finding:
        """Points into `written`, the statement just made, if the fault is there."""
        entity, result = self.entity, self.result
        path = _pointer(result, entity, written) if written is not None else None
        if path is None:
            path = _pointer(result, entity, entity.document) or ""
        text = result.message if self.policy else _message(result, directory)
        name = " -> ".join(full_names(entity, directory.entity))
        finding = Finding(text, path, name, entity.type.name, policy=self.policy)
        return finding.at(origin).replace(shacl=result.rdf)


def _pointer(result: ShapeResult, entity: Entity, document: Document) -> str | None:
    """Where in a document the result's focus node, property and value are, if it has them."""
    focused = [
        place
        for place in places(entity.type.structure, document, entity.iri)
        if place.node == result.focus_node
    ]
    if not focused:
        return None
    if result.path == _POSITION:
        return f"{focused[-1].pointer}/name"
    about = []  # Two fields may have one property, as a term's parent and broader terms do.
    for place in focused:
        for field in place.structure.fields.values():
            if field.inner.is_extension and field.name not in place.value:
                absent = [n for n, f in field.inner.fields.items() if _is_about(result, entity, f)]
                if absent:
                    return f"{place.pointer}/{field.name}/{absent[0]}"
            if _is_about(result, entity, field):
                held = field.values(place.value[field.name]) if field.name in place.value else []
                iris = [target(field, value) for value in held if field.is_reference]
                if result.value in iris:
                    return pointer_to(place.pointer, field, iris.index(result.value))
                about.append(f"{place.pointer}/{field.name}")
    return next(iter(about), focused[0].pointer)


def _is_about(result: ShapeResult, entity: Entity, field: Field) -> bool:
    return result.path is not None and entity.type.predicates.get(field) == result.path


def _message(result: ShapeResult, directory: Directory) -> str:
    """The shape's message, with what is known of the value that broke it."""
    text = result.message.rstrip(".")
    if result.path == _POSITION:
        return f'"{identity.path_of(result.focus_node)[-1]}": {text}.'
    if not result.value or result.value == result.focus_node:
        return f"{text}."
    other = directory.entity(identity.id_of(result.value))
    if other is None:
        return f"{text} ({shorten(result.value)})."
    path = names.join(identity.path_of(result.value))
    if not path:
        return f"{text}, but this is the {other}."
    parts = named_parts(other.type.structure, other.document, other.iri)
    if result.value in parts:
        return f'{text}, but this is "{path}" of the {other}.'
    known = (names.join(identity.path_of(node)) for node in parts)
    return f'{text}, but the {other} has no "{path}".{names.did_you_mean(path, known)}'


_IRI = re.compile("<([^>]*)>")
_USUAL = {
    "minCount": "needs at least {}",
    "maxCount": "may have at most {}",
    "hasValue": "must include {}",
    "class": "must be of the class {}",
    "datatype": "must be of the type {}",
    "pattern": "must match {}",
    "minInclusive": "must be at least {}",
    "maxInclusive": "must be at most {}",
    "minExclusive": "must be more than {}",
    "maxExclusive": "must be less than {}",
    "minLength": "must have at least {} characters",
    "maxLength": "may have at most {} characters",
    "in": "must be one of {}",
}


def plain(term: Term) -> str:
    return terms.lexical(term) if term[0] == '"' else term.removeprefix("<").removesuffix(">")


def stated(shapes: ShapesGraph, node: Term) -> str | None:
    """A shape's message. Of several languages, it takes the untagged or the English one."""
    messages = shapes.parameters(node).get("message", ())
    best = min(messages, key=lambda each: (not each.endswith(('"', "@en")), each), default=None)
    return best and terms.lexical(best)


def is_violation(shapes: ShapesGraph, node: Term) -> bool:
    return {f"{SH}Warning>", f"{SH}Info>"}.isdisjoint(shapes.parameters(node).get("severity", ()))


def result_of(breach: Breach, shapes: ShapesGraph, model: Model) -> ShapeResult:
    parameters = shapes.parameters(breach.source)
    written = parameters.get("path", [""])[0]
    message = stated(shapes, breach.source)
    if message is None:
        given = [breach.parameter] if breach.parameter else parameters.get(breach.component, [])
        values = shapes.items(given[0]) if breach.component == "in" else given
        usual = _USUAL.get(
            breach.component, f"fails sh:{breach.component} in a shape that has no sh:message"
        )
        message = usual.format(", ".join(shorten(plain(v), model.prefixes) for v in values))
        if written:
            way = str(graphs.read(shapes, written))
            message = f"{_IRI.sub(lambda m: shorten(m[1], model.prefixes), way)} {message}"
    path = written[1:-1] if written.startswith("<") else None
    return ShapeResult(breach, path, message, is_violation(shapes, breach.source))


def completed(result: ShapeResult, heading: str, graph: CatalogGraph) -> ShapeResult:
    """Adds to a result's message its policy, and the value or column that it is about."""
    breach = result.breach
    about = breach.value if breach.value not in (None, breach.focus) else None
    if about is None and ("#" in breach.focus or graph.entity(holder_id(breach.focus)) is None):
        about = breach.focus
    detail = f" ({_name(about, graph)})" if about else ""
    return replace(result, message=f"{heading}: {result.message.rstrip('.')}{detail}.")


def _name(node: Term, graph: CatalogGraph) -> str:
    entity = graph.entity(holder_id(node))
    if entity is None:
        text = plain(node) if node[0] == '"' else shorten(plain(node), graph.model.prefixes)
        return f'"{text[:77]}{"..." * (len(text) > 77)}"' if node[-1] == '"' else text
    if path := identity.path_of(node[1:-1]):
        return f"{entity.full_name}.{names.join(path)}"
    return f"{entity.type.name} {' -> '.join(full_names(entity, graph.entity))}"
