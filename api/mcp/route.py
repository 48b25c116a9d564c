"""MCP at `/mcp`, and the metadata (RFC 9728) by which a client finds the sign-on provider."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from kg import CatagraphError, Catalog, DeniedError, NotFoundError
from kg.model.actors import MCP
from kg.model.structure import Document

from ..http.application import SubApplication, json_error
from ..http.bodies import Body
from ..http.calls import Call
from ..http.responses import JSON
from ..http.routing import Router
from .tool import Context, Tool

_WELL_KNOWN = "/.well-known/oauth-protected-resource"
_OBJECT = {JSON: {"type": "object"}}

_router = Router("", "MCP")


@_router.post("/mcp", role="reader", pool="query", takes=_OBJECT, gives=_OBJECT)
def mcp(call: Call, body: Body) -> ASGIApp:
    """One message of the Model Context Protocol, as stateless streamable HTTP.

    Each tool needs the role that its route under `/api/kg/` does.
    """
    from . import server, tools  # The SDK is slow to import.

    state, caller, denied = call.state, call.caller, list[tuple[Tool, DeniedError]]()

    @contextmanager
    def open_catalog(tool: Tool, warnings: list[str]) -> Iterator[Context]:
        try:
            caller.require(tool.role, tool.name)
            session = state.runtime.session(caller.acting_by(MCP), warnings.append)
            yield Context(Catalog(session), state.settings.query_limits)
        except DeniedError as error:
            denied.append((tool, error))
            raise

    switch = None if state.settings.mcp_writes else "catagraph serve --mcp-writes"
    toolbox = tools.Toolbox(tools.TOOLS, open_catalog, switch, lambda tool: caller.may(tool.role))
    messages = server.answer_http(toolbox, call.headers, body.file().read())

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        """A denied tool is no 403, which would end a client's connection, so it is noted here."""
        for tool, error in denied:
            detail = f"the tool {tool.name} at POST /mcp, from {call.address}"
            state.runtime.denials.note(caller.name, MCP, error.subject, detail)
        for message in messages:
            await send(message)

    return respond


@_router.get(f"{_WELL_KNOWN}/mcp", role=None, pool="loop", is_lenient=True, gives=_OBJECT)
def resource_metadata(call: Call) -> Document:
    """Names the provider whose tokens `/mcp` takes. Without sign-on there is none."""
    settings = call.state.settings
    if not settings.oidc_issuer:
        raise NotFoundError("This server has no sign-on. Make a token: catagraph token create")
    return {
        "resource": f"{call.page_request.origin}/mcp",
        "resource_name": "Catagraph",
        "authorization_servers": [settings.oidc_issuer],
        "scopes_supported": settings.oidc_scopes.split(),
        "bearer_methods_supported": ["header"],
    }


def _error_response(call: Call, error: CatagraphError, status: int) -> Response:
    """A 401 names the metadata. The origin is quoted, since it may be the caller's `Host`."""
    response = json_error(call, error, status)
    if status == 401 and call.state.settings.oidc_issuer:
        url = f"{quote(call.page_request.origin, safe=':/[]')}{_WELL_KNOWN}/mcp"
        response.headers["www-authenticate"] += f', resource_metadata="{url}"'
    return response


app = SubApplication(
    MCP, ["/mcp", _WELL_KNOWN], [_router], error_response=_error_response, error_content=_OBJECT
)
