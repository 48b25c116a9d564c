"""The `.rq` files: running one on a set of nodes, and reading its path for a longer query."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pyoxigraph import NamedNode, QuerySolutions, Store

from kg.cancellation import checkpoint
from kg.model.vocabulary import PREFIXES

_NODES_PER_QUERY = 2000

Row = tuple[str, ...]
"""A solution's values. An unbound one is empty."""


@dataclass(frozen=True, slots=True)
class Query:
    text: str

    def run(self, store: Store, nodes: Collection[str]) -> Iterator[Row]:
        """Binds `?near` to each node. The nodes enter as serialised RDF terms."""
        listed = list(nodes)
        for start in range(0, len(listed), _NODES_PER_QUERY):
            values = _terms(listed[start : start + _NODES_PER_QUERY])
            yield from _rows(store, self.text.replace("UNDEF", values))

    def gather(
        self, store: Store, nodes: Sequence[str], ends: Collection[str] | None = None
    ) -> Iterator[tuple[list[int], Row]]:
        """Each distinct row without its `?near`, and the positions of the nodes that give it.

        Looking a term up is most of what a row costs Oxigraph. This way it looks up one for each
        asset that a step reaches, and not two for each edge. With `ends`, `?far` is one of those.
        """
        head, _, pattern = self.text.partition("WHERE {")
        others = " ".join(re.findall(r"\?\w+", head)[1:])
        kept = "" if ends is None else f"VALUES ?far {{ {_terms(ends)} }}"
        for start in range(0, len(nodes), _NODES_PER_QUERY):
            some = enumerate(nodes[start : start + _NODES_PER_QUERY], start)
            values = " ".join(f'({NamedNode(node)} "{position}")' for position, node in some)
            bound = pattern.replace("?near { UNDEF }", f"(?near ?position) {{ {values} }}")
            steps = f"SELECT (GROUP_CONCAT(?position) AS ?all) {others} {{{bound} GROUP BY {others}"
            for row in _rows(store, f"SELECT ?all {others} {{ {{ {steps} }} {kept} }}"):
                yield [*map(int, row[0].split())], row[1:]

    def path_to(self, variable: str) -> str | None:
        """The property path by which the query goes from `?near` to a variable."""
        match = re.search(rf"{{ \?near ([^{{}}]*?) \?{variable}\b", self.text)
        return " ".join(match[1].split()) if match else None


def _terms(nodes: Collection[str]) -> str:
    return " ".join(str(NamedNode(node)) for node in nodes)


def _rows(store: Store, text: str) -> Iterator[Row]:
    checkpoint()
    rows = store.query(text, prefixes=PREFIXES)
    assert isinstance(rows, QuerySolutions)
    for row in rows:
        yield tuple([value.value if value is not None else "" for value in row])


@cache
def query(name: str) -> Query:
    text = (Path(__file__).with_name("queries") / f"{name}.rq").read_text("utf-8")
    return Query(re.sub(r"(?m)^#.*\n", "", text))
