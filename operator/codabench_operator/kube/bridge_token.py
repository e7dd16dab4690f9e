"""The token with which the bridge calls the gateway.

The bridge draws it and keeps it in a Secret. If the chart drew it, no two renderings would be alike.
"""

import asyncio
import base64
import logging
import secrets
import time
from contextlib import suppress

from codabench_operator.kube.client import SECRETS, ApiError, Conflict, Kube

log = logging.getLogger(__name__)

REREAD_SECONDS = 1  # Wrong tokens cannot make the gateway call the API server more often than this.


async def ensure(kube: Kube, name: str, owner: str) -> str:
    """Returns the token, and creates it if need be. Its Secret is deleted with the Secret named `owner`."""
    while True:
        try:
            if token := await _read(kube, name):
                return token
            if parent := await kube.get(SECRETS, owner):
                reference = {
                    "apiVersion": "v1",
                    "kind": "Secret",
                    "name": owner,
                    "uid": parent["metadata"]["uid"],
                }
                metadata = {"name": name, "ownerReferences": [reference]}
                token = secrets.token_urlsafe(32)
                with suppress(Conflict):
                    await kube.create(SECRETS, {"metadata": metadata, "stringData": {"token": token}})
                    return token
            log.warning("Waiting for the Secrets %s and %s", owner, name)
        except ApiError as error:
            log.warning("Waiting for the Secret %s: %s", name, error)
        await asyncio.sleep(1)


class Reader:
    """The gateway's copy of the token, which may be drawn after the gateway has started."""

    def __init__(self, kube: Kube, name: str) -> None:
        self._kube, self._name = kube, name
        self._lock = asyncio.Lock()
        self._read_at = -float("inf")
        self.token = ""

    async def refresh(self) -> None:
        async with self._lock:
            if self._name and time.monotonic() - self._read_at >= REREAD_SECONDS:
                self._read_at = time.monotonic()
                self.token = await _read(self._kube, self._name) or self.token


async def _read(kube: Kube, name: str) -> str:
    secret = await kube.get(SECRETS, name) or {}
    return base64.b64decode(secret.get("data", {}).get("token", "")).decode()
