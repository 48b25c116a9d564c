"""MCP at `/mcp`, behind the same door as every other route."""

from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import ASGIApp, Receive, Scope, Send

from api.http.bodies import Body
from api.http.calls import Call
from api.http.responses import JSON
from api.http.routing import Lane, Routes
from api.mcp.tool import Session, Tool
from kg import Catalog, DeniedError
from kg.model.actors import MCP
from kg.operations import base

routes = Routes("/mcp", "MCP", protocol=MCP)

_MESSAGE = {JSON: {"type": "object"}}


@routes("POST", "reader", Lane.QUERY, takes=_MESSAGE, gives=_MESSAGE, error=_MESSAGE)
def mcp(call: Call, body: Body) -> ASGIApp:
    """One message of the Model Context Protocol, as stateless streamable HTTP.

    Each tool needs the role that its route under `/api/kg/` does.
    """
    from api.mcp import exchange, tools  # The SDK is slow to import.

    state, caller, denied = call.state, call.caller, list[tuple[Tool, DeniedError]]()

    @contextmanager
    def session(tool: Tool, warnings: list[str]) -> Iterator[Session]:
        try:
            caller.require(tool.role, tool.name)
            backend = base.Session(state.store, caller.acting_by(MCP), warnings.append)
            yield Session(Catalog(backend), state.settings.query_limits)
        except DeniedError as error:
            denied.append((tool, error))
            raise

    switch = None if state.settings.mcp_writes else "catagraph serve --mcp-writes"
    toolbox = tools.Toolbox(tools.TOOLS, session, switch, lambda tool: caller.may(tool.role))
    messages = exchange.answer(toolbox, call.headers, body.file().read())

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        """A denied tool is no 403, which would end a client's connection, so it is noted here."""
        address = (scope.get("client") or ["nowhere"])[0]
        for tool, error in denied:
            detail = f"the tool {tool.name} at POST /mcp, from {address}"
            state.denials.note(caller.name, MCP, error.subject, detail)
        for message in messages:
            await send(message)

    return respond
