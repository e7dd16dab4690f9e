"""An async Kubernetes client for one namespace.

It uses dictionaries, since the official client's typed classes cost 30 MiB and drop unknown fields.
"""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Self

import aiohttp
from kubernetes.aio import client, config

from codabench_operator.api import names
from codabench_operator.api.base import Json

REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
WATCH_SECONDS = 120
PAGE_SIZE = 250


class Resource(NamedTuple):
    """A kind of Kubernetes resource, identified by its API path."""

    prefix: str
    plural: str
    namespaced: bool = True


SUBMISSIONS = Resource(f"/apis/{names.API_VERSION}", names.PLURAL)
JOBS = Resource("/apis/batch/v1", "jobs")
DEPLOYMENTS = Resource("/apis/apps/v1", "deployments")
PODS = Resource("/api/v1", "pods")
CLAIMS = Resource("/api/v1", "persistentvolumeclaims")
SECRETS = Resource("/api/v1", "secrets")
CONFIG_MAPS = Resource("/api/v1", "configmaps")
SERVICES = Resource("/api/v1", "services")
EVENTS = Resource("/api/v1", "events")
NETWORK_POLICIES = Resource("/apis/networking.k8s.io/v1", "networkpolicies")
LEASES = Resource("/apis/coordination.k8s.io/v1", "leases")
NODES = Resource("/api/v1", "nodes", namespaced=False)
PRIORITY_CLASSES = Resource("/apis/scheduling.k8s.io/v1", "priorityclasses", namespaced=False)


class ApiError(Exception):
    """An error from the API server. A `status` of 0 means that the server did not answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Conflict(ApiError):
    """A 409 error: the object exists already, or has changed since it was read."""


class NotFound(ApiError):
    """A 404 error: the object or its resource type does not exist."""


class TooLarge(ApiError):
    """An error for an object that would no longer fit in the API server's storage."""


class Kube:
    """A client that reads, writes and watches the objects of one namespace."""

    def __init__(self, configuration: Any, namespace: str) -> None:
        # The proxy variables are meant for Codabench and its storage.
        configuration.proxy = None
        configuration.client_session_kwargs = {"trust_env": False}
        self._api = client.ApiClient(configuration)
        self.namespace = namespace
        self.server: str = configuration.host

    @classmethod
    def in_cluster(cls, namespace: str) -> Self:
        configuration = client.Configuration()
        config.load_incluster_config(client_configuration=configuration)
        return cls(configuration, namespace)

    async def close(self) -> None:
        await self._api.close()

    async def get(self, resource: Resource, name: str) -> Json | None:
        try:
            return await self._call("GET", self._path(resource, name))
        except NotFound:
            return None

    async def pages(self, resource: Resource, **query: str) -> AsyncIterator[Json]:
        query["limit"] = str(PAGE_SIZE)
        while True:
            page = await self._call("GET", self._path(resource), None, **query)
            yield page
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    async def items(self, resource: Resource, **query: str) -> list[Json]:
        return [item async for page in self.pages(resource, **query) for item in page["items"]]

    async def create(self, resource: Resource, body: Json) -> Json:
        return await self._call("POST", self._path(resource), body)

    async def patch(self, resource: Resource, name: str, patch: Json, *, subresource: str = "") -> Json:
        """Applies a merge patch. One that has `metadata.resourceVersion` fails if the object has changed."""
        return await self._call("PATCH", self._path(resource, name, subresource), patch)

    async def delete(self, resource: Resource, name: str, *, uid: str = "", grace: int | None = None) -> None:
        """Deletes an object, unless it is gone or `uid` shows that another has taken its name."""
        options: Json = {"propagationPolicy": "Background", "gracePeriodSeconds": grace}
        if uid:
            options["preconditions"] = {"uid": uid}
        try:
            await self._call("DELETE", self._path(resource, name), options)
        except (NotFound, Conflict):
            return

    async def watch(self, resource: Resource, version: str, **query: str) -> AsyncIterator[Json]:
        query |= {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        timeout = aiohttp.ClientTimeout(total=WATCH_SECONDS + 15, sock_connect=5)
        async with self._open("GET", self._path(resource), None, query=query, timeout=timeout) as reply:
            async for line in reply.content:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 0), event["object"].get("message", ""))
                yield event

    def _path(self, resource: Resource, *rest: str) -> str:
        scope = f"namespaces/{self.namespace}" if resource.namespaced else ""
        return "/".join(part for part in (resource.prefix, scope, resource.plural, *rest) if part)

    async def _call(self, method: str, path: str, body: Json | None = None, **query: str) -> Json:
        async with self._open(method, path, body, query=query, timeout=REQUEST_TIMEOUT) as reply:
            answer: Json = json.loads(await reply.read())
            return answer

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        body: Json | None,
        *,
        query: dict[str, str],
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Uses the generated client's two lowest calls, so `pyproject.toml` bounds its version."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        _, url, headers, _, _ = await self._api.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Content-Type": content_type, "Accept": "application/json"},
            auth_settings=["BearerToken"],
        )
        try:
            reply = await self._api.call_api(method, url, headers, body, _request_timeout=timeout)
            async with reply.response as response:
                if response.status >= 400:
                    raise _error(response.status, await response.text())
                yield response
        except (aiohttp.ClientError, OSError, json.JSONDecodeError) as error:
            raise ApiError(0, f"The Kubernetes API did not answer: {error!r}") from error


def _error(status: int, body: str) -> ApiError:
    try:
        message = json.loads(body)["message"]
    except (ValueError, KeyError, TypeError):
        message = body[:500]
    # The first message comes from etcd, and the second from the API server's etcd client.
    if status == 413 or "request is too large" in message or "message larger than max" in message:
        return TooLarge(status, message)
    return {404: NotFound, 409: Conflict}.get(status, ApiError)(status, message)


def merge_patch(old: Json, new: Json) -> Json:
    """Returns the JSON merge patch that turns `old` into `new`."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if key not in old or old[key] != value:
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = merge_patch(old[key], value) if nested else value
    return patch
