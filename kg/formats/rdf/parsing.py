"""Triples from Turtle, JSON-LD and the other RDF syntaxes. Nothing is fetched."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import orjson
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Triple, parse

from kg.errors import UsageError
from kg.findings import Origin
from kg.formats import json_text
from kg.formats.file_system import DISK, FileSystem, Located
from kg.formats.text import Text, unreadable
from kg.model import identity, limits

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
_MOST_CONTEXT_FILES = 64
_XML_ENTITY = re.compile(r"""<!ENTITY\s+\S+\s+(?:"([^"]*)"|'([^']*)')""")


Value = str | Literal
"""An IRI, a blank node's `_:` label, or a literal."""
Description = Mapping[str, list[Value]]
"""One node's values, by property."""


def _base(place: Located | None) -> str:
    if place is None:
        return "file:///stdin"
    return (place.path.resolve() if place.file_system is DISK else "/" / place.path).as_uri()


def from_text(text: Text, syntax: RdfFormat, place: Located | None) -> list[Quad]:
    document = text.whole()
    if syntax == RdfFormat.RDF_XML:
        _check_xml_entities(document, text.name)
    elif document.count("<<(") > limits.MAX_NESTING:
        raise unreadable(Origin(text.name), "RDF 1.2 triple terms are not supported. Remove them.")
    try:
        return list(parse(document, syntax, base_iri=_base(place), rename_blank_nodes=True))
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


def from_json_ld(nodes: list[Any], file: str, place: Located | None) -> list[Quad]:
    """A context may be written in place, or be a file named relative to the document."""
    graph = _Contexts(file, place.file_system if place else DISK).inlined(
        nodes, place.path.parent if place else None
    )
    try:
        document = orjson.dumps({"@context": {"@vocab": UNMAPPED}, "@graph": graph})
        # Without `lenient`, a node whose id is not a valid IRI would vanish.
        options: dict[str, Any] = {"rename_blank_nodes": True, "lenient": True}
        return list(parse(document, RdfFormat.JSON_LD, base_iri=_base(place), **options))
    except (SyntaxError, TypeError, MemoryError) as error:
        raise unreadable(Origin(file), f"broken JSON-LD: {getattr(error, 'msg', error)}") from None


def context_files(path: Path) -> list[Path]:
    """The files that a JSON-LD document on the disk takes its contexts from."""
    opened: list[Path] = []

    def open_and_note(wanted: Path) -> BinaryIO:
        opened.append(wanted)
        return wanted.open("rb")

    # If the document is broken, the server that reads it reports that.
    with suppress(UsageError), DISK.text(path) as text:
        is_lines = json_text.LINE_SUFFIXES.intersection(path.suffixes)
        nodes = [value.data for value in json_text.values(text, by_line=bool(is_lines))]
        from_json_ld(nodes, text.name, Located(path, FileSystem(open_and_note)))
    return opened


class _Contexts:
    def __init__(self, file: str, file_system: FileSystem) -> None:
        self._surroundings = file_system
        self._origin = Origin(file)
        self._loaded: dict[Path, list[Any]] = {}

    def inlined(self, value: Any, folder: Path | None) -> Any:
        if isinstance(value, list):
            return [self.inlined(item, folder) for item in value]
        if not isinstance(value, dict) or "@value" in value:
            return value
        return {
            key: self._context(held, folder) if key == "@context" else self.inlined(held, folder)
            for key, held in value.items()
        }

    def _context(self, context: Any, folder: Path | None) -> list[Any]:
        entries = []
        for entry in context if isinstance(context, list) else [context]:
            if isinstance(entry, dict) and isinstance(entry.get("@import"), str):
                entries += self._load(entry["@import"], folder)
                entry = {key: held for key, held in entry.items() if key != "@import"}
            entries += (
                self._load(entry, folder)
                if isinstance(entry, str)
                else [self.inlined(entry, folder)]
            )
        if len(entries) > _MOST_CONTEXT_FILES:
            raise unreadable(
                self._origin, f"it uses more than {_MOST_CONTEXT_FILES} contexts at once."
            )
        return entries

    def _load(self, name: str, folder: Path | None) -> list[Any]:
        if folder is None or re.match(r"[A-Za-z][A-Za-z0-9+.-]+:", name) or "\0" in name:
            message = f'the context "{name}" is never fetched. Write it in place, or name a file'
            raise unreadable(self._origin, f"{message} beside the document.")
        path = Path(os.path.normpath(folder / name))
        if path not in self._loaded:
            if len(self._loaded) >= _MOST_CONTEXT_FILES:
                raise unreadable(
                    self._origin, f"it uses more than {_MOST_CONTEXT_FILES} context files."
                )
            self._loaded[path] = []  # A context that imports itself adds nothing.
            self._loaded[path] = self._context(self._read(path), path.parent)
        return self._loaded[path]

    def _read(self, path: Path) -> Any:
        try:
            with self._surroundings.open(path) as stream:
                text = Text(stream, str(path), self._surroundings.meter)
                value = next(json_text.values(text), None)
        except OSError as error:
            raise unreadable(self._origin, f"its context {path}: {error.strerror}.") from error
        if value and value.fault:
            raise unreadable(value.origin, value.fault)
        if value is None or not isinstance(value.data, dict) or "@context" not in value.data:
            raise unreadable(self._origin, f'its context {path} has no "@context".')
        return value.data["@context"]


def index(triples: Iterable[Quad | Triple]) -> dict[str, dict[str, list[Value]]]:
    """A link that an export made of an id is that id's IRI again."""
    nodes: dict[str, dict[str, list[Value]]] = {}
    for triple in triples:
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


def is_iri(text: str) -> bool:
    try:
        return bool(text and NamedNode(text))
    except ValueError:
        return False
