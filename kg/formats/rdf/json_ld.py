"""Expanding and framing JSON-LD with PyLD. No context is ever fetched."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin, urlsplit
from urllib.request import url2pathname

from pyld import ContextResolver, jsonld

from kg.errors import CatagraphError
from kg.findings import Origin
from kg.formats import json_text
from kg.formats.file_system import DISK, FileLocation, printable
from kg.formats.rdf.parsing import UNMAPPED, Base, base_iri
from kg.formats.text import Text, unreadable
from kg.model import limits, names
from kg.model.contexts import Contexts, drop_type_lists, own_context
from kg.model.publishers import command_for
from kg.model.structure import Document

_MOST_CONTEXT_FILES = 64
_COMPACTING = threading.Lock()
"""Compaction uses a cache of PyLD's that all threads share, and that has no lock."""


class ContextLoader:
    """PyLD's document loader for one document. It gives stored contexts and files beside it."""

    def __init__(self, file: str, location: Base, stored: Contexts = own_context) -> None:
        self._origin, self._location, self._stored = Origin(file), location, stored
        self.opened: list[Path] = []

    def __call__(self, url: str, options: object = None) -> Document:
        if (text := self._stored(url)) is not None:
            document = json_text.parse(text.lstrip("\ufeff")).data
        else:
            document = self._file(url)
        if not isinstance(document, dict) or "@context" not in document:
            raise unreadable(self._origin, f'its context {url} has no "@context".')
        if text is not None:  # `standard add` has warned of them.
            drop_type_lists(document)
        context = document["@context"]
        for entry in context if isinstance(context, list) else [context]:
            # PyLD would look for the imported file beside the document, not beside this context.
            if isinstance(entry, dict) and isinstance(entry.get("@import"), str):
                entry["@import"] = urljoin(url, entry["@import"])
        return {"contextUrl": None, "documentUrl": url, "document": document}

    def _file(self, url: str) -> Document:
        location, parts = self._location, urlsplit(url)
        if parts.scheme != "file":
            cure = f"Add it with: {command_for(names.printable(url))}"
            raise unreadable(self._origin, f'the context "{url}" is never fetched. {cure}')
        if not isinstance(location, FileLocation) or parts.netloc or "%00" in quote(url, "%"):
            cure = "Write it in place, or name a file beside the document."
            name = url.removeprefix("file:///")
            raise unreadable(self._origin, f'the context "{name}" is never fetched. {cure}')
        path = _path_of(url2pathname(parts.path), location)
        self.opened += [] if path in self.opened else [path]
        if len(self.opened) > _MOST_CONTEXT_FILES:
            raise unreadable(self._origin, f"it uses over {_MOST_CONTEXT_FILES} context files.")
        try:
            with location.file_system.open(path) as stream:
                document = _first_object(Text(stream, str(path), location.file_system.meter))
        except OSError as error:
            raise unreadable(self._origin, f"its context {path}: {error.strerror}.") from error
        if "@context" not in document:
            raise unreadable(self._origin, f'its context {path} has no "@context".')
        return document

    @contextmanager
    def options(self) -> Iterator[Document]:
        """The options for a call of PyLD. What that call raises becomes an error of the file's."""
        resolver = ContextResolver({}, self, _MOST_CONTEXT_FILES)
        base = base_iri(self._location)
        try:
            yield {"base": base, "documentLoader": self, "contextResolver": resolver}
        except RecursionError:
            raise unreadable(self._origin, limits.TOO_DEEP) from None
        except (jsonld.JsonLdError, AttributeError, LookupError, TypeError, ValueError) as error:
            cause: BaseException = error
            while cause.__cause__ and not isinstance(cause, CatagraphError):
                cause = cause.__cause__
            if isinstance(cause, CatagraphError):  # PyLD wraps what its loader raises.
                raise cause from None
            said = str(cause.args[0] if cause.args else cause).removeprefix(
                "Invalid JSON-LD syntax; "
            )
            raise unreadable(self._origin, f"broken JSON-LD: {said}") from None


def _path_of(absolute: str, document: FileLocation) -> Path:
    """The file at the path of a `file:` IRI, named as the document's own file is."""
    if document.file_system is DISK:
        relative = os.path.relpath(absolute, document.path.resolve().parent)
        return Path(os.path.normpath(document.path.parent / relative))
    sent = {os.path.normpath("/" / path): path for path in document.file_system.sent}
    return sent.get(absolute, Path(absolute.lstrip("/")))


def _first_object(text: Text) -> Document:
    value = next(json_text.values(text), None)
    if value and value.fault:
        raise unreadable(value.origin, value.fault)
    return value.data if value and isinstance(value.data, dict) else {}


def expand(nodes: list[Any], loader: ContextLoader) -> Any:
    """A key that the contexts lack is kept, in the vocabulary `UNMAPPED`."""
    unmapped = {"@vocab": UNMAPPED}
    dropped: list[str | None] = []
    with loader.options() as options:
        expanded = jsonld.expand(nodes, options | {"expandContext": unmapped}, dropped.append)
        # A key with a space in it makes no IRI under a vocabulary, so it needs a term of its own.
        keys = {iri.removeprefix(UNMAPPED) for iri in dropped if iri and iri.startswith(UNMAPPED)}
        if terms := {key: UNMAPPED + quote(key) for key in keys if "/" not in key}:
            return jsonld.expand(nodes, options | {"expandContext": unmapped | terms})
    return expanded


class Frame:
    """A JSON-LD frame, given as a file or as an object."""

    def __init__(
        self, given: str | os.PathLike[str] | Document, stored: Contexts = own_context
    ) -> None:
        if isinstance(given, dict):
            self._frame, self._loader = given, ContextLoader("the frame", None, stored)
        else:
            path = Path(given)
            with DISK.text(path) as text:
                self._frame = _first_object(text)
            self._loader = ContextLoader(printable(path), FileLocation(path), stored)
        if not self._frame:
            name = "the frame" if isinstance(given, dict) else printable(Path(given))
            raise unreadable(Origin(name), 'a frame is a JSON object, as in {"@type": "om:Table"}.')

    def apply(self, document: Document) -> Any:
        """The frame may use the document's prefixes without declaring them."""
        own = self._frame.get("@context", [])
        context = [document["@context"], *(own if isinstance(own, list) else [own])]
        with _COMPACTING, self._loader.options() as options:
            frame = self._frame | {"@context": context}
            return jsonld.frame(document, frame, options | {"omitGraph": False})
