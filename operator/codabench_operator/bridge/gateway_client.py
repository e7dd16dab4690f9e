"""The bridge's client for the gateway's HTTP API."""

from urllib.parse import quote

import aiohttp
from pydantic import TypeAdapter

from codabench_operator.admin_api.audit import Sending
from codabench_operator.api.base import Model


class LogListing(Model):
    """One log file in the gateway's list of a Submission's logs."""

    program: str | None = None
    stream: str | None = None
    size: int
    path: str


class GatewayError(Exception):
    """A failed call to the gateway. `status` is 0 if there was no response."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


_LISTING = TypeAdapter(list[LogListing])
_SCORES = TypeAdapter(dict[str, float])


class GatewayClient:
    """Reads logs and scores from the gateway, and sends it receipt entries."""

    def __init__(self, url: str, token: str) -> None:
        self._url = url.rstrip("/")
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}"}, timeout=aiohttp.ClientTimeout(total=15, connect=3)
        )

    async def close(self) -> None:
        await self._session.close()

    async def logs(self, name: str) -> list[LogListing]:
        return _LISTING.validate_json(await self._call("GET", f"{name}/logs"))

    async def read(self, name: str, path: str, offset: int, limit: int) -> bytes:
        return await self._call("GET", f"{name}/logs/{quote(path)}?offset={offset}&limit={limit}")

    async def scores(self, name: str) -> dict[str, float]:
        return _SCORES.validate_json(await self._call("GET", f"{name}/scores"))

    async def record(self, name: str, entries: list[Sending]) -> None:
        """Returns once the entries are in the audit log. Recording one again changes nothing."""
        await self._call("POST", f"{name}/receipt", [entry.dump() for entry in entries])

    async def _call(self, method: str, path: str, body: object = None) -> bytes:
        try:
            async with self._session.request(
                method, f"{self._url}/v1/submissions/{path}", json=body
            ) as reply:
                if not reply.ok:
                    raise GatewayError(reply.status, f"the gateway answered HTTP {reply.status}")
                return await reply.read()
        except (aiohttp.ClientError, OSError) as error:
            raise GatewayError(0, f"the gateway did not answer ({type(error).__name__})") from None
