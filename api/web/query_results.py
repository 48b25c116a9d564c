"""A query's result as a table, with names in place of ids."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, partial
from urllib.parse import quote

import msgspec

from kg.model import identity, names
from kg.model.captions import Caption, caption
from kg.model.documents import Place, named_parts
from kg.model.model import Model
from kg.model.ontology import terms_of
from kg.model.presentation import full_names
from kg.model.sparql import ResultFile
from kg.operations.view import View

from . import links

LINE_FORMATS = ("text/tab-separated-values", "application/n-triples")
"""For solutions and for graphs. Each gives a row one line, and writes terms as Turtle does."""
_MOST_ROWS = 1000
_MOST_CELLS = 10_000
_MOST_BYTES = 4 << 20
_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f"}
_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|.)")
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,4})?")


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    address: str | None = None
    language: str = ""
    is_number: bool = False
    iri: str = ""
    """Set for an entity or a part of one, whose `text` is its full name."""
    caption: Caption | None = None
    has_namesake: bool = False
    """Whether something else on the page has a caption that looks the same."""

    @property
    def value(self) -> str | Decimal:
        return Decimal(self.text) if self.is_number else self.text


@dataclass(frozen=True, slots=True)
class ResultTable:
    heading: list[str]
    rows: list[list[Cell]]
    total: int
    is_graph: bool
    boolean: bool | None = None
    """The result of an ASK."""


class ResultReader:
    """Reads a result once, with names in place of ids. The caller closes the answer.

    It splits lines and uses no parser, because a deeply nested term could crash one.
    """

    def __init__(self, answer: ResultFile) -> None:
        self._content, self._is_graph = answer.content, answer.media_type == LINE_FORMATS[1]
        first = "" if self._is_graph else self._content.readline().decode().strip()
        self._boolean = {"true": True, "false": False}.get(first)
        self.heading = [name.removeprefix("?") for name in first.split()]
        if self._is_graph:
            self.heading = ["subject", "predicate", "object"]

    def start(self, view: View) -> ResultTable:
        """As many rows as a page can show, and the count of all."""
        *lines, _ = self._content.read(_MOST_BYTES).split(b"\n")
        chunks = iter(partial(self._content.read, _MOST_BYTES), b"")
        total = len(lines) + sum(chunk.count(b"\n") for chunk in chunks)
        most = min(_MOST_ROWS, _MOST_CELLS // max(len(self.heading), 1))
        rows = _DisplayNames(view).added_to(self.rows(view, lines[:most]))
        return ResultTable(self.heading, rows, total, self._is_graph, self._boolean)

    def chunks(self) -> Iterator[list[bytes]]:
        while lines := list(itertools.islice(self._content, _MOST_ROWS)):
            yield lines

    def rows(self, view: View, lines: Iterable[bytes]) -> list[list[Cell]]:
        rows = [self._terms(line.decode().removesuffix("\n")) for line in lines]
        cells = _cells(view, {term for row in rows for term in row})
        return [[cells[term] for term in row] for row in rows]

    def _terms(self, line: str) -> Sequence[str]:
        return line.removesuffix(" .").split(" ", 2) if self._is_graph else line.split("\t")


def _cells(view: View, terms: set[str]) -> dict[str, Cell]:
    iris = {term: term[1:-1] for term in terms if term[:1] == "<" and term[:2] != "<<"}
    ids = {iri: identity.parse_id(iri.partition("#")[0]) for iri in iris.values()}
    labels = {row[0]: row for row in view.labels([*set(filter(None, ids.values()))])}

    def cell(term: str) -> Cell:
        if term not in iris:
            return _literal(term)
        iri = iris[term]
        if label := labels.get(ids[iri] or ""):
            return _named(view, iri, label[0], label[2])
        return Cell(view.model.shorten(iri), _term_url(view.model, iri))

    return {term: cell(term) for term in terms}


def _named(view: View, iri: str, entity_id: str, full_name: str) -> Cell:
    path, address = identity.path_of(iri), links.entity(entity_id)
    if not full_name and (edge := view.entity(entity_id)):
        full_name = " -> ".join(full_names(edge, view.entity))
        address = links.entity(identity.id_of(edge.document["toEntity"]), "lineage")
    if not path:
        return Cell(full_name, address, iri=iri)
    if "@" in iri:  # A part that has no name, and so no row on a page.
        return Cell(f"{full_name} {'/'.join(path)}", address, iri=iri)
    address = links.entity(iri.removeprefix(identity.SCHEME))
    return Cell(f"{full_name}.{names.join(path)}", address, iri=iri)


def _literal(term: str) -> Cell:
    """A blank node and a triple stay as they are written."""
    if not term.startswith('"'):
        return Cell(term, is_number=bool(_NUMBER.fullmatch(term)))
    text, _, suffix = term[1:].rpartition('"')
    return Cell(_ESCAPE.sub(_unescaped, text), language=suffix if suffix.startswith("@") else "")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)


def _term_url(model: Model, iri: str) -> str | None:
    """The URL of a term's entry in the ontology's page, if it has one."""
    term = terms_of(model).get(iri)
    return f"/ontology#{quote(term.name, safe=':')}" if term else None


class _DisplayNames:
    """Gives cells their captions, and reads each entity once."""

    def __init__(self, view: View) -> None:
        self._entity, self._parts = cache(view.entity), cache(self._read_parts)

    def added_to(self, rows: list[list[Cell]]) -> list[list[Cell]]:
        captions = {iri: self._caption(iri) for iri in {c.iri for row in rows for c in row} if iri}
        looks = {iri: it and (it.name, it.kinds, it.path) for iri, it in captions.items()}
        counts = Counter(looks.values())

        def captioned(cell: Cell) -> Cell:
            if not (it := captions.get(cell.iri)):
                return cell
            return replace(cell, caption=it, has_namesake=counts[looks[cell.iri]] > 1)

        return [[*map(captioned, row)] for row in rows]

    def _caption(self, iri: str) -> Caption | None:
        if not (entity := self._entity(identity.id_of(iri))):
            return None
        if entity.is_edge:
            ends = filter(None, map(self._entity, entity.end_ids))
            name = " → ".join(end.display_name for end in ends)
            it = Caption(entity.id, entity.type.name, name, ("lineage",), (), None)
        else:
            it = caption(entity, self._entity)
        if not (path := identity.path_of(iri)):
            return it
        if not (part := self._parts(entity.id).get(iri)):
            return msgspec.structs.replace(it, name=f"{it.name} {'/'.join(path)}", kinds=())
        own = part.value.get("displayName") or names.join(path)
        kind = names.words(str(part.structure.rdf_class).rpartition(":")[2])
        return msgspec.structs.replace(it, name=own, kinds=(kind,), path=(*it.path, it.name))

    def _read_parts(self, entity_id: str) -> dict[str, Place]:
        entity = self._entity(entity_id)
        return named_parts(entity.type.structure, entity.document, entity.iri) if entity else {}
