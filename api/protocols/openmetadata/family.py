"""One route for all collections: `/api/v1/{collection:collection}` and the paths under it."""

import copy
from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any

import orjson
from fastapi import Depends, Request
from starlette.convertors import StringConvertor, register_url_convertor
from starlette.routing import Match
from starlette.types import Scope

from kg import NotFoundError
from kg.formats.openmetadata.entities import Collection, collections
from kg.model.model import Model

from ...http.routing import Content, Route
from .schemas import title


class _CollectionConvertor(StringConvertor):
    """One segment, or two as in `services/databaseServices`."""

    regex = "[^/]+(?:/[^/]+)??"


register_url_convertor("collection", _CollectionConvertor())


@cache
def _by_path(model: Model) -> dict[str, Collection]:
    return {each.path: each for each in collections(model).values()}


async def _collection(request: Request) -> Collection:
    """Another node may have removed the type since the route matched."""
    found = _by_path(request.scope["call"].state.model).get(request.path_params["collection"])
    if found is None:
        raise NotFoundError("There is no such route. /docs lists them.")
    return found


InPath = Annotated[Collection, Depends(_collection)]


class CollectionRoute(Route):
    """Serves each collection that `only` accepts. In a schema's name, `{Type}` is its title."""

    def __init__(
        self, *arguments: Any, only: Callable[[Collection], bool] = lambda _: True, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self._serves = only

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, found = super().matches(scope)
        if found:
            collection = _by_path(scope["call"].state.model).get(found["path_params"]["collection"])
            if not (collection and self._serves(collection)):
                return Match.NONE, {}
        return match, found

    def pattern(self, scope: Scope) -> str:
        return super().pattern(scope).replace("{collection}", scope["path_params"]["collection"])

    def listed(self, model: Model) -> Iterator[Route]:
        for collection in filter(self._serves, collections(model).values()):
            member = copy.copy(self)
            member.path = member.path_format = self.path_format.replace(
                "{collection}", collection.path
            )
            member.tag = f"OpenMetadata: {collection.path}"
            member.takes = _of(collection, self.takes)
            member.gives = _of(collection, self.gives)
            yield member


def _of(collection: Collection, content: Content) -> Content:
    def named(schema: Any) -> Any:
        return orjson.loads(orjson.dumps(schema).replace(b"{Type}", title(collection).encode()))

    return {key: named(each) if isinstance(each, dict) else each for key, each in content.items()}
