"""Blocking file objects over an HTTP body, for library code that runs in a thread."""

import asyncio
import io
from typing import TYPE_CHECKING

from aiohttp import StreamReader, web

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer


class BodyReader(io.RawIOBase):
    """Reads a request's body."""

    def __init__(self, content: StreamReader) -> None:
        self._content, self._loop = content, asyncio.get_running_loop()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = asyncio.run_coroutine_threadsafe(self._content.read(len(view)), self._loop).result()
        view[: len(data)] = data
        return len(data)


class BodyWriter(io.RawIOBase):
    """Writes a response's body."""

    def __init__(self, response: web.StreamResponse) -> None:
        self._response, self._loop = response, asyncio.get_running_loop()

    def writable(self) -> bool:
        return True

    def write(self, buffer: "ReadableBuffer") -> int:
        data = bytes(buffer)
        asyncio.run_coroutine_threadsafe(self._response.write(data), self._loop).result()
        return len(data)
