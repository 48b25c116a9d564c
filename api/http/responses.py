"""From what a route returns to a response, whole or streamed."""

import asyncio
import io
import os
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, cast

import msgspec
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kg import UnavailableError
from kg.cancellation import CancelledError, checkpoint
from kg.model.limits import MEBIBYTE

JSON = "application/json"

_CHUNK_BYTES = 1 << 16
_IN_MEMORY = 4 * MEBIBYTE
"""How far a client may fall behind a stream before the rest waits on disk."""
_SEND_TIMEOUT = 120
"""Seconds for which a client may take nothing of a download."""

Runner = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Runs a function in a thread pool."""


def json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, JSON)


class SelfSending(Response):
    """An ASGI application in the form of a response, which FastAPI needs."""

    def __init__(self, application: ASGIApp) -> None:
        super().__init__()
        self._application = application

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._application(scope, receive, send)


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
                await _send_part(send, chunk)
            await send({"type": "http.response.body"})


Opener = Callable[[Mapping[str, str]], BinaryIO]
"""Sends the headers, and returns the file that the body is written to."""


@dataclass(frozen=True, slots=True)
class Stream:
    """A body that a thread writes at its own pace, so that a slow client holds no thread."""

    produce: Callable[[Opener], object]

    async def send(
        self, run: Runner, quota: asyncio.Semaphore, scope: Scope, receive: Receive, send: Send
    ) -> None:
        async with quota:
            await self._send(run, send)

    async def _send(self, run: Runner, send: Send) -> None:
        news, is_started = asyncio.Event(), False
        buffer = _Buffer(partial(asyncio.get_running_loop().call_soon_threadsafe, news.set))
        producing = asyncio.ensure_future(run(partial(buffer.fill, self.produce)))
        producing.add_done_callback(lambda _: news.set())
        try:
            while True:
                news.clear()
                if is_over := producing.done():
                    producing.result()
                if buffer.headers is not None and not is_started:
                    is_started = True
                    await send(start(buffer.headers))
                elif chunk := buffer.take():
                    await _send_part(send, chunk)
                elif is_over:
                    break
                else:
                    await news.wait()
            await send({"type": "http.response.body"})
        finally:
            buffer.close()
            # The thread stops at its next write or checkpoint. Keep asyncio from logging that.
            producing.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


async def _send_part(send: Send, chunk: bytes) -> None:
    try:
        async with asyncio.timeout(_SEND_TIMEOUT):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except TimeoutError:
        raise ConnectionAbortedError from None
    await asyncio.sleep(0)
    checkpoint()


def start(headers: Mapping[str, str]) -> Message:
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    return {"type": "http.response.start", "status": 200, "headers": encoded}


@contextmanager
def disconnection(receive: Receive) -> Iterator["asyncio.Future[None]"]:
    """Yields a future that is done when the client disconnects."""

    async def wait() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    task = asyncio.create_task(wait())
    try:
        yield task
    finally:
        task.cancel()


class _Buffer(io.RawIOBase):
    """What a thread has written, and the event loop has yet to send."""

    def __init__(self, notify: Callable[[], object]) -> None:
        self.headers: Mapping[str, str] | None = None
        self._notify, self._lock = notify, threading.RLock()
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._taken = self._written = 0

    def fill(self, produce: Callable[[Opener], object]) -> None:
        buffered = io.BufferedWriter(self, _CHUNK_BYTES)

        def open_body(headers: Mapping[str, str]) -> BinaryIO:
            self.headers = headers
            self._notify()
            return cast(BinaryIO, buffered)

        produce(open_body)
        buffered.detach()  # It flushes, and leaves this open.

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        checkpoint()
        with self._lock:
            if self.closed:
                raise CancelledError
            try:
                self._file.seek(self._written)
                self._written += self._file.write(data)
                self._file.flush()
            except OSError as error:
                self.close()
                raise UnavailableError(
                    f"The server cannot hold the download: {error.strerror}. "
                    "Free some space in its temporary folder."
                ) from error
        self._notify()
        return len(data)

    def take(self) -> bytes:
        with self._lock:
            if self._taken == self._written:
                return b""
            self._file.seek(self._taken)
            chunk = self._file.read(min(self._written - self._taken, 16 * _CHUNK_BYTES))
            self._taken += len(chunk)
            if self._taken == self._written:  # So a client that keeps up needs no disk.
                self._taken = self._written = 0
            return chunk

    def close(self) -> None:
        with self._lock, suppress(OSError):
            self._taken = self._written
            super().close()
            self._file.close()
