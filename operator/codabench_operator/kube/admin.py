"""The port on which a service answers the plugin. `admin_api/access.py` says how it learns who asks."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler

from codabench_operator.admin_api.access import RIGHT_LABEL, VALID_SECONDS, lease_name, right_for
from codabench_operator.api.base import Json
from codabench_operator.kube.client import LEASES, ApiError, Kube

log = logging.getLogger(__name__)

USER = web.RequestKey("user", str)
SWEEP_SECONDS = 20


class _Grant(NamedTuple):
    """What one Lease allows. It expires by this process's clock, so no two clocks need agree."""

    user: str
    right: str
    expiry: float


class Grants:
    """The Leases that this process has seen."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._by_name: dict[str, _Grant] = {}
        self._has_swept = False

    async def user(self, token: str, right: str) -> str | None:
        """Returns who holds the token, if it is still good for that right."""
        name = lease_name(token)
        if name not in self._by_name and (lease := await self._kube.get(LEASES, name)):
            self._note(lease)
        grant = self._by_name.get(name)
        return grant.user if grant and grant.right == right and time.monotonic() < grant.expiry else None

    async def sweep(self) -> None:
        """Deletes the Leases that have expired. The first time that is all, since their age is unknown."""
        for lease in await self._kube.items(LEASES, labelSelector=RIGHT_LABEL):
            self._note(lease)
        for name, grant in list(self._by_name.items()):
            if not self._has_swept or time.monotonic() >= grant.expiry:
                await self._kube.delete(LEASES, name)
                del self._by_name[name]
        self._has_swept = True

    async def sweep_forever(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            try:
                await self.sweep()
            except ApiError as error:
                log.warning("The plugin's expired Leases could not be deleted: %s", error)

    def _note(self, lease: Json) -> None:
        metadata = lease["metadata"]
        grant = _Grant(
            user=lease.get("spec", {}).get("holderIdentity", ""),
            right=metadata.get("labels", {}).get(RIGHT_LABEL, ""),
            expiry=time.monotonic() + VALID_SECONDS,
        )
        self._by_name.setdefault(metadata["name"], grant)


def admin_app(kube: Kube) -> web.Application:
    """Returns an application without routes, whose handlers find the user's name under `USER`."""
    grants = Grants(kube)

    @web.middleware
    async def authorize(request: web.Request, handler: Handler) -> web.StreamResponse:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            user = await grants.user(token, right_for(request.path)) if token else None
        except ApiError:
            raise web.HTTPServiceUnavailable(text="The Kubernetes API is not available.") from None
        if not user:
            raise web.HTTPUnauthorized(text="This port answers only a plugin of the release's own version.")
        request[USER] = user
        return await handler(request)

    async def sweeping(_: web.Application) -> AsyncIterator[None]:
        await grants.sweep()
        task = asyncio.create_task(grants.sweep_forever())
        yield
        task.cancel()

    app = web.Application(middlewares=[authorize], client_max_size=16 << 20)
    app.cleanup_ctx.append(sweeping)
    return app
