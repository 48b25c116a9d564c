"""The tools as a server of the MCP SDK, over standard input and output or for one HTTP request."""

import asyncio
import time
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message

from kg import Catalog, MetadataWarning
from kg.cancellation import cancelled_when
from kg.model.limits import FOLDER_POLL_SECONDS

from .tool import Context, Reply, Tool
from .tools import INSTRUCTIONS, TOOLS_WITH_DISK, Toolbox

_Runner = Callable[[Callable[[], Reply]], Awaitable[Reply]]
"""Runs a call on a thread where it may block."""

_VERSION = version("catagraph")
_BODY_HEADERS = ("content-length", "content-encoding", "transfer-encoding")
_PAUSE = 5 * FOLDER_POLL_SECONDS
"""Seconds between two calls, in which a command that waits for the folder takes it."""


def _server(toolbox: Toolbox, run: _Runner) -> Server[Any]:
    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*map(_declared, toolbox.offered)])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        reply = await run(partial(toolbox.call, params.name, params.arguments or {}))
        content = types.TextContent(type="text", text=reply.text)
        return types.CallToolResult(content=[content], is_error=reply.is_error)

    return Server(
        "catagraph",
        version=_VERSION,
        title="Catagraph",
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


@cache
def _declared(tool: Tool) -> types.Tool:
    """A write may replace a value, so it counts as destructive."""
    hints = types.ToolAnnotations(
        read_only_hint=not tool.writes,
        destructive_hint=tool.writes,
        idempotent_hint=True,
        open_world_hint=False,
    )
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.schema,
        annotations=hints,
    )


def serve_stdio(open_catalog: Callable[[], Catalog], *, may_write: bool) -> None:
    """Returns when the input ends. Meanwhile the SDK sends stray output to standard error."""
    switch = None if may_write else "catagraph mcp --allow-writes"
    with suppress(KeyboardInterrupt):
        anyio.run(_serve, Toolbox(TOOLS_WITH_DISK, _CatalogOpener(open_catalog).open, switch))


async def _serve(toolbox: Toolbox) -> None:
    one_at_a_time = partial(anyio.to_thread.run_sync, limiter=anyio.CapacityLimiter(1))
    server = _server(toolbox, one_at_a_time)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _CatalogOpener:
    """Opens the catalog for one call at a time, with a pause between two."""

    def __init__(self, open_catalog: Callable[[], Catalog]) -> None:
        self._open_catalog = open_catalog
        self._next = 0.0

    @contextmanager
    def open(self, tool: Tool, warned: list[str]) -> Iterator[Context]:
        time.sleep(max(self._next - time.monotonic(), 0))
        try:
            with warnings.catch_warnings(record=True) as caught, self._open_catalog() as catalog:
                warnings.simplefilter("always", MetadataWarning)
                with cancelled_when(_is_cancelled):
                    yield Context(catalog)
            warned += [str(each.message) for each in caught if each.category is MetadataWarning]
        finally:
            self._next = time.monotonic() + _PAUSE


def _is_cancelled() -> bool:
    """The SDK cancels a call when the client asks it to, or ends the input."""
    try:
        anyio.from_thread.check_cancelled()
    except asyncio.CancelledError:
        return True
    return False


def answer_http(toolbox: Toolbox, headers: Mapping[str, str], body: bytes) -> list[Message]:
    """The ASGI messages that answer one request of stateless streamable HTTP.

    The SDK gets an event loop of its own, so that neither parsing nor a tool blocks the server's.
    """
    return asyncio.run(_answer(toolbox, headers, body))


async def _answer(toolbox: Toolbox, headers: Mapping[str, str], body: bytes) -> list[Message]:
    encoded = [
        (name.encode("latin-1"), value.encode("latin-1"))
        for name, value in headers.items()
        if name not in _BODY_HEADERS
    ]
    scope = {"type": "http", "method": "POST", "path": "/mcp", "query_string": b""}
    incoming, sent = asyncio.Queue[Message](), list[Message]()
    incoming.put_nowait({"type": "http.request", "body": body})

    async def send(message: Message) -> None:
        sent.append(message)

    # The server has checked the host, the origin and the size already.
    sessions = StreamableHTTPSessionManager(
        _server(toolbox, _run_on_this_thread),
        json_response=True,
        stateless=True,
        max_request_body_size=len(body) + 1,
    )
    async with sessions.run():
        await sessions.handle_request(scope | {"headers": encoded}, incoming.get, send)
    return sent


async def _run_on_this_thread(call: Callable[[], Reply]) -> Reply:
    return call()
