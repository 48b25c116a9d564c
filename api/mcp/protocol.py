"""The tools, as a server of the SDK."""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server

from api.mcp.tool import Reply, Tool
from api.mcp.tools import INSTRUCTIONS, Toolbox

Runner = Callable[[Callable[[], Reply]], Awaitable[Reply]]
"""Takes a call to the thread where it may block."""

_VERSION = version("catagraph")


def server(toolbox: Toolbox, run: Runner) -> Server[Any]:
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
