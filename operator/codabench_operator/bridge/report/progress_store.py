"""Stores a report's progress in an annotation of the Submission's first Secret, next to its address.

Progress is written before every send. On the Submission, each write would cost the API server several times
as much, wake every service, and conflict with their status writes. So the Submission holds only the initial
progress, and is written to only while there is no Secret.
"""

from codabench_operator.api.base import Json
from codabench_operator.api.submission import Submission
from codabench_operator.bridge import manifests
from codabench_operator.bridge.message import Address
from codabench_operator.bridge.progress import PROGRESS
from codabench_operator.kube.client import SECRETS, SUBMISSIONS, Conflict, Kube, NotFound, Resource


class Gone(Exception):
    """The Submission has been deleted."""


class ProgressStore:
    """Reads and writes one Submission's progress annotation under an optimistic lock."""

    def __init__(self, submission: Submission, kube: Kube) -> None:
        self._kube, self._name, self._uid = kube, submission.name, submission.metadata.uid
        self._secret = manifests.secret_name(submission.name, manifests.first_stage(submission))
        self._key = f"{PROGRESS}-{self._uid}"  # the Secret may be left from an earlier Submission
        self._target: tuple[Resource, str, str] | None = None  # kind, name and resourceVersion
        annotations = submission.metadata.annotations
        self.text = annotations.get(self._key, annotations.get(PROGRESS, "{}"))
        """The progress as it was last read or written."""
        self.address: Address | None = None

    async def read_secret(self) -> bool:
        if secret := await self._kube.get(SECRETS, self._secret):
            self.address = manifests.address_in(secret)
            self._load(SECRETS, secret)
        return bool(secret)

    async def write(self, text: str) -> bool:
        """Replaces `self.text`. If that may be stale, it rereads it instead and returns False."""
        if self._target:
            resource, name, version = self._target
            patch = {"metadata": {"resourceVersion": version, "annotations": {self._key: text}}}
            try:
                self._load(resource, await self._kube.patch(resource, name, patch))
                return True
            except (Conflict, NotFound):
                self._target = None
        if not await self.read_secret():
            body = await self._kube.get(SUBMISSIONS, self._name)
            if not body or body["metadata"]["uid"] != self._uid:
                raise Gone
            self._load(SUBMISSIONS, body)
        return False

    def _load(self, resource: Resource, body: Json) -> None:
        metadata = body["metadata"]
        self._target = resource, metadata["name"], metadata["resourceVersion"]
        self.text = metadata.get("annotations", {}).get(self._key, self.text)
