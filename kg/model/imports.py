"""`owl:imports` among a set of files. An import is never fetched, so it has to be one of them."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import unquote, urlsplit

from pyoxigraph import NamedNode, Quad

from kg.errors import UnreadableError
from kg.model.terms import PREFIXES, RDF_TYPE, term

_IMPORTS, _VERSION, _DECLARE = term("owl:imports"), term("owl:versionIRI"), term("sh:declare")
_ONTOLOGY = NamedNode(term("owl:Ontology"))

Ontologies = Mapping[str, tuple[str, Sequence[Quad]]]
"""Files by name, each with its own IRI and its triples."""


def has_shapes(triples: Sequence[Quad]) -> bool:
    return any(quad.predicate.value.startswith(PREFIXES["sh"]) for quad in triples)


def has_imports(triples: Sequence[Quad]) -> bool:
    return any(map(_is_import, triples))


def imported(files: Ontologies, cure: str, by: Iterable[str] | None = None) -> set[str]:
    """The names of the files that are imported. Raises if an import is unmet.

    With `by`, only the imports of those files count.
    """
    found = set()
    for name, iri, target in _imports(files, files if by is None else by):
        if target is None:
            message = f"it imports {iri}, and owl:imports is never fetched. {cure}"
            raise UnreadableError(f"{name}: {message}")
        found.add(target)
    return found


def unmet(files: Ontologies) -> set[tuple[str, str]]:
    """The imports that are none of the files, each after the name of the file that has it."""
    return {(name, iri) for name, iri, target in _imports(files, files) if target is None}


def _imports(files: Ontologies, by: Iterable[str]) -> Iterator[tuple[str, str, str | None]]:
    """The importing file, the import, and the file that meets it. The W3C's need no file."""
    known = {
        _key(iri): name
        for name, (own, triples) in files.items()
        for iri in (own, *_declared(triples))
    }
    for name in by:
        for iri in (getattr(q.object, "value", "") for q in files[name][1] if _is_import(q)):
            if _key(iri) in known or not _key(iri).startswith("www.w3.org/"):
                shown = posixpath.basename(iri) if iri.startswith("file:") else iri
                yield name, shown, known.get(_key(iri))


def _is_import(quad: Quad) -> bool:
    return quad.predicate.value == _IMPORTS


def _declared(triples: Sequence[Quad]) -> list[str]:
    """The IRIs by which a file says that it can be imported."""
    nodes = [q.object for q in triples if q.predicate.value == _VERSION]
    nodes += (
        q.subject
        for q in triples
        if q.predicate.value in (_DECLARE, _IMPORTS)
        or (q.predicate.value == RDF_TYPE and q.object == _ONTOLOGY)
    )
    return [node.value for node in nodes if isinstance(node, NamedNode)]


def _key(iri: str) -> str:
    try:
        parts = urlsplit(iri)
    except ValueError:
        return iri
    return parts.netloc + posixpath.normpath(unquote(parts.path) or "/")
