"""What a policy says when it is broken."""

import re
from dataclasses import replace

from kg.governance.catalog_graph import CatalogGraph, holder_id
from kg.model import identity, names, terms
from kg.model.model import Model
from kg.model.presentation import full_names
from kg.model.terms import Term
from kg.model.vocabulary import shorten
from kg.shacl import graphs
from kg.shacl.graphs import SH, ShapesGraph
from kg.shacl.shapes import Breach, ShapeResult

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
    """Of messages in several languages, the one in none or in English."""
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
    """With the name of its policy, and with the value or the column that it is about."""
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
