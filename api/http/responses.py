"""From what a route returns to a response, whole or streamed."""

import asyncio
import io
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import msgspec
import orjson
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from kg.remote import wire

JSON = "application/json"

_CHUNK_BYTES = 1 << 16
_PATIENCE = 120
"""Seconds for which a client may take nothing of a stream."""


def json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    options = orjson.OPT_PASSTHROUGH_DATACLASS
    return Response(
        orjson.dumps(value, lambda each: each.as_json(), options), status, headers, JSON
    )


def rendered(value: Any, accept: str) -> Response:
    if accept == wire.MEDIA_TYPE:
        return Response(msgspec.json.encode(value), media_type=wire.MEDIA_TYPE)
    return json(value)


@dataclass(frozen=True, slots=True)
class OpenFile:
    """A temporary file, which is closed when it has been sent."""

    content: BinaryIO
    headers: Mapping[str, str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.content:
            size = os.fstat(self.content.fileno()).st_size
            await send(start({**self.headers, "content-length": str(size)}))
            while chunk := self.content.read(_CHUNK_BYTES):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                await asyncio.sleep(0)
            await send({"type": "http.response.body"})


Opener = Callable[[Mapping[str, str]], BinaryIO]
"""Sends the headers, and returns the file that the body is written to."""


@dataclass(frozen=True, slots=True)
class Stream:
    """A body that a thread writes no faster than the client reads it."""

    produce: Callable[[Opener], object]

    async def send(self, threads: Executor, receive: Receive, send: Send) -> None:
        loop = asyncio.get_running_loop()
        with departure(receive) as gone:
            pipe = _Pipe(loop, send, gone)
            await loop.run_in_executor(threads, self._run, pipe)

    def _run(self, pipe: "_Pipe") -> None:
        buffered = io.BufferedWriter(pipe, _CHUNK_BYTES)

        def open_body(headers: Mapping[str, str]) -> BinaryIO:
            pipe.send(start(headers))
            return cast(BinaryIO, buffered)

        try:
            self.produce(open_body)
            buffered.flush()
            pipe.send({"type": "http.response.body"})
        finally:
            pipe.close()


def start(headers: Mapping[str, str]) -> Message:
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    return {"type": "http.response.start", "status": 200, "headers": encoded}


@contextmanager
def departure(receive: Receive) -> Iterator["asyncio.Future[None]"]:
    """Is done when the client has gone."""

    async def wait() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    task = asyncio.create_task(wait())
    try:
        yield task
    finally:
        task.cancel()


class _Pipe(io.RawIOBase):
    def __init__(
        self, loop: asyncio.AbstractEventLoop, send: Send, gone: "asyncio.Future[None]"
    ) -> None:
        self._loop, self._send, self._gone = loop, send, gone

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.send({"type": "http.response.body", "body": bytes(data), "more_body": True})
        return len(data)

    def send(self, message: Message) -> None:
        if self._gone.done():
            raise ConnectionAbortedError

        async def sending() -> None:
            await self._send(message)

        try:
            asyncio.run_coroutine_threadsafe(sending(), self._loop).result(_PATIENCE)
        except TimeoutError:
            raise ConnectionAbortedError from None
