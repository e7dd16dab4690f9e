"""A local copy of one kind of Kubernetes object, kept current by lists, watches and replies to writes."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection
from typing import Generic, TypeVar

from codabench_operator.api.base import Json
from codabench_operator.kube.client import ApiError, Kube, Resource

log = logging.getLogger(__name__)

Item = TypeVar("Item")

MAX_TOMBSTONES = 256


class Cache(ABC, Generic[Item]):
    """An informer-style cache of the objects that match a label selector. It keeps the newest versions."""

    def __init__(self, resource: Resource, selector: str = "") -> None:
        self.resource, self.selector = resource, selector
        self.by_name: dict[str, Item] = {}
        self.synced = asyncio.Event()
        self._versions: dict[str, int] = {}
        # The reply to a write can arrive after the watch has reported the object's deletion.
        self._tombstones: deque[tuple[str, int]] = deque(maxlen=MAX_TOMBSTONES)

    @abstractmethod
    def _convert(self, body: Json) -> Item:
        """Turns an object into the form in which it is kept."""

    @abstractmethod
    def _on_change(self, name: str, old: Item | None, new: Item | None) -> None:
        """Runs after an item was added, changed or removed."""

    def put(self, body: Json) -> None:
        name = body["metadata"]["name"]
        version = int(body["metadata"]["resourceVersion"])
        deleted_at = (last for removed, last in self._tombstones if removed == name)
        if version > (self._versions.get(name) or max(deleted_at, default=0)):
            old = self.by_name.get(name)
            new = self._convert(body)
            self.by_name[name], self._versions[name] = new, version
            if new != old:
                self._on_change(name, old, new)

    def remove(self, name: str, *, as_of: int | None = None) -> None:
        """Removes an item, unless it is newer than the version `as_of` at which it was seen to be gone."""
        if name in self.by_name and (as_of is None or self._versions[name] <= as_of):
            self._tombstones.append((name, self._versions.pop(name)))
            self._on_change(name, self.by_name.pop(name), None)

    def apply(self, event_type: str | None, body: Json) -> None:
        """Applies a watch event."""
        if event_type != "BOOKMARK":
            self.put(body)
        if event_type == "DELETED":
            self.remove(body["metadata"]["name"], as_of=int(body["metadata"]["resourceVersion"]))

    async def reload(self, kube: Kube, name: str) -> None:
        """Reads one object from the API server, for a caller that cannot rely on a lagging watch."""
        if body := await kube.get(self.resource, name):
            self.put(body)
        else:
            self.remove(name)

    async def relist(self, kube: Kube) -> str:
        """Reads every object, and returns the version from which to watch."""
        version = await self._list(kube, self.selector, self.by_name.keys())
        self.synced.set()
        return version

    async def watch(self, kube: Kube) -> None:
        """Keeps the cache current until it is cancelled."""
        while True:
            try:
                version = await self.relist(kube)
                while True:
                    async for event in kube.watch(self.resource, version, labelSelector=self.selector):
                        version = event["object"]["metadata"]["resourceVersion"]
                        self.apply(event["type"], event["object"])
            except ApiError as error:
                log.warning("Watching %s again: %s", self.resource.plural, error)
                await asyncio.sleep(1)

    async def _list(self, kube: Kube, selector: str, expected: Collection[str]) -> str:
        """Removes the `expected` names that the list lacks, since a new watch omits earlier deletions."""
        listed = set()
        version = "0"
        async for page in kube.pages(self.resource, labelSelector=selector):
            version = page["metadata"]["resourceVersion"]
            for body in page["items"]:
                listed.add(body["metadata"]["name"])
                self.put(body)
        for name in set(expected) - listed:
            self.remove(name, as_of=int(version))
        return version
