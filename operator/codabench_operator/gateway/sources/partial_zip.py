"""Downloading a few parts of a large zip into a sparse file, from which those parts can then be read."""

import asyncio
from pathlib import Path

import aiohttp
from yarl import URL

from codabench_operator.formats.entry_files import MAX_LIST_BYTES
from codabench_operator.gateway.archive.files import file_size
from codabench_operator.gateway.remote.egress import Egress
from codabench_operator.gateway.remote.transfer_errors import broke_off

END_BYTES = MAX_LIST_BYTES + (1 << 20)  # The list of files is followed by the zip's last records and comment.


async def download_end(egress: Egress, url: URL, path: Path, *, limit: int) -> bool:
    """Downloads the part that has the list of files. Returns whether that was the whole zip."""
    async with egress.get(url, {}) as reply:
        size = reply.content_length
        if size is None or size <= END_BYTES:
            await _copy(reply, path, 0, limit)
            return True
    async with egress.get(url, {"Range": f"bytes={size - END_BYTES}-"}) as reply:
        await _copy(reply, path, size - END_BYTES, size)
    return False


async def download_span(egress: Egress, url: URL, path: Path, start: int, end: int) -> None:
    if start < (end := min(end, file_size(path))):
        async with egress.get(url, {"Range": f"bytes={start}-{end - 1}"}) as reply:
            await _copy(reply, path, start, end)


async def _copy(reply: aiohttp.ClientResponse, path: Path, start: int, end: int) -> None:
    """A server may answer a request for a range with the whole file."""
    position = start if reply.status == 206 else 0
    try:
        with path.open("r+b" if file_size(path) else "wb") as file:
            file.seek(start)
            async for block in reply.content.iter_any():
                await asyncio.to_thread(file.write, block[max(start - position, 0) : end - position])
                if (position := position + len(block)) >= end:
                    break
    except (aiohttp.ClientError, OSError) as error:
        raise broke_off(error) from None
