"""The Submissions of a namespace, as last seen."""

import asyncio
import json
import logging
from collections.abc import Callable, Iterator

from pydantic import ValidationError

from codabench_operator.api.base import Json
from codabench_operator.api.submission import Submission, why_unreadable
from codabench_operator.kube.client import SUBMISSIONS, ApiError, Kube

log = logging.getLogger(__name__)


class SubmissionStore:
    """Holds JSON, a tenth of the size of parsed models. Every reader gets a copy of its own.

    An object that the models cannot read is set aside: `get` does not return it, and `unreadable` does.
    """

    def __init__(self, changed: Callable[[str], None], deleted: Callable[[Submission], None] | None = None):
        self._bodies: dict[str, tuple[int, str]] = {}
        self._changed = changed
        self._deleted = deleted
        self.synced = asyncio.Event()

    def __contains__(self, name: str) -> bool:
        return name in self._bodies

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._bodies))

    def get(self, name: str) -> Submission | None:
        held = self._bodies.get(name)
        try:
            return Submission.model_validate_json(held[1]) if held else None
        except ValidationError:
            return None

    def unreadable(self, name: str) -> tuple[Json, str] | None:
        """The body of an object that is set aside, and the reason."""
        if held := self._bodies.get(name):
            try:
                Submission.model_validate_json(held[1])
            except ValidationError as error:
                return json.loads(held[1]), why_unreadable(error)
        return None

    def put(self, body: Json) -> None:
        """Takes a watch event or the reply to a write, whichever comes first."""
        metadata = body["metadata"]
        name, version = metadata["name"], int(metadata["resourceVersion"])
        if version > self._bodies.get(name, (0,))[0]:
            metadata = {key: value for key, value in metadata.items() if key != "managedFields"}
            metadata["annotations"] = {
                key: value
                for key, value in metadata.get("annotations", {}).items()
                if key != "kubectl.kubernetes.io/last-applied-configuration"
            }
            self._bodies[name] = version, json.dumps({**body, "metadata": metadata})
            self._changed(name)

    def remove(self, name: str, *, older_than: int | None = None) -> None:
        held = self._bodies.get(name)
        if held and (older_than is None or held[0] <= older_than):
            last = self.get(name) if self._deleted else None
            del self._bodies[name]
            if self._deleted and last:
                self._deleted(last)
            self._changed(name)

    async def refresh(self, kube: Kube, name: str) -> Submission | None:
        """Reads past the watch, for a step that must not rest on old news."""
        if body := await kube.get(SUBMISSIONS, name):
            self.put(body)
        else:
            self.remove(name)
        return self.get(name)

    async def relist(self, kube: Kube, **query: str) -> str:
        seen, version = set(), "0"
        async for page in kube.pages(SUBMISSIONS, **query):
            version = page["metadata"]["resourceVersion"]
            for body in page["items"]:
                seen.add(body["metadata"]["name"])
                self.put(body)
        for name in self._bodies.keys() - seen:
            self.remove(name, older_than=int(version))
        self.synced.set()
        return version

    async def follow(self, kube: Kube, **query: str) -> None:
        """Keeps the store current, for ever."""
        while True:
            try:
                version = await self.relist(kube, **query)
                while True:
                    async for event in kube.watch(SUBMISSIONS, version, **query):
                        body = event["object"]
                        version = body["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            self.put(body)
                        if event["type"] == "DELETED":
                            self.remove(body["metadata"]["name"], older_than=int(version))
            except ApiError as error:
                log.warning("Watching Submissions again: %s", error)
                await asyncio.sleep(1)
