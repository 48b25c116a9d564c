"""Whether a text is SHACL that can be run as a policy."""

import re
from graphlib import CycleError, TopologicalSorter

from kg.errors import UnreadableError, UsageError
from kg.governance import policies
from kg.model import terms
from kg.model.terms import Term
from kg.shacl import graphs
from kg.shacl.graphs import ShapesGraph, UndecidedError
from kg.shacl.shapes import ONLY_ON_PATHS

_ADVANCED = ("target", "rule", "expression", "js", "entailment")


def check(turtle: str, subject: str) -> None:
    from kg.shacl import validator

    try:
        triples = policies.triples_of(turtle)
    except SyntaxError as error:
        raise UnreadableError(f"{subject}:{error.lineno}: broken Turtle: {error.msg}") from None
    shapes = ShapesGraph(triples)
    try:
        _check_nesting(shapes)
        validator.check_shapes(triples)
        for node in shapes.nodes:
            _check_shape(shapes, node)
    except UsageError as error:
        raise UsageError(f"{subject}: {error}") from None


def _check_nesting(shapes: ShapesGraph) -> None:
    """The commonest slips, which SHACL's own shapes explain badly, and recursion."""
    for parameters in map(shapes.parameters, shapes.nodes):
        if "path" not in parameters and (lone := sorted(ONLY_ON_PATHS.intersection(parameters))):
            raise UsageError(f"sh:{lone[0]} needs a sh:path in the same shape. Add one.")
        if any("path" in shapes.parameters(each) for each in parameters.get("node", ())):
            cure = "Write sh:node [ sh:property [ sh:path ... ] ]."
            raise UsageError(f"sh:node cannot take a shape that has a path. {cure}")
        if any("path" not in shapes.parameters(each) for each in parameters.get("property", ())):
            raise UsageError("sh:property needs a shape that has a sh:path. Add one.")
    try:
        TopologicalSorter({node: shapes.members_of(node) for node in shapes.nodes}).prepare()
    except (CycleError, UndecidedError):
        message = "a shape refers to itself, which SHACL leaves undefined. Use sh:oneOrMorePath."
        raise UsageError(message) from None


def _check_shape(shapes: ShapesGraph, node: Term) -> None:
    parameters = shapes.parameters(node)
    if advanced := [name for name in _ADVANCED if name in parameters]:
        raise UsageError(
            f"sh:{advanced[0]} is not part of SHACL 1.0. Use sh:targetClass and sh:sparql."
        )
    try:
        for written in parameters.get("path", ()):
            graphs.read(shapes, written)
        for pattern in map(terms.lexical, parameters.get("pattern", ())):
            re.compile(pattern)
    except UndecidedError:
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
