"""A query's result as a table, with names in place of ids.

It is read as lines, and not parsed: a term may be nested deeply enough to crash a parser.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from api.web import links, ontology
from kg.graph.sparql import Answer
from kg.ledger.view import View
from kg.model import identity, names
from kg.model.presentation import full_names
from kg.model.vocabulary import shorten

FORMATS = ("text/tab-separated-values", "application/n-triples")
"""For solutions and for graphs. Each gives a row one line, and writes terms as Turtle does."""

MOST_ROWS = 1000
_MOST_CELLS = 10_000
_MOST_BYTES = 4 << 20
_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f"}
_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|.)")
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,4})?")


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    address: str | None = None
    note: str = ""
    """An entity's type, or a text's language."""
    is_number: bool = False

    @property
    def value(self) -> str | Decimal:
        return Decimal(self.text) if self.is_number else self.text


@dataclass(frozen=True, slots=True)
class Table:
    heading: list[str]
    rows: list[list[Cell]]
    total: int
    is_graph: bool
    verdict: bool | None = None
    """That of an ASK."""


class Result:
    """It can be read once. The caller closes the answer."""

    def __init__(self, answer: Answer) -> None:
        self._content, self._is_graph = answer.content, answer.media_type == FORMATS[1]
        first = "" if self._is_graph else self._content.readline().decode().strip()
        self._verdict = {"true": True, "false": False}.get(first)
        self.heading = [name.removeprefix("?") for name in first.split()]
        if self._is_graph:
            self.heading = ["subject", "predicate", "object"]

    def start(self, view: View) -> Table:
        """As many rows as a page can show, and the count of all."""
        *lines, _ = self._content.read(_MOST_BYTES).split(b"\n")
        chunks = iter(partial(self._content.read, _MOST_BYTES), b"")
        total = len(lines) + sum(chunk.count(b"\n") for chunk in chunks)
        most = min(MOST_ROWS, _MOST_CELLS // max(len(self.heading), 1))
        rows = self.rows(view, lines[:most])
        return Table(self.heading, rows, total, self._is_graph, self._verdict)

    def stretches(self) -> Iterator[list[bytes]]:
        while lines := list(itertools.islice(self._content, MOST_ROWS)):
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
            return _named(view, iri, *label)
        return Cell(shorten(iri, view.model.prefixes), ontology.address(view.model, iri))

    return {term: cell(term) for term in terms}


def _named(view: View, iri: str, entity_id: str, type_name: str, full_name: str) -> Cell:
    path, address = identity.path_of(iri), links.entity(entity_id)
    if not full_name and (edge := view.entity(entity_id)):
        full_name = " -> ".join(full_names(edge, view.entity))
        address = links.entity(identity.id_of(edge.document["toEntity"]), "lineage")
    if not path:
        return Cell(full_name, address, type_name)
    if "@" in iri:  # A part that has no name, and so no row on a page.
        return Cell(f"{full_name} {'/'.join(path)}", address)
    return Cell(f"{full_name}.{names.join(path)}", links.entity(iri.removeprefix(identity.SCHEME)))


def _literal(term: str) -> Cell:
    """A blank node and a triple stay as they are written."""
    if not term.startswith('"'):
        return Cell(term, is_number=bool(_NUMBER.fullmatch(term)))
    text, _, suffix = term[1:].rpartition('"')
    return Cell(_ESCAPE.sub(_unescaped, text), note=suffix if suffix.startswith("@") else "")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)
