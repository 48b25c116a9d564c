"""Triples from Turtle, JSON-LD and the other RDF syntaxes, and an index of them by subject."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, parse

from kg.errors import UsageError
from kg.findings import Origin
from kg.formats import json_text
from kg.formats.file_system import DISK, FileLocation
from kg.formats.text import Text, unreadable
from kg.model import identity, limits
from kg.model.contexts import Contexts, own_context
from kg.model.terms import RDF_TYPE, term

UNMAPPED = "urn:catagraph:unmapped:"
"""JSON-LD drops a key that its context lacks. Under this vocabulary it shows instead."""

SYNTAXES = {
    ".ttl": RdfFormat.TURTLE,
    ".nt": RdfFormat.N_TRIPLES,
    ".nq": RdfFormat.N_QUADS,
    ".trig": RdfFormat.TRIG,
    ".rdf": RdfFormat.RDF_XML,
}
FIRST_LINES = {r"<\?xml|<rdf:RDF": ".rdf", r"(?i:@?prefix\s+\S*:|@?base\s+<)|<|_:": ".ttl"}
_XML_ENTITY = re.compile(r"""<!ENTITY\s+\S+\s+(?:"([^"]*)"|'([^']*)')""")

_ENTITY_TYPE, _LABEL, _SAME_AS = (
    NamedNode(term(name)) for name in ("cg:entityType", "rdfs:label", "owl:sameAs")
)

Value = str | Literal
"""An IRI, a blank node's `_:` label, or a literal."""
Description = Mapping[str, list[Value]]
"""One node's values, by property."""


Base = FileLocation | str | None
"""Where a document is: a file, an IRI with no files beside it, or standard input."""


def base_iri(location: Base) -> str:
    if not isinstance(location, FileLocation):
        return location or "file:///stdin"
    return (
        location.path.resolve() if location.file_system is DISK else "/" / location.path
    ).as_uri()


def from_text(text: Text, syntax: RdfFormat, location: Base) -> list[Quad]:
    document = text.whole()
    if syntax == RdfFormat.RDF_XML:
        _check_xml_entities(document, text.name)
    elif document.count("<<(") > limits.MAX_NESTING:
        raise unreadable(Origin(text.name), "RDF 1.2 triple terms are not supported. Remove them.")
    try:
        return list(parse(document, syntax, base_iri=base_iri(location), rename_blank_nodes=True))
    except (SyntaxError, MemoryError) as error:
        origin = Origin(text.name, getattr(error, "lineno", None))
        raise unreadable(origin, f"broken {syntax.name}: {getattr(error, 'msg', error)}") from None


def _check_xml_entities(document: str, file: str) -> None:
    entities = ["".join(groups) for groups in _XML_ENTITY.findall(document)]
    growth = max(map(len, entities), default=0) * document.count("&")
    if any("&" in value for value in entities) or growth > limits.MAX_DOCUMENT_BYTES:
        raise unreadable(
            Origin(file), "its XML entities could expand without bound. Spell them out."
        )


def from_json_ld(
    nodes: list[Any], file: str, location: Base, stored: Contexts = own_context
) -> list[Quad]:
    """PyLD applies the contexts. Our own exports have only prefixes, and go to Oxigraph at once."""
    try:
        document = orjson.dumps(nodes)
        if _needs_pyld(nodes, document):
            from kg.formats.rdf import json_ld  # PyLD is slow to import, and to run.

            loader = json_ld.ContextLoader(file, location, stored)
            document = orjson.dumps(json_ld.expand(nodes, loader))
        document = b'{"@context":{"@vocab":"%b"},"@graph":%b}' % (UNMAPPED.encode(), document)
        # Without `lenient`, a node whose id is not a valid IRI would vanish.
        options: dict[str, Any] = {"rename_blank_nodes": True, "lenient": True}
        return list(parse(document, RdfFormat.JSON_LD, base_iri=base_iri(location), **options))
    except (SyntaxError, TypeError, MemoryError) as error:
        raise unreadable(Origin(file), f"broken JSON-LD: {getattr(error, 'msg', error)}") from None


def _needs_pyld(nodes: list[Any], encoded: bytes) -> bool:
    contexts = [node["@context"] for node in nodes if "@context" in node]
    has_nested_contexts = encoded.count(b'"@context":') > len(contexts)
    return has_nested_contexts or not all(map(_has_only_prefixes, contexts))


def _has_only_prefixes(context: object) -> bool:
    return isinstance(context, dict) and all(
        key == "@version" or (key[:1] != "@" and isinstance(iri, str) and iri[-1:] in "/#:")
        for key, iri in context.items()
    )


def context_files(path: Path) -> list[Path]:
    """The files that a JSON-LD document on the disk takes its contexts from."""
    with suppress(UsageError, TypeError), DISK.text(path) as text:
        by_line = not json_text.LINE_SUFFIXES.isdisjoint(path.suffixes)
        values = json_text.values(text, by_line=by_line)
        nodes = [value.data for value in values if isinstance(value.data, dict)]
        if _needs_pyld(nodes, orjson.dumps(nodes)):
            from kg.formats.rdf import json_ld

            # Only the server knows the stored contexts, so here each of them counts as empty.
            loader = json_ld.ContextLoader(text.name, FileLocation(path), _empty_context)
            with suppress(UsageError):
                json_ld.expand(nodes, loader)
            return [*filter(Path.is_file, loader.opened)]
    return []  # If the document is broken, the server that reads it says so.


def _empty_context(url: str) -> str | None:
    return None if url.startswith("file:") else '{"@context": {}}'


def classes_of(triples: list[Quad]) -> list[tuple[str, str]]:
    """The node and the class of each `rdf:type` triple, both written as in N-Triples."""
    return [(str(q.subject), str(q.object)) for q in triples if q.predicate.value == RDF_TYPE]


def split(triples: list[Quad], subjects: set[str]) -> tuple[list[Quad], list[Quad]]:
    """Splits the triples into those of these subjects and the rest."""
    if not subjects:
        return [], triples
    theirs = [quad for quad in triples if str(quad.subject) in subjects]
    return theirs, [quad for quad in triples if str(quad.subject) not in subjects]


def index(quads: Iterable[Quad]) -> dict[str, dict[str, list[Value]]]:
    """Values by subject and property. An export's link to an entity becomes the entity's IRI."""
    nodes: dict[str, dict[str, list[Value]]] = {}
    for triple in dict.fromkeys(quad.triple for quad in quads):
        subject, predicate, held = triple.subject, triple.predicate.value, triple.object
        value: Value
        if type(held) is NamedNode:
            value = (
                held.value
                if predicate in identity.ADDRESS_PROPERTIES
                else identity.from_link(held.value)
            )
        else:
            value = held if type(held) is Literal else str(held)
        node = identity.from_link(subject.value) if type(subject) is NamedNode else str(subject)
        nodes.setdefault(node, {}).setdefault(predicate, []).append(value)
    return nodes


def with_our_iris(triples: list[Quad]) -> list[Quad]:
    """Gives the entities of an export their ids back, if it was written in a user's namespace."""
    exported = {quad.subject for quad in triples if quad.predicate == _ENTITY_TYPE}
    if not exported:
        return triples
    # In DCAT, an entity that came as RDF has its own IRI, which may end in an id of another's.
    native = {quad.subject for quad in triples if quad.predicate == _LABEL}
    foreign = {quad.subject for quad in triples if quad.predicate == _SAME_AS} - native
    found = (identity.in_namespace(str(node)[1:-1]) for node in exported - foreign)
    namespaces = {each[0] for each in found if each} - {identity.SCHEME}
    if not namespaces:
        return triples

    def ours(node: Any) -> Any:
        parts = identity.in_namespace(node.value) if type(node) is NamedNode else None
        return NamedNode(parts[1]) if parts and parts[0] in namespaces else node

    def restored(quad: Quad) -> Quad:
        is_own_link = quad.predicate == _SAME_AS and quad.subject in foreign
        is_address = quad.predicate.value in identity.ADDRESS_PROPERTIES and not is_own_link
        value = quad.object if is_address else ours(quad.object)
        return Quad(ours(quad.subject), quad.predicate, value)

    return [*map(restored, triples)]


def local_name(iri: str) -> str:
    return re.split("[/#:]", iri.rstrip("/#"))[-1]


def is_iri(text: str) -> bool:
    try:
        return bool(text and NamedNode(text))
    except ValueError:
        return False


def is_address(text: str) -> bool:
    """Whether it is an absolute IRI. A relative one has become a `file:` IRI of this machine."""
    return is_iri(text) and not text.startswith("file:")
