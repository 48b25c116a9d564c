"""MCP over standard input and output. The catalog is open for one call at a time."""

import asyncio
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import anyio
from mcp.server.stdio import stdio_server

from api.mcp import protocol
from api.mcp.tool import Session, Tool
from api.mcp.tools import TOOLS_WITH_DISK, Toolbox
from kg import Catalog, MetadataWarning
from kg.cancellation import cancelled_when
from kg.runtime.folder import GLANCE

_PAUSE = 5 * GLANCE
"""Seconds between two calls, in which a command that waits for the folder takes it."""


class _Turns:
    def __init__(self, open_catalog: Callable[[], Catalog]) -> None:
        self._open_catalog = open_catalog
        self._next = 0.0

    @contextmanager
    def take(self, tool: Tool, warned: list[str]) -> Iterator[Session]:
        time.sleep(max(self._next - time.monotonic(), 0))
        try:
            with warnings.catch_warnings(record=True) as caught, self._open_catalog() as catalog:
                warnings.simplefilter("always", MetadataWarning)
                with cancelled_when(_is_cancelled):
                    yield Session(catalog)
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


def serve(open_catalog: Callable[[], Catalog], *, may_write: bool) -> None:
    """Returns when the input ends. Meanwhile the SDK sends stray output to standard error."""
    switch = None if may_write else "catagraph mcp --allow-writes"
    with suppress(KeyboardInterrupt):
        anyio.run(_serve, Toolbox(TOOLS_WITH_DISK, _Turns(open_catalog).take, switch))


async def _serve(toolbox: Toolbox) -> None:
    one_at_a_time = partial(anyio.to_thread.run_sync, limiter=anyio.CapacityLimiter(1))
    server = protocol.server(toolbox, one_at_a_time)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
