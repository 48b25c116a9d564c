"""Runs a GraphQL query within bounds on its cost, and resolves the fields of `Query`."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import count, islice
from pathlib import Path
from typing import Any, Literal

import graphql
from graphql import GraphQLError, GraphQLResolveInfo
from graphql.language import ast

from kg import Asset, CatagraphError, LimitError, Lineage, UsageError
from kg.formats.datahub.aspects import TYPES
from kg.model import identity
from kg.model.entities import Entity
from kg.model.filters import Selection
from kg.model.foreign import urns
from kg.model.foreign.urns import UrnError
from kg.model.search_syntax import MOST_HITS
from kg.model.structure import Document
from kg.operations.base import Session
from kg.operations.datahub import AspectReader, parse_urn
from kg.operations.entities import Search
from kg.operations.lineage import GetLineage
from kg.operations.view import View

from .nodes import KINDS, EntityNode, SearchFilters

MOST_TOKENS = 2000
MOST_DEPTH = 16
MOST_FIELDS = 500
"""In the query, with its fragments spelt out."""
MOST_ROOTS = 10
MOST_VALUES = 250_000
"""In the answer."""
MOST_RESULTS = 10_000
_MOST_READ = 250_000
_WORD = re.compile(r"[^\s():\"*]+")


def execute(
    session: Session, query: str, variables: dict[str, Any] | None, operation_name: str | None
) -> Document:
    try:
        document = graphql.parse(query, max_tokens=MOST_TOKENS)
        _check_size(document)
        if errors := graphql.validate(_schema(), document):
            return {"errors": [error.formatted for error in errors]}
        # A projection cannot be used inside a snapshot, and any field may need one.
        with session.view(snapshot=False) as view:
            result = graphql.execute_sync(
                _schema(),
                document,
                _Query(session, view),
                variable_values=variables,
                operation_name=operation_name,
                field_resolver=_Resolver(),
                type_resolver=lambda node, *_: node.type_name,
            )
    except GraphQLError as error:
        return {"errors": [error.formatted]}
    except RecursionError:
        return {"errors": [{"message": "The query is nested too deeply. Flatten it."}]}
    except _TooCostlyError:
        message = (
            f"The answer has more than {MOST_VALUES:,} values. Ask for fewer results or fields."
        )
        return {"errors": [{"message": message}]}
    for failure in (error.original_error for error in result.errors or ()):
        if failure and not isinstance(
            failure, CatagraphError | UrnError | GraphQLError | TypeError
        ):
            raise failure
    return dict(result.formatted)


class _TooCostlyError(BaseException):
    """Ends the whole request, where an ordinary error would only empty one field."""


@cache
def _schema() -> graphql.GraphQLSchema:
    return graphql.build_schema(Path(__file__).with_name("schema.graphql").read_text("utf-8"))


@cache
def _attribute(field: str) -> str:
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", field)


class _Resolver:
    def __init__(self) -> None:
        self._values = 0

    def __call__(self, holder: Any, info: GraphQLResolveInfo, **arguments: Any) -> Any:
        self._values += 1
        if self._values > MOST_VALUES:
            raise _TooCostlyError
        name = info.field_name
        value = holder.get(name) if isinstance(holder, dict) else getattr(holder, _attribute(name))
        return value(**arguments) if callable(value) else value


def _check_size(document: ast.DocumentNode) -> None:
    """Runs before validation, whose own cost grows quickly with a query's size."""
    fragments = {
        each.name.value: each
        for each in document.definitions
        if isinstance(each, ast.FragmentDefinitionNode)
    }
    waiting = [(e, 0) for e in document.definitions if isinstance(e, ast.OperationDefinitionNode)]
    nodes: list[tuple[Any, int]] = list(waiting)
    for node, depth in nodes:
        if depth > MOST_DEPTH:
            raise GraphQLError(f"The query is more than {MOST_DEPTH} levels deep. Flatten it.")
        if len(nodes) > MOST_FIELDS:
            raise GraphQLError(f"The query has more than {MOST_FIELDS} fields. Split it.")
        holder = (
            fragments.get(node.name.value) if isinstance(node, ast.FragmentSpreadNode) else node
        )
        inner = holder.selection_set.selections if holder and holder.selection_set else ()
        nodes += ((each, depth + isinstance(each, ast.FieldNode)) for each in inner)
    if sum(depth == 1 and isinstance(node, ast.FieldNode) for node, depth in nodes) > MOST_ROOTS:
        raise GraphQLError(f"The query asks more than {MOST_ROOTS} questions. Split it.")


class _Query:
    """The root of one request. Each method is a field, and takes GraphQL's arguments."""

    def __init__(self, session: Session, view: View) -> None:
        self._session, self._view = session, view
        self._reader = AspectReader(view)
        self._urns = self._reader.renderer.urn_finder
        self._read = 0

    def entity(self, urn: str) -> EntityNode | None:
        key = parse_urn(urn)
        node = EntityNode(self._reader, key) if key.type in KINDS else None
        return node if node and node.exists else None

    def dataset(self, urn: str) -> EntityNode | None:
        return self.entity(urn) if parse_urn(urn).type == "dataset" else None

    def search(self, input: Document) -> Document:
        return self.search_across_entities(input | {"types": [input["type"]]})

    def search_across_entities(self, input: Document) -> Document:
        start, size = _page(input)
        found = self._found(input, None)
        page = list(islice(found, start, start + size))
        return _results(start, page) | {"total": lambda: self._total(input)}

    def scroll_across_entities(self, input: Document) -> Document:
        """A search without words goes on from the last name, so that writes do not shift it."""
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
        if not SearchFilters(given).is_empty or _takes_removed(given):
            return sum(1 for _ in self._found(given, None))
        search = Search(_search_text(given), 0, 0, facets=False)
        return self._session.run(search).total if _types(given) else 0

    def _found(self, given: Document, beyond: str | None) -> Iterator[tuple[EntityNode, Entity]]:
        if given.get("sortInput"):
            raise UsageError("Results cannot be sorted. Leave sortInput out.")
        filters = SearchFilters(given)
        for entity in self._hits(given) if _words(given) else self._every(given, beyond):
            self._read += 1
            if self._read > _MOST_READ:
                raise LimitError(f"It reads more than {_MOST_READ:,} entities. Narrow the search.")
            if urn := self._urns.of(entity):
                node = EntityNode(self._reader, urn, entity)
                if filters.takes(node, is_removed=entity.deleted):
                    yield node, entity

    def _hits(self, given: Document) -> Iterator[Entity]:
        for offset in count(0, MOST_HITS) if _types(given) else ():
            found = self._session.run(Search(_search_text(given), MOST_HITS, offset, facets=False))
            yield from filter(None, (self._view.entity(hit.id) for hit in found.hits))
            if offset + MOST_HITS >= found.total:
                return

    def _every(self, given: Document, cursor: str | None) -> Iterator[Entity]:
        """Reads a page at a time, so that no snapshot stays open."""
        types = _types(given)
        first, _, beyond = (cursor or "").partition(":")
        if cursor and first not in types:
            raise UsageError("The scrollId is not one that this search gave. Start again.")
        for name in types[types.index(first) if cursor else 0 :]:
            selection = Selection(name, deleted=None if _takes_removed(given) else False)
            while True:
                with self._session.view() as view:
                    page = list(islice(view.every(selection, beyond), MOST_HITS))
                    unmerged = [e for e in page if not view.is_merged(e.id)]
                yield from unmerged
                beyond = page[-1].full_name if page else ""
                if not page:
                    break

    def search_across_lineage(self, input: Document) -> Document:
        start, size = _page(input)
        filters, wanted = SearchFilters(input), input.get("types")
        if _words(input):
            raise UsageError('Lineage cannot be searched by words. Give "*" as the query.')
        direction: Literal["up", "down"] = "up" if input["direction"] == "UPSTREAM" else "down"
        parse_urn(input["urn"])
        lineage = self._session.run(GetLineage(input["urn"], direction, edges=False))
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
            if urn := self._urns.of_id(entity_id):
                reached = {"entity": EntityNode(self._reader, urn), "degree": nodes[0].depth}
                yield reached | {"paths": partial(paths, nodes)}

    def _node(self, asset: Asset) -> EntityNode | None:
        if "#" not in asset.id:
            urn = self._urns.of_id(asset.id)
            return EntityNode(self._reader, urn) if urn else None
        text = self._reader.renderer.field(identity.SCHEME + asset.id)
        return EntityNode(self._reader, urns.parse(text)) if text else None


def _page(given: Document) -> tuple[int, int]:
    start, size = given.get("scrollId") or given.get("start") or 0, given.get("count")
    size = 10 if size is None else size
    if not (re.fullmatch("[0-9]{1,9}", str(start)) and 0 <= size <= MOST_RESULTS):
        raise UsageError(
            f"Start at 0 or at a scrollId that was given, and count 0 to {MOST_RESULTS:,}."
        )
    return int(start), size


def _results(start: int, page: list[tuple[EntityNode, Entity]]) -> Document:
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
