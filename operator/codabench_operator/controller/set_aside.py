"""Handling for Submissions that cannot be reconciled because they do not parse or are too large to store."""

import logging
from contextlib import suppress

from codabench_operator.api import names
from codabench_operator.api.base import Json, now
from codabench_operator.api.status import Phase, Status
from codabench_operator.api.submission import Submission
from codabench_operator.controller.decide.validation import TOO_LARGE
from codabench_operator.kube.client import SUBMISSIONS, Conflict, Kube, NotFound, TooLarge
from codabench_operator.kube.events import post_event
from codabench_operator.reasons import Fault, Reason, Wait

log = logging.getLogger(__name__)


class SetAside:
    """A reporter that shows why a Submission cannot be reconciled, and lets it be deleted."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._announced: set[str] = set()

    async def unreadable(self, body: Json, why: str) -> None:
        """Reports a parse error. The phase stays, so the Submission resumes once the field is fixed."""
        metadata = body["metadata"]
        status = body.get("status", {})
        await self._announce(metadata["name"], metadata["uid"], Wait.UNREADABLE, why)
        if metadata.get("deletionTimestamp"):
            await self._remove_finalizer(metadata)
        elif not status.get("completionTime") and status.get("message") != why:
            shown = {"reason": Wait.UNREADABLE, "message": why, "publicMessage": why}
            await self._patch_status(metadata["name"], shown)

    async def too_large(self, submission: Submission) -> None:
        """Fails the Submission with the smallest status that says why."""
        metadata = submission.metadata
        why = f"Kubernetes has no room for the status. {TOO_LARGE}"
        await self._announce(metadata.name, metadata.uid, Reason.INVALID_SPEC, why)
        if metadata.deletion_timestamp:
            await self._remove_finalizer(metadata.dump())
        elif not submission.status.phase.final:
            ending = Status(
                phase=Phase.FAILED,
                reason=Reason.INVALID_SPEC,
                message=why,
                public_message=why,
                fault=Fault.ORGANIZER,
                completion_time=now(),
            )
            dropped = dict.fromkeys(submission.status.dump())
            kept = ending.model_dump(mode="json", by_alias=True, exclude_defaults=True)
            await self._patch_status(metadata.name, dropped | kept)

    async def _announce(self, name: str, uid: str, reason: str, why: str) -> None:
        if uid not in self._announced:
            self._announced.add(uid)
            log.warning("%s", why)
            about = {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": name, "uid": uid}
            await post_event(self._kube, about, reason, why, component="controller", warning=True)

    async def _patch_status(self, name: str, status: Json) -> None:
        with suppress(NotFound, TooLarge):  # The Event gives the reason too.
            await self._kube.patch(SUBMISSIONS, name, {"status": status}, subresource="status")

    async def _remove_finalizer(self, metadata: Json) -> None:
        if names.FINALIZER in metadata.get("finalizers", ()):
            others = [finalizer for finalizer in metadata["finalizers"] if finalizer != names.FINALIZER]
            change = {"finalizers": others, "resourceVersion": metadata["resourceVersion"]}
            with suppress(Conflict, NotFound):  # The newer version is reconciled in its turn.
                await self._kube.patch(SUBMISSIONS, metadata["name"], {"metadata": change})
