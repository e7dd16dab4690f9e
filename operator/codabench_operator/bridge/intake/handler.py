"""The handler for run messages."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

from codabench_operator.api.base import Json
from codabench_operator.api.names import REFUSAL_ANNOTATION, STOPPED_ANNOTATION
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.bridge import codabench, manifests, message, metrics
from codabench_operator.bridge.codabench import CallFailed, Codabench, RemoteSubmission
from codabench_operator.bridge.message import Address, InvalidMessage, RunMessage
from codabench_operator.bridge.progress import PROGRESS, Progress, StopCause
from codabench_operator.bridge.rate_limit import Lane
from codabench_operator.bridge.report.decide import LONG_BACKLOG, has_ended
from codabench_operator.bridge.report.tracker import ReportTracker
from codabench_operator.config.settings import Settings
from codabench_operator.kube.client import SECRETS, SUBMISSIONS, ApiError, Conflict, Kube
from codabench_operator.kube.control import ControlWatch
from codabench_operator.kube.events import post_event
from codabench_operator.protocol import Stage
from codabench_operator.service.logs import current_submission

log = logging.getLogger(__name__)

CHECK_SECONDS = 3  # a slow Codabench must not hold up the queue: the reporter checks again

SHARED_QUEUE = (
    "The queue has other workers, which have neither the predictions that are not uploaded nor the site's "
    "datasets. A submission fails or is scored wrongly if one of them takes one of its messages."
)


class Intake:
    """Stores one queue's messages as Submissions. Storing a message twice changes nothing."""

    def __init__(
        self,
        name: str,
        *,
        kube: Kube,
        api: Codabench,
        tracker: ReportTracker,
        settings: Settings,
        control: ControlWatch,
    ) -> None:
        self._name = name
        self._queue = settings.queues[name]
        self._settings = settings
        self._kube = kube
        self._api = api
        self._tracker = tracker
        self._control = control

    async def take(self, headers: Mapping[str, object], body: bytes, *, shared: bool) -> str | None:
        """Stores a message, or returns why it must be set aside. After an `ApiError`, requeue it."""
        try:
            run = message.parse(headers, body)
        except InvalidMessage as error:
            return await self._refuse(error.address, str(error))
        name = self._name_of(run.address)
        current_submission.set(name)
        if self._is_erased(run.address):
            log.info("Dropping a late %s message of a run that has been erased", run.stage)
            return None
        try:
            await self._store(name, run, shared=shared)
        except ApiError as error:
            if error.status not in (400, 422):
                raise
            log.warning("The cluster refused the Submission: %s", error)
            return await self._refuse(run.address, "the cluster does not accept the Submission made from it")
        metrics.RECEIVED.labels(self._name, run.stage).inc()
        return None

    def new_run(self, headers: Mapping[str, object], body: bytes) -> RunMessage | None:
        """Returns the run that a message would add, or None if the message needs no room."""
        try:
            run = message.parse(headers, body)
        except InvalidMessage:
            return None
        return None if self._name_of(run.address) in self._tracker.store else run

    def _is_erased(self, address: Address) -> bool:
        names = (manifests.name_for(queue, address) for queue in self._settings.queues)
        return any(map(self._control.has_erased, names))

    def _name_of(self, address: Address) -> str:
        """With participant groups, a submission's two messages can come on two of the release's queues."""
        candidates = (manifests.name_for(queue, address) for queue in self._settings.queues)
        known = (name for name in candidates if name in self._tracker.store)
        return next(known, manifests.name_for(self._name, address))

    async def _store(self, name: str, run: RunMessage, *, shared: bool) -> None:
        existing = await self._tracker.store.refresh(self._kube, name)
        if existing is None:
            created = await self._create(name, run)
            withheld = created.permission(Output.PREDICTIONS, self._settings) is not Permission.SEND
            if shared and (withheld or self._queue.datasets) and run.stage is Stage.INGESTION:
                about = created.reference
                await post_event(
                    self._kube, about, "QueueShared", SHARED_QUEUE, component="bridge", warning=True
                )
        elif run.stage is manifests.first_stage(existing):
            await self._handle_redelivery(existing, run)
        elif run.stage is Stage.INGESTION or existing.spec.scoring:
            log.info("Ignoring a repeated %s message", run.stage)
        elif existing.metadata.annotations.get(STOPPED_ANNOTATION) == StopCause.TAKEN:
            await self._store(manifests.successor(name), run, shared=shared)
        elif not has_ended(existing):
            await self._store_urls(existing, run)
            queue = self._settings.queues.get(existing.queue, self._queue)
            patch = manifests.scoring_patch(existing, queue, run)
            self._tracker.store.put(await self._kube.patch(SUBMISSIONS, name, patch))

    async def _create(self, name: str, run: RunMessage) -> Submission:
        """Creates the Submission before its Secret, so that the Secret always has an owner."""
        body = manifests.submission(name, self._name, self._queue, run)
        progress = Progress()
        remote = await self._read(run.address, progress)
        if remote:
            body["metadata"]["labels"] |= manifests.phase_label(remote)
        if remote and remote.over:
            body["spec"]["cancelled"] = True
            body["metadata"]["annotations"][STOPPED_ANNOTATION] = StopCause.ENDED
        body["metadata"]["annotations"][PROGRESS] = progress.text()
        created = await self._create_submission(body)
        if report := self._tracker.reports.get(name):
            report.reply = remote
        await self._store_urls(created, run)
        log.info("Took the %s message of submission %d", run.stage, run.address.id)
        return created

    async def _handle_redelivery(self, existing: Submission, run: RunMessage) -> None:
        """Handles a redelivery, which may follow a crash between the two writes of `_create`."""
        if await self._kube.get(SECRETS, manifests.secret_name(existing.name, run.stage)):
            return
        if existing.metadata.deletion_timestamp or (
            existing.status.phase is Phase.FAILED and existing.unreported
        ):
            await self._kube.delete(SUBMISSIONS, existing.name, uid=existing.metadata.uid)
            raise ApiError(0, "the Submission failed for want of its Secret, and is being replaced")
        await self._store_urls(existing, run)

    async def _read(self, address: Address, progress: Progress) -> RemoteSubmission | None:
        """Asks for the submission, since one that was cancelled or deleted leaves its message queued."""
        limiter = self._api.limiter(address)
        if limiter.is_paused or len(self._tracker.reports) > LONG_BACKLOG:
            return None
        try:
            await asyncio.wait_for(limiter.request(Lane.PROGRESS), CHECK_SECONDS)
        except TimeoutError:
            return None
        progress.polls += 1
        with suppress(CallFailed, TimeoutError):
            return await asyncio.wait_for(self._api.update(address, codabench.form(address)), CHECK_SECONDS)
        return None

    async def _refuse(self, address: Address | None, reason: str) -> str:
        if address is None or self._is_erased(address):
            return reason
        name = self._name_of(address)
        existing = await self._tracker.store.refresh(self._kube, name)
        if existing is None:
            existing = await self._create_submission(manifests.refused(name, self._name, address, reason))
        elif not existing.spec.scoring and not has_ended(existing):
            await self._kube.patch(SUBMISSIONS, name, manifests.stop_patch(REFUSAL_ANNOTATION, reason))
        await self._create_secret(
            existing, manifests.secret(existing, manifests.first_stage(existing), address, {})
        )
        return reason

    async def _create_submission(self, body: Json) -> Submission:
        """Creates the Submission. A `Conflict` with a duplicate message is resolved by the redelivery."""
        created = await self._kube.create(SUBMISSIONS, body)
        self._tracker.store.put(created)
        return Submission.model_validate(created)

    async def _store_urls(self, owner: Submission, run: RunMessage) -> None:
        urls = manifests.urls(run, self._queue.url_rewrite)
        await self._create_secret(owner, manifests.secret(owner, run.stage, run.address, urls))

    async def _create_secret(self, owner: Submission, secret: Json) -> None:
        try:
            await self._kube.create(SECRETS, secret)
        except Conflict:
            # A deleted Submission of this name may have left the Secret, which would soon be collected.
            owners = {"metadata": {"ownerReferences": [owner.owner_reference]}}
            await self._kube.patch(SECRETS, secret["metadata"]["name"], owners)
        self._tracker.notify(owner.name)
