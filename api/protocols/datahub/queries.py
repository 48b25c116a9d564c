"""The fields of GraphQL's `Query`."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice
from typing import Any

from api.http.calls import Call
from api.protocols.datahub.filters import Filters
from api.protocols.datahub.nodes import KINDS, Node
from api.protocols.datahub.reading import urn_of
from kg import LimitError, UsageError
from kg.formats.datahub.answers import Answers
from kg.formats.datahub.aspects import TYPES
from kg.graph.results import Asset, Lineage
from kg.ledger.listing import Selection
from kg.model import identity
from kg.model.entities import Entity
from kg.model.foreign import urns
from kg.model.structure import Document
from kg.search.queries import MOST_HITS

MOST_RESULTS = 10_000
_MOST_READ = 250_000
_WORD = re.compile(r"[^\s():\"*]+")


class Queries:
    """One request's. Each method takes GraphQL's arguments."""

    def __init__(self, call: Call) -> None:
        self._call, self._ledger = call, call.ledger
        self._answers = Answers(call.ledger)
        self._addresses = self._answers.renderer.urn_finder
        self._read = 0

    def entity(self, urn: str) -> Node | None:
        key = urn_of(urn)
        node = Node(self._answers, key) if key.type in KINDS else None
        return node if node and node.exists else None

    def dataset(self, urn: str) -> Node | None:
        return self.entity(urn) if urn_of(urn).type == "dataset" else None

    def search(self, input: Document) -> Document:
        return self.search_across_entities(input | {"types": [input["type"]]})

    def search_across_entities(self, input: Document) -> Document:
        start, size = _page(input)
        found = self._found(input, None)
        page = list(islice(found, start, start + size))
        return _results(start, page) | {"total": lambda: self._total(input)}

    def scroll_across_entities(self, input: Document) -> Document:
        """Without words, it goes on from the last name, so that writes do not shift it."""
        cursor, size = input.get("scrollId"), _page(input | {"scrollId": None})[1]
        by_name = not _words(input)
        start = 0 if by_name else _page(input)[0]
        page = list(
            islice(self._found(input, cursor if by_name else None), start, start + size + 1)
        )
        following = None
        if len(page) > size > 0:
            following = page[size - 1][1].typed_name if by_name else str(start + size)
        more = {"nextScrollId": following, "total": lambda: self._total(input)}
        return _results(start, page[:size]) | more

    def _total(self, given: Document) -> int:
        if not Filters(given).is_empty or _takes_removed(given):
            return sum(1 for _ in self._found(given, None))
        return self._call.catalog.search(_search_text(given), 0, 0).total if _types(given) else 0

    def _found(self, given: Document, beyond: str | None) -> Iterator[tuple[Node, Entity]]:
        if given.get("sortInput"):
            raise UsageError("Results cannot be sorted. Leave sortInput out.")
        filters = Filters(given)
        for entity in self._hits(given) if _words(given) else self._every(given, beyond):
            self._read += 1
            if self._read > _MOST_READ:
                raise LimitError(f"It reads more than {_MOST_READ:,} entities. Narrow the search.")
            if urn := self._addresses.of(entity):
                node = Node(self._answers, urn, entity)
                if filters.takes(node, is_removed=entity.deleted):
                    yield node, entity

    def _hits(self, given: Document) -> Iterator[Entity]:
        for offset in count(0, MOST_HITS) if _types(given) else ():
            found = self._call.catalog.search(_search_text(given), MOST_HITS, offset)
            yield from filter(None, (self._ledger.entity(hit.id) for hit in found.hits))
            if offset + MOST_HITS >= found.total:
                return

    def _every(self, given: Document, cursor: str | None) -> Iterator[Entity]:
        """Read a page at a time, so that no reading of the ledger is left open."""
        types = _types(given)
        first, _, beyond = (cursor or "").partition(":")
        if cursor and first not in types:
            raise UsageError("The scrollId is not one that this search gave. Start again.")
        for name in types[types.index(first) if cursor else 0 :]:
            selection = Selection(name, deleted=None if _takes_removed(given) else False)
            while True:
                with self._ledger.snapshot():
                    page = list(islice(self._ledger.listing.every(selection, beyond), MOST_HITS))
                yield from (e for e in page if self._ledger.identities.survivor(e.id) == e.id)
                beyond = page[-1].full_name if page else ""
                if not page:
                    break

    def search_across_lineage(self, input: Document) -> Document:
        start, size = _page(input)
        filters, wanted = Filters(input), input.get("types")
        if _words(input):
            raise UsageError('Lineage cannot be searched by words. Give "*" as the query.')
        direction = "up" if input["direction"] == "UPSTREAM" else "down"
        urn_of(input["urn"])
        lineage = self._call.catalog.lineage(input["urn"], direction, None, edges=False)  # type: ignore[arg-type]
        found = [
            result
            for result in self._reached(lineage)
            if filters.takes(result["entity"], degree=result["degree"])
            and (not wanted or result["entity"].type in wanted)
        ]
        page, end = found[start : start + size], start + size
        following = str(end) if end < len(found) and size else None
        counts = {"start": start, "count": len(page), "total": len(found)}
        return counts | {"searchResults": page, "nextScrollId": following}

    scroll_across_lineage = search_across_lineage

    def _reached(self, lineage: Lineage) -> Iterable[Document]:
        """A column stands under its dataset, and shows in the paths."""
        via = {node.id: node.via for node in lineage.nodes}
        ends: dict[str, list[Any]] = {}
        for node in lineage.nodes:
            ends.setdefault(node.id.partition("#")[0], []).append(node)

        def paths(nodes: list[Asset]) -> Iterator[Document]:
            for node in nodes:
                steps = [node]
                while steps[-1].id in via:
                    steps.append(via[steps[-1].id])
                yield {"path": [*filter(None, map(self._node, reversed(steps)))]}

        for entity_id, nodes in ends.items():
            if urn := self._addresses.of_id(entity_id):
                reached = {"entity": Node(self._answers, urn), "degree": nodes[0].depth}
                yield reached | {"paths": partial(paths, nodes)}

    def _node(self, asset: Asset) -> Node | None:
        if "#" not in asset.id:
            urn = self._addresses.of_id(asset.id)
            return Node(self._answers, urn) if urn else None
        text = self._answers.renderer.field(identity.SCHEME + asset.id)
        return Node(self._answers, urns.parse(text)) if text else None


def _page(given: Document) -> tuple[int, int]:
    start, size = given.get("scrollId") or given.get("start") or 0, given.get("count")
    size = 10 if size is None else size
    if not (re.fullmatch("[0-9]{1,9}", str(start)) and 0 <= size <= MOST_RESULTS):
        raise UsageError(
            f"Start at 0 or at a scrollId that was given, and count 0 to {MOST_RESULTS:,}."
        )
    return int(start), size


def _results(start: int, page: list[tuple[Node, Entity]]) -> Document:
    return {"start": start, "count": len(page), "searchResults": [{"entity": n} for n, _ in page]}


def _words(given: Document) -> list[str]:
    return _WORD.findall(given.get("query") or "")


def _types(given: Document) -> list[str]:
    wanted = given.get("types")
    return [ours for ours, theirs in TYPES.items() if not wanted or KINDS[theirs][0] in wanted]


def _takes_removed(given: Document) -> bool:
    return bool((given.get("searchFlags") or {}).get("includeSoftDeleted")) and not _words(given)


def _search_text(given: Document) -> str:
    return f"type:({' OR '.join(_types(given))}) " + (
        f"({' '.join(_words(given))})" * bool(_words(given))
    )
