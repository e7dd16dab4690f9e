"""What every relayed call needs: its target below the server's URL, its key, and the way back."""

import re
import unicodedata
from collections.abc import AsyncIterator, Mapping
from urllib.parse import unquote

import aiohttp
from aiohttp import web
from yarl import URL

from codabench_operator.api.sources import ValueFrom
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.remote.egress import parse_url
from codabench_operator.gateway.remote.transfer_errors import TransferError, broke_off


def refusal(status: int, code: str, message: str) -> web.Response:
    """Returns an error in the form that the usual clients of language models show, and do not retry."""
    headers = {} if status >= 500 else {"x-should-retry": "false"}
    body = {"error": {"message": message, "type": code, "code": code}}
    return web.json_response(body, status=status, headers=headers)


def below(base: str, target: str) -> URL | None:
    """Returns the URL for a program's raw path and query, or None if a server might read it as leading up."""
    path, _, query = target.partition("?")
    plain = path
    for _ in range(4):  # A proxy and the server behind it may each decode it once.
        plain = unicodedata.normalize("NFKC", unquote(plain))
    segments = (re.split("[;?#\0]", segment)[0].strip() for segment in re.split(r"[/\\]", plain))
    if plain != unquote(plain) or "#" in target or any(re.fullmatch(r"\.{2,}", it) for it in segments):
        return None
    url = parse_url(base)
    whole = url.raw_path.rstrip("/") + path if path else url.raw_path
    return URL.build(
        scheme=url.scheme, authority=url.raw_authority, path=whole, query_string=query, encoded=True
    )


async def read_key(context: Context, submission: Submission, source: ValueFrom | None) -> str:
    """Returns the key, or nothing for a server that has none. A file's final line break does not count."""
    if not source:
        return ""
    reference = source.secret_key_ref
    key = (
        (await context.secrets.read(submission, reference.name, may_be_stale=True) or {})
        .get(reference.key, "")
        .strip()
    )
    if not key or not key.isprintable():
        raise TransferError(f"the Secret {reference.name} has no single line under the key {reference.key}.")
    return key


async def without(secret: bytes, blocks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Blanks out a key that a server repeats. Only bytes that may be the start of it are held back."""
    held = b""
    async for block in blocks:
        text = (held + block).replace(secret, b"*" * len(secret))
        starts = range(max(len(text) - len(secret) + 1, 0), len(text))
        cut = next((start for start in starts if secret.startswith(text[start:])), len(text))
        held = text[cut:]
        yield text[:cut]
    yield held


async def pass_back(
    request: web.Request,
    response: web.StreamResponse,
    headers: Mapping[str, str],
    blocks: AsyncIterator[bytes],
) -> None:
    """Streams a server's answer to the program, which sees one that breaks off as cut short too."""
    response.headers.update(headers)
    try:
        await response.prepare(request)
        async for block in blocks:
            await response.write(block)
    except (aiohttp.ClientError, OSError) as error:
        if request.transport and not request.transport.is_closing():
            request.transport.abort()
            raise broke_off(error) from None
