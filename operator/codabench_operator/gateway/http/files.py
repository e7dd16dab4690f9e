"""Serves a file of the archive that may still be growing."""

import asyncio
from pathlib import Path

from aiohttp import web

BLOCK = 1 << 18


async def send_file(request: web.Request, root: Path, relative: str) -> web.StreamResponse:
    """Streams the file from `?offset=` to its current end, or at most `?limit=` bytes of it."""
    path = inside(root, relative)
    if not path.is_file():
        raise web.HTTPNotFound(text="The archive has no such file.")
    with path.open("rb") as file:
        size = file.seek(0, 2)
        offset = file.seek(min(max(int(request.query.get("offset", 0)), 0), size))
        remaining = max(min(size - offset, int(request.query.get("limit", size))), 0)
        response = web.StreamResponse(headers={"Content-Type": "application/octet-stream"})
        response.content_length = remaining
        await response.prepare(request)
        while remaining and (block := await asyncio.to_thread(file.read, min(BLOCK, remaining))):
            remaining -= len(block)
            await response.write(block)
    return response


def inside(root: Path, relative: str) -> Path:
    if relative.startswith("/") or any(part.startswith(".") for part in relative.split("/")):
        raise web.HTTPNotFound(text="The archive has no such file.")
    return root / relative
