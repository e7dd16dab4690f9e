"""The site's package index and model hub, as a setup sees them: read-only, and with no login or link."""

import asyncio
import base64
import html
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from html.parser import HTMLParser
from urllib.parse import quote

import aiohttp
from aiohttp import web
from yarl import URL

from codabench_operator.api.submission import Submission
from codabench_operator.config.services import Hub, Index
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.remote.egress import MAX_REDIRECTS, parse_url, redirect_target
from codabench_operator.gateway.remote.transfer_errors import TransferError, broke_off
from codabench_operator.gateway.services.relaying import below, pass_back, read_key, refusal

MAX_PAGE_BYTES = 32 << 20
_INDEX_PATH = re.compile(r"/([A-Za-z0-9][-A-Za-z0-9._]*)/([^/]*)")
_LINK_FACTS = ("data-requires-python", "data-yanked")
_OF_A_FILE = ("Content-Type", "Content-Length", "Content-Range", "Content-Encoding", "Accept-Ranges", "ETag")
_OF_THE_HUB = ("X-Repo-Commit", "X-Linked-Etag", "X-Linked-Size", "X-Error-Code")


class _Links(HTMLParser):
    """The files on a project's page, by their names."""

    def __init__(self, page: URL) -> None:
        super().__init__()
        self._page = page
        self.files: dict[str, tuple[URL, dict[str, str]]] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "a" and given.get("href"):
            url = self._page.join(URL(given["href"], encoded=True))
            self.files[url.name] = url, {name: given[name] for name in _LINK_FACTS if name in given}

    def page(self) -> str:
        """Returns a page whose links lead back to the gateway."""
        lines = ["<!DOCTYPE html>"]
        for name, (url, facts) in self.files.items():
            attributes = {"href": f"./{quote(name, safe='')}#{url.raw_fragment}".removesuffix("#"), **facts}
            written = " ".join(f'{key}="{html.escape(value)}"' for key, value in attributes.items())
            lines.append(f"<a {written}>{html.escape(name)}</a>")
        return "\n".join(lines)


class Mirror:
    """One request of a setup's program to the site's index or hub."""

    def __init__(self, context: Context, request: web.Request, server: Index | Hub) -> None:
        self._context, self._request, self._server = context, request, server
        self._login: dict[str, str] = {}
        self._of_hub: dict[str, str] = {}  # A hub describes a file in its redirect to it.
        self._response = web.StreamResponse()

    async def answer(self, submission: Submission) -> web.StreamResponse:
        if self._request.method not in ("GET", "HEAD"):
            return refusal(403, "not_allowed", "A setup can only download.")
        try:
            key = await read_key(self._context, submission, self._server.key_from)
            if isinstance(self._server, Index):
                self._login = (
                    {"Authorization": f"Basic {base64.b64encode(key.encode()).decode()}"} if key else {}
                )
                return await self._from_index()
            self._login = {"Authorization": f"Bearer {key}"} if key else {}
            url = below(self._server.url, self._request.raw_path.removeprefix("/-"))
            return await self._file(url) if url else web.Response(status=404)
        except TransferError as error:
            return self._response if self._response.prepared else refusal(502, "bad_gateway", str(error))

    async def _from_index(self) -> web.StreamResponse:
        """A file is found through its project's page each time, so only what the index lists can be had."""
        if not (path := _INDEX_PATH.fullmatch(self._request.path.removeprefix("/-"))):
            return web.Response(status=404)
        project = parse_url(f"{self._server.url.rstrip('/')}/{path[1]}/")
        async with self._follow("GET", project, {"Accept": "text/html"}) as reply:
            if reply.status != 200:  # An index refuses a package with 403, and a login with 401.
                return web.Response(status=404 if reply.status in (403, 404) else 502)
            links = _Links(reply.url)
            await asyncio.to_thread(links.feed, (await _read_page(reply)).decode(errors="replace"))
        if not path[2]:
            return web.Response(text=await asyncio.to_thread(links.page), content_type="text/html")
        if path[2] not in links.files:
            return web.Response(status=404)
        return await self._file(parse_url(str(links.files[path[2]][0].with_fragment(None))))

    async def _file(self, url: URL) -> web.StreamResponse:
        request = self._request
        headers = {name: request.headers[name] for name in ("Range",) if name in request.headers}
        async with self._follow(request.method, url, headers) as reply:
            if reply.status >= 400:  # Its text might repeat the login or a signed URL.
                return web.Response(status=reply.status, headers=self._of_hub)
            if reply.status >= 300:  # The hub has said all that there is to know about the file.
                return web.Response(headers=self._of_hub)
            self._response.set_status(reply.status)
            passed = {name: reply.headers[name] for name in _OF_A_FILE if name in reply.headers}
            await pass_back(request, self._response, passed | self._of_hub, reply.content.iter_any())
        return self._response

    @asynccontextmanager
    async def _follow(
        self, method: str, url: URL, headers: dict[str, str]
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Follows redirects, and gives the login to the site's own server alone."""
        own = parse_url(self._server.url).origin()
        for _ in range(MAX_REDIRECTS + 1):
            login = self._login if url.origin() == own else {}
            async with self._context.egress.call(method, url, headers | login) as reply:
                self._of_hub = {
                    name: reply.headers[name] for name in _OF_THE_HUB if name in reply.headers
                } | self._of_hub
                target = redirect_target(url, reply)
                if not target or (method == "HEAD" and "X-Linked-Size" in reply.headers):
                    yield reply
                    return
                url = target
        raise TransferError(f"{url.host} redirects without end.")


async def _read_page(reply: aiohttp.ClientResponse) -> bytes:
    try:
        await reply.content.readexactly(MAX_PAGE_BYTES)
    except asyncio.IncompleteReadError as whole:
        return whole.partial
    except (aiohttp.ClientError, OSError) as error:
        raise broke_off(error) from None
    raise TransferError(f"a page of {reply.url.host} is too large.")
