"""One request of stateless streamable HTTP, answered whole on the thread that asks.

The SDK gets an event loop of its own for it, so that neither parsing nor a tool holds the server's.
"""

import asyncio
from collections.abc import Callable, Mapping

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message

from api.mcp import protocol
from api.mcp.tool import Reply
from api.mcp.tools import Toolbox

_OF_THE_BODY_AS_SENT = ("content-length", "content-encoding", "transfer-encoding")


def answer(toolbox: Toolbox, headers: Mapping[str, str], body: bytes) -> list[Message]:
    """The ASGI messages of the response."""
    return asyncio.run(_answer(toolbox, headers, body))


async def _here(call: Callable[[], Reply]) -> Reply:
    return call()


async def _answer(toolbox: Toolbox, headers: Mapping[str, str], body: bytes) -> list[Message]:
    encoded = [
        (name.encode("latin-1"), value.encode("latin-1"))
        for name, value in headers.items()
        if name not in _OF_THE_BODY_AS_SENT
    ]
    scope = {"type": "http", "method": "POST", "path": "/mcp", "query_string": b""}
    incoming, sent = asyncio.Queue[Message](), list[Message]()
    incoming.put_nowait({"type": "http.request", "body": body})

    async def send(message: Message) -> None:
        sent.append(message)

    # The server has checked the host, the origin and the size already.
    sessions = StreamableHTTPSessionManager(
        protocol.server(toolbox, _here),
        json_response=True,
        stateless=True,
        max_request_body_size=len(body) + 1,
    )
    async with sessions.run():
        await sessions.handle_request(scope | {"headers": encoded}, incoming.get, send)
    return sent
