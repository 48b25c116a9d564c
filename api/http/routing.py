"""The table of routes. A route's parameters are those of its function."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Annotated, Any, TypeVar, get_origin
from urllib.parse import parse_qsl, unquote_to_bytes

import msgspec

from api.http.errors import HttpError
from kg import NotFoundError, UsageError
from kg.ledger.credentials import Role
from kg.model import names
from kg.model.structure import Document

OWN, WEB = "api", "web"

Whole = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
AsOf = Annotated[str, msgspec.Meta(description="An ISO date or time, or an age such as 7d.")]
Handler = Callable[..., Any]
_H = TypeVar("_H", bound=Handler)


class Lane(Enum):
    """Where a route runs. Each lane has threads of its own, so that none holds another up."""

    LOOP = auto()
    """On the event loop. What turns out to be slow returns a function, which runs as a read."""
    QUICK = auto()
    """A few reads of the ledger: on the loop if that is a file, and otherwise as any other read."""
    READ = auto()
    PROJECTED = auto()
    """A read of the graph or the search index, which waits while that is being rebuilt."""
    PAST = auto()
    """A read as of a time, which may have to make that time's graph first."""
    WRITE = auto()
    BULK = auto()
    EXPORT = auto()
    QUERY = auto()
    SIGN_IN = auto()
    """Anyone can call it, and it may wait for the provider."""


@dataclass(frozen=True, slots=True, eq=False)
class Route:
    """Its handler takes a `Call`, then `body` if it has one, and parameters by name."""

    method: str
    path: str
    """`{name}` stands for one segment, and a last `{name*}` for the rest."""
    handler: Handler
    role: Role | None
    """`None` lets anyone in."""
    lane: Lane
    tag: str
    protocol: str = OWN
    """As the audit log names it."""
    takes: Mapping[str, Document] = field(default_factory=dict)
    """The schema of the body, for each media type."""
    gives: Mapping[str, Document] = field(default_factory=dict)
    error: Mapping[str, Document] | None = None
    """Where its protocol has a form of its own for errors."""
    is_upload: bool = False
    most_kib: int | None = None
    """A limit of its own for the body."""
    takes_cookie: bool = False
    """Whether a browser's session counts, although it is no page. It has to change nothing."""
    is_lenient: bool = False
    """Whether it ignores parameters that it does not know, as some protocols need."""
    refuses: Mapping[str, str] = field(default_factory=dict)
    """Why it takes no value for some of those, which it would be wrong to ignore."""
    outlasts_outage: bool = False
    """Whether it is served while a shared ledger is away."""

    @property
    def is_probe(self) -> bool:
        """Or a static file. It needs no caller, and nothing of the ledger."""
        return self.role is None and self.lane is Lane.LOOP

    @property
    def is_cancellable(self) -> bool:
        """Whether its work stops when its client goes. A write is carried through."""
        if self.lane is Lane.READ:
            return self.method == "GET"
        return self.lane not in (Lane.WRITE, Lane.BULK, Lane.SIGN_IN)

    @property
    def parameters(self) -> type[msgspec.Struct]:
        return _parameters(getattr(self.handler, "__func__", self.handler))

    def arguments(self, in_path: dict[str, str], query: str) -> dict[str, Any]:
        known, given = _takes_many(self.parameters), dict[str, Any]()
        for name, value in parse_query(query):
            if known.get(name):
                given.setdefault(name, []).append(value)
            elif name in given:
                raise UsageError(f'The parameter "{name}" is given twice. Keep one.')
            elif name in known:
                given[name] = value
            elif value and name in self.refuses:
                raise UsageError(self.refuses[name])
            elif not self.is_lenient or is_as_of(name):
                cure = (
                    names.did_you_mean(name, known) or f" It takes: {', '.join(known) or 'none'}."
                )
                raise UsageError(f'This route has no parameter "{name}".{cure}')
        return msgspec.structs.asdict(convert(given | in_path, self.parameters, strict=False))


def is_as_of(name: str) -> bool:
    """However it is spelt. To ignore it would pass the present off as the past."""
    return name.casefold() in ("asof", "as_of", "as-of")


def parse_query(query: str) -> list[tuple[str, str]]:
    try:
        return parse_qsl(query, keep_blank_values=True, errors="strict") if query else []
    except UnicodeDecodeError:
        raise UsageError("A parameter is not UTF-8.") from None


_T = TypeVar("_T")


def convert(value: Any, wanted: type[_T], *, strict: bool = True) -> _T:
    try:
        return msgspec.convert(value, wanted, strict=strict)
    except msgspec.ValidationError as error:
        message = str(error).replace("Object missing required field", "Add").replace("$.", "")
        raise UsageError(f"{message}.{_choices(message, wanted)}") from None


def _choices(message: str, wanted: Any) -> str:
    """msgspec does not say what it would have taken."""
    found = re.fullmatch(r"Invalid enum value .* - at `(\w+)(?:\[\d+\])?`", message)
    fields = getattr(msgspec.inspect.type_info(wanted), "fields", ()) if found else ()
    values = [v for f in fields if found and f.encode_name == found[1] for v in _literals(f.type)]
    return f" Use one of: {', '.join(values)}." if values else ""


def _literals(kind: msgspec.inspect.Type) -> Iterator[str]:
    match kind:
        case msgspec.inspect.LiteralType(values=values):
            yield from map(str, values)
        case msgspec.inspect.UnionType(types=types):
            yield from (value for each in types for value in _literals(each))
        case msgspec.inspect.Metadata(type=inner) | msgspec.inspect.CollectionType(item_type=inner):
            yield from _literals(inner)


@cache
def _parameters(function: Handler) -> type[msgspec.Struct]:
    fields: list[Any] = [
        (name, each.annotation, *([] if each.default is each.empty else [each.default]))
        for name, each in inspect.signature(function).parameters.items()
        if name not in ("self", "call", "body")
    ]
    return msgspec.defstruct(function.__name__, fields, kw_only=True, rename=_public_name)


def _public_name(name: str) -> str:
    """`dry_run` is `dryRun`. With an underscore at its end, the rest stands as it is."""
    if name.endswith("_"):
        return name[:-1]
    first, *others = name.split("_")
    return first + "".join(word.title() for word in others)


@cache
def _takes_many(parameters: type[msgspec.Struct]) -> dict[str, bool]:
    return {f.encode_name: get_origin(f.type) is tuple for f in msgspec.structs.fields(parameters)}


class Routes:
    """Routes that share a prefix. Each has to name the role that it needs."""

    def __init__(self, prefix: str, tag: str, **shared: Any) -> None:
        self._prefix = prefix
        self._shared: dict[str, Any] = {"tag": tag, **shared}
        self._routes: list[Route] = []

    def __iter__(self) -> Iterator[Route]:
        return iter(self._routes)

    def __call__(self, line: str, role: Role | None, lane: Lane, **more: Any) -> Callable[[_H], _H]:
        """`line` is a method and a path."""

        def add(handler: _H) -> _H:
            method, _, path = line.partition(" ")
            route = Route(method, self._prefix + path, handler, role, lane, **self._shared | more)
            self._routes.append(route)
            return handler

        return add


@dataclass(slots=True)
class _Node:
    children: dict[str, "_Node"] = field(default_factory=dict)
    routes: dict[str, tuple[Route, list[str]]] = field(default_factory=dict)


_ONE, _REST = "/one", "/rest"


class Router:
    """Splits a path before it decodes it, because a name may hold a slash. Fixed words win."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self._root = _Node()
        for route in routes:
            node, named = self._root, []
            for segment in route.path.split("/"):
                if segment.startswith("{"):
                    named.append(segment.strip("{*}"))
                    segment = _REST if segment.endswith("*}") else _ONE
                node = node.children.setdefault(segment, _Node())
            assert route.method not in node.routes, route
            node.routes[route.method] = (route, named)

    def find(self, method: str, raw_path: bytes) -> tuple[Route, dict[str, str]]:
        try:
            segments = raw_path.decode().split("/")
            if b"%" in raw_path:
                segments = [unquote_to_bytes(each).decode() for each in segments]
        except UnicodeDecodeError:
            raise UsageError("The path is not UTF-8.") from None
        if len(segments) > 2 and not segments[-1]:
            segments.pop()
        allowed: set[str] = set()
        for node, values in _matches(self._root, segments, []):
            if method in node.routes:
                route, named = node.routes[method]
                return route, dict(zip(named, values, strict=True))
            allowed.update(node.routes)
        if listed := ", ".join(sorted(allowed)):
            raise HttpError(405, f"This route takes {listed}.", {"allow": listed})
        raise NotFoundError("There is no such route. /docs lists them.")


def _matches(
    node: _Node, segments: list[str], values: list[str]
) -> Iterator[tuple[_Node, list[str]]]:
    if not segments:
        yield node, values
        return
    first, children = segments[0], node.children
    if first in children and "/" not in first:
        yield from _matches(children[first], segments[1:], values)
    if first and _ONE in children:
        yield from _matches(children[_ONE], segments[1:], [*values, first])
    if first and _REST in children:
        yield children[_REST], [*values, "/".join(segments)]
