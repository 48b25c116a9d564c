"""The SDK's own MCP client, over each transport."""

import sys
from contextlib import asynccontextmanager, contextmanager

from anyio.from_thread import start_blocking_portal

from tests.ledgers import environment_of
from tests.servers import CATAGRAPH


class Assistant:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    @property
    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def start(self, tool, /, **arguments):
        return self._portal.start_task_soon(self._client.call_tool, tool, arguments)

    def call(self, tool, /, **arguments):
        result = self.start(tool, **arguments).result(120)
        [content] = result.content
        return content.text, result.is_error

    def ok(self, tool, /, **arguments):
        text, is_error = self.call(tool, **arguments)
        assert not is_error, text
        return text

    def fails(self, tool, /, **arguments):
        text, is_error = self.call(tool, **arguments)
        assert is_error, text
        return text


@contextmanager
def _entered(client):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client) as entered:
        yield Assistant(portal, entered)


def over_stdio(*flags, mode="auto", **environment):
    """Names the error log, since the SDK's default is the closed stderr of an earlier test."""
    from mcp import Client, StdioServerParameters, stdio_client

    arguments = ["mcp", *map(str, flags)]
    if "--data" in flags:
        environment |= environment_of(flags[flags.index("--data") + 1])
    started = StdioServerParameters(command=str(CATAGRAPH), args=arguments, env=environment)
    return _entered(Client(stdio_client(started, sys.__stderr__), mode=mode))


def over_http(server, token=None, mode="auto", auth=None):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    @asynccontextmanager
    async def connected():
        headers = {"authorization": f"Bearer {token}"} if token else {}
        async with httpx2.AsyncClient(
            headers=headers, auth=auth, timeout=120, trust_env=False
        ) as http:
            transport = streamable_http_client(f"{server.url}/mcp", http_client=http)
            async with Client(transport, mode=mode) as client:
                yield client

    return _entered(connected())
