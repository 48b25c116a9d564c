"""A file's triples, with a note of those that have been read, so that the rest can be counted."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from pyoxigraph import Literal, Quad

from kg.formats.dcat.vocabulary import PREFIXES
from kg.formats.triples import Value, index, is_iri
from kg.model import vocabulary
from kg.model.vocabulary import RDF_TYPE

_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_LONGEST_NAME = 250


@cache
def term(prefixed: str) -> str:
    return vocabulary.term(prefixed, PREFIXES)


def text_of(value: Value) -> str:
    return value.value.strip() if isinstance(value, Literal) else value


def is_address(text: str) -> bool:
    """A relative IRI has become one of this machine's files, which means nothing elsewhere."""
    return is_iri(text) and not text.startswith("file:")


def local_name(iri: str) -> str:
    return re.split("[/#:]", iri.rstrip("/#"))[-1]


def as_name(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip()[:_LONGEST_NAME].rstrip()


def _rank(value: Value) -> tuple[bool, str, str]:
    language = value.language or "" if isinstance(value, Literal) else ""
    return language[:2] not in ("", "en"), language, text_of(value)


class Graph:
    """Values come in an order of their own, English first, whatever the file's order is."""

    def __init__(self, triples: Iterable[Quad]) -> None:
        self._nodes = index(dict.fromkeys(quad.triple for quad in triples))
        self._read: set[tuple[str, str, Value]] = set()

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def is_a(self, node: str, *classes: str) -> bool:
        stated = self._nodes.get(node, {}).get(RDF_TYPE, ())
        return any(term(name) in stated for name in classes)

    def values(self, node: str, *predicates: str) -> Iterator[tuple[str, Value]]:
        """With their properties. They count as read only once they are taken."""
        about = self._nodes.get(node, {})
        for predicate in predicates:
            held = sorted(filter(text_of, about.get(term(predicate), ())), key=_rank)
            yield from ((predicate, value) for value in held)

    def links(self, node: str, *predicates: str) -> list[str]:
        """They do not count as read."""
        return [value for _, value in self.values(node, *predicates) if isinstance(value, str)]

    def take(self, node: str, predicate: str, value: Value) -> None:
        self._read.add((node, term(predicate), value))

    def follow(self, node: str, *predicates: str) -> list[str]:
        return [value for value in self._taken(node, predicates, str) if isinstance(value, str)]

    def texts(self, node: str, *predicates: str) -> list[str]:
        return list(dict.fromkeys(map(text_of, self._taken(node, predicates, Literal))))

    def text(self, node: str, *predicates: str) -> str | None:
        return next(map(text_of, self._taken(node, predicates, Literal)), None)

    def address(self, node: str, *predicates: str) -> str | None:
        for predicate, value in self.values(node, *predicates):
            if is_address(text_of(value)):
                self.take(node, predicate, value)
                return text_of(value)
        return None

    def _taken(self, node: str, predicates: tuple[str, ...], kind: type) -> Iterator[Value]:
        for predicate, value in self.values(node, *predicates):
            if isinstance(value, kind):
                self.take(node, predicate, value)
                yield value

    def unread(self) -> Counter[str]:
        return Counter(
            predicate
            for node, about in self._nodes.items()
            for predicate, values in about.items()
            for value in values
            if predicate != RDF_TYPE and (node, predicate, value) not in self._read
        )
