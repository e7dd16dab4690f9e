"""The cache of a namespace's Submissions."""

import asyncio
import json
from collections.abc import Callable, Iterator
from weakref import WeakValueDictionary

from pydantic import ValidationError

from codabench_operator.api.base import Json
from codabench_operator.api.submission import Submission, why_unreadable
from codabench_operator.kube.cache import Cache
from codabench_operator.kube.client import SUBMISSIONS, Kube

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class SubmissionStore(Cache[str]):
    """A cache that keeps Submissions as JSON, a tenth of the size of models. Each reader gets its own copy.

    An object that the models cannot read is set aside: `get` does not return it, and `unreadable` does.
    """

    def __init__(
        self,
        changed: Callable[[str], None],
        deleted: Callable[[Submission], None] | None = None,
        selector: str = "",
    ) -> None:
        super().__init__(SUBMISSIONS, selector)
        self._changed, self._deleted = changed, deleted
        self._awaited: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    def __iter__(self) -> Iterator[Submission]:
        return filter(None, map(self.get, list(self.by_name)))

    def get(self, name: str) -> Submission | None:
        return _parse(self.by_name[name]) if name in self.by_name else None

    def unreadable(self, name: str) -> tuple[Json, str] | None:
        """Returns the body of an object that does not parse and the reason, or None for any other."""
        if text := self.by_name.get(name):
            try:
                Submission.model_validate_json(text)
            except ValidationError as error:
                return json.loads(text), why_unreadable(error)
        return None

    async def refresh(self, kube: Kube, name: str) -> Submission | None:
        await self.reload(kube, name)
        return self.get(name)

    async def next_change(self, name: str) -> None:
        event = self._awaited.setdefault(name, asyncio.Event())
        await event.wait()

    def _convert(self, body: Json) -> str:
        metadata = {key: value for key, value in body["metadata"].items() if key != "managedFields"}
        annotations = metadata.get("annotations", {})
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
        return json.dumps({**body, "metadata": metadata})

    def _on_change(self, name: str, old: str | None, new: str | None) -> None:
        if self._deleted and old and not new and (last := _parse(old)):
            self._deleted(last)
        self._changed(name)
        if event := self._awaited.pop(name, None):
            event.set()


def _parse(text: str) -> Submission | None:
    try:
        return Submission.model_validate_json(text)
    except ValidationError:
        return None
