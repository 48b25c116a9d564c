"""How a route is declared: FastAPI's router, with a role and a thread pool for each route.

    router = Router("/registry", "Schema registry")

    @router.get("/subjects", role="reader", gives={JSON: list[str]})
    def subjects(call: Call, subject_prefix: str = "") -> list[str]:
        '''The summary in the OpenAPI document. The parameter is `subjectPrefix` there.'''

A handler is a plain function. It may take `call` and `body`; its other parameters are FastAPI's.
It returns a response, a `Stream`, or a value to send as JSON.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, TypeVar, get_args, get_origin
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Request, params
from fastapi.routing import APIRoute
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from kg.cancellation import cancelled_when
from kg.model.actors import Role
from kg.model.model import Model

from . import parameters, responses, sessions
from .calls import Call
from .page_requests import SAFE_METHODS
from .pools import PoolName

OWN, WEB = "api", "web"
"""The protocols of our own API and of the pages, as the audit log names them."""

Handler = Callable[..., Any]
Content = Mapping[str, Any]
"""For each media type, a JSON Schema or a type that msgspec can describe."""

_H = TypeVar("_H", bound=Handler)
_NO_MATCH: tuple[Match, Scope] = (Match.NONE, {})


async def admit(request: Request) -> Call:
    """The dependency of every route. It lets the caller in, or raises."""
    call: Call = request.scope["call"]
    route: Route = request.scope["route"]
    call.route, call.pattern = route, route.pattern(request.scope)
    if (freshness := call.state.runtime.freshness) and route.outlasts_outage:
        call.is_fresh = await freshness.tried()
    elif freshness and not route.is_probe:
        await freshness.reached()
    if route.role:
        await sessions.authenticate(call)
        call.caller.require(route.role)
    if call.takes_cookie and route.method not in SAFE_METHODS:
        await sessions.refuse_forgery(call, route.body_limit(call), is_public=not route.role)
    if query := request.scope["query_string"]:
        parameters.check_names(
            query.decode(), route.repeatable, route.refuses, is_lenient=route.is_lenient
        )
    return call


Admitted = Annotated[Call, Depends(admit)]
"""For a dependency that needs the call. In a handler, `call: Call` means this."""


class Route(APIRoute):
    """One method and path. `{name}` is one segment, and a last `{name:path}` is the rest.

    - `role` is the least that a caller needs. `None` lets anyone in.
    - `pool` is where the handler runs. On the event loop, a handler that finds that it has slow
      work to do returns a `partial`, which then runs in the pool `read`.
    - `takes` and `gives` describe the bodies for OpenAPI.
    - `is_upload` or `most_kib` replaces the usual limit on the body.
    - `is_lenient` ignores unknown parameters, as some protocols need. `refuses` has those that it
      would be wrong to ignore, each with the message.
    - `outlasts_outage` serves the route while a shared ledger is away.
    """

    __hash__ = object.__hash__

    def __init__(
        self,
        method: str,
        path: str,
        handler: Handler,
        *,
        tag: str,
        role: Role | None,
        pool: PoolName = "read",
        takes: Content | None = None,
        gives: Content | None = None,
        is_upload: bool = False,
        most_kib: int | None = None,
        is_lenient: bool = False,
        refuses: Mapping[str, str] | None = None,
        outlasts_outage: bool = False,
    ) -> None:
        self.method, self.handler, self.tag, self.role, self.pool = method, handler, tag, role, pool
        self.takes, self.gives = takes or {}, gives or {}
        self.is_upload, self.most_kib = is_upload, most_kib
        self.is_lenient, self.refuses = is_lenient, refuses or {}
        self.outlasts_outage = outlasts_outage
        self.is_probe = role is None and pool == "loop"
        """Whether it needs neither a caller nor the ledger, as a probe or a static file."""
        self.is_cancellable = (
            method == "GET" if pool == "read" else pool not in ("write", "bulk", "sign_in")
        )
        """Whether its work stops when its client goes. A write is carried through."""
        self._fixed_start = path.partition("{")[0]
        self._pattern = re.sub(r":\w+}", "}", path.replace(":path}", "*}"))
        summary, _, description = (inspect.getdoc(handler) or "").partition("\n\n")
        super().__init__(
            path,
            self._endpoint(re.findall(r"{(\w+)", path)),
            methods=[method],
            summary=summary,
            description=description,
            response_model=None,
        )
        self.repeatable = {
            each.alias: get_origin(each.field_info.annotation) is tuple
            for each in self.dependant.query_params
        }
        self.shortcut = parameters.Shortcut(self) if pool in ("loop", "quick") else None

    def _endpoint(self, in_path: list[str]) -> Handler:
        """The coroutine that FastAPI calls. It has the handler's parameters."""
        declared = inspect.signature(self.handler).parameters

        async def endpoint(call: Call, **arguments: Any) -> Response:
            if "call" in declared:
                arguments["call"] = call
            if "body" in declared:  # Not a dependency, so that a wrong URL is refused first.
                arguments["body"] = await call.body(self.body_limit(call))
            return await self._answer(call, arguments)

        own = inspect.Parameter("call", inspect.Parameter.KEYWORD_ONLY, annotation=Admitted)
        others = [
            each.replace(kind=own.kind)
            if any(isinstance(note, params.Depends) for note in get_args(each.annotation))
            else parameters.for_fastapi(each, in_path)
            for name, each in declared.items()
            if name not in ("call", "body")
        ]
        endpoint.__signature__ = inspect.Signature([own, *others])  # type: ignore[attr-defined]
        return endpoint

    async def _answer(self, call: Call, arguments: dict[str, Any]) -> Response:
        pool, pools = self.pool, call.state.pools
        if arguments.get("as_of") is not None and pool != "query":
            pool = "past"
        elif pool == "quick":
            pool = "read" if call.state.runtime.freshness else "loop"
        if self.is_cancellable and pool != "loop":
            gone = call.cleanup.enter_context(responses.disconnection(call.receive))
            call.cleanup.enter_context(cancelled_when(gone.done))
        if pool == "query":
            await (place := pools.results.of(call.requester)).acquire()
            call.cleanup.callback(place.release)
        work = partial(_outcome, partial(self.handler, **arguments))
        result = work() if pool == "loop" else await call.run_in(pool, work)
        while isinstance(result, partial):
            result = await call.run_in("read", partial(_outcome, result))
        if isinstance(result, responses.Stream):
            run = partial(call.run_in, "export")
            result = partial(result.send, run, pools.streams.of(call.requester))
        return result if isinstance(result, Response) else responses.SelfSending(result)

    def body_limit(self, call: Call) -> int:
        """In KiB."""
        settings = call.state.settings
        usual = settings.max_upload_mib if self.is_upload else settings.max_body_mib
        return self.most_kib or usual * 1024

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """FastAPI tries its routes one by one, so most are ruled out before their regex runs.

        A wrong method is no match either: `Allow` has to list the methods of all sub-applications.
        """
        if scope["method"] != self.method or not scope["path"].startswith(self._fixed_start):
            return _NO_MATCH
        if not (found := self.path_regex.match(scope["path"])):
            return _NO_MATCH
        # `routed_path` has left each slash within a segment encoded.
        in_path = {name: unquote(value) for name, value in found.groupdict().items()}
        return Match.FULL, {"route": self, "path_params": in_path}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.shortcut is None:
            await super().handle(scope, receive, send)
        else:
            response = await self.endpoint(**await self.shortcut.arguments(Request(scope)))
            await response(scope, receive, send)

    @property
    def precedence(self) -> tuple[bool, list[int]]:
        """Sorts fixed words before parameters. Reads come first, since they are matched most."""
        segments = self.path.split("/")
        return self.method != "GET", [("{" in each) + (":path" in each) for each in segments]

    def pattern(self, scope: Scope) -> str:
        """The route's name in metrics and the audit log. The path itself may hold anything."""
        return self._pattern

    def listed(self, model: Model) -> Iterator["Route"]:
        """The routes that OpenAPI lists for this one. A family lists each member."""
        yield self


def _outcome(work: Callable[[], Any]) -> Any:
    """Encodes a value on the thread that made it. What is callable is a response or more work."""
    result = work()
    is_ready = callable(result) or isinstance(result, responses.Stream)
    return result if is_ready else responses.json(result)


class Router(APIRouter):
    """Routes with one prefix and tag. `options` are those of `Route`, and each needs a `role`."""

    def __init__(
        self, prefix: str, tag: str, *, route_class: type[Route] = Route, **options: Any
    ) -> None:
        super().__init__(prefix=prefix)
        self._new_route: Callable[..., Route] = partial(route_class, tag=tag, **options)

    def add(self, method: str, path: str, **options: Any) -> Callable[[_H], _H]:
        def decorate(handler: _H) -> _H:
            self.routes.append(self._new_route(method, self.prefix + path, handler, **options))
            return handler

        return decorate

    def get(self, path: str, **options: Any) -> Callable[[_H], _H]:
        return self.add("GET", path, **options)

    def head(self, path: str, **options: Any) -> Callable[[_H], _H]:
        return self.add("HEAD", path, **options)

    def post(self, path: str, **options: Any) -> Callable[[_H], _H]:
        return self.add("POST", path, **options)

    def put(self, path: str, **options: Any) -> Callable[[_H], _H]:
        return self.add("PUT", path, **options)

    def patch(self, path: str, **options: Any) -> Callable[[_H], _H]:
        return self.add("PATCH", path, **options)

    def delete(self, path: str, **options: Any) -> Callable[[_H], _H]:
        return self.add("DELETE", path, **options)
