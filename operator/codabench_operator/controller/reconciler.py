"""The reconcile loop, which observes a Submission, decides, writes the status and then acts.

The status is written first, under an optimistic lock, so the controller never acts on a stale Submission.
"""

import asyncio
import logging
import time
from typing import Any

from codabench_operator.api import names
from codabench_operator.api.base import Json, now
from codabench_operator.api.status import WorkspaceState
from codabench_operator.api.submission import Submission
from codabench_operator.controller import metrics
from codabench_operator.controller.cache import ClusterCache, ViewCache
from codabench_operator.controller.cluster_objects import Job
from codabench_operator.controller.decide.dataset import possible_claims
from codabench_operator.controller.decide.decision import CreateError, Decision, Event, Observed
from codabench_operator.controller.decide.phases import decide
from codabench_operator.controller.decide.placement import too_small_for_scoring
from codabench_operator.controller.decide.whole_data import claims_to_watch
from codabench_operator.controller.set_aside import SetAside
from codabench_operator.controller.specs import jobs
from codabench_operator.controller.status_debounce import StatusDebouncer
from codabench_operator.controller.turns import Turns, owner
from codabench_operator.kube import client
from codabench_operator.kube.cache import Cache
from codabench_operator.kube.client import ApiError, Conflict, Kube, NotFound, TooLarge
from codabench_operator.kube.events import post_event
from codabench_operator.kube.store import SubmissionStore
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason
from codabench_operator.service.workqueue import WorkQueue

log = logging.getLogger(__name__)

WORKERS = 16
RESYNC_SECONDS = 300
MAX_PENDING_EVENTS = 10_000


class _Stale(Exception):
    """An error that abandons a reconcile because the Submission has changed and is queued again."""


class Reconciler:
    """The Submission reconciler, which owns the caches and queues and carries out each `Decision`."""

    def __init__(self, kube: Kube, release: jobs.ReleaseConfig) -> None:
        self._kube, self._release = kube, release
        self._queue = WorkQueue("submissions", self._reconcile)
        self._woken: dict[str, float] = {}
        self._create_errors: dict[str, CreateError] = {}
        self._events: asyncio.Queue[tuple[Json, Event]] = asyncio.Queue(MAX_PENDING_EVENTS)
        self._debouncer = StatusDebouncer()
        self._set_aside = SetAside(kube)
        self.store = SubmissionStore(self._wake)
        self.cluster = ClusterCache(self._wake, [release.archive_claim, release.cache_claim])
        self.turns = Turns(release.settings, self.cluster, self._wake)
        self.caches: list[Cache[Any]] = [*self.cluster.caches, self.turns.watch, self.store]
        self.restored = asyncio.Event()

    async def relist(self) -> None:
        for cache in self.caches:
            await cache.relist(self._kube)

    async def run(self) -> None:
        await self._restore_turns()
        self.restored.set()
        await asyncio.gather(
            self._queue.run(WORKERS),
            self._post_events(),
            self._resync(),
            self.turns.update_waiting_statuses(),
            self.turns.follow_nodes(),
        )

    async def _restore_turns(self) -> None:
        """Rebuilds the fair queue from the stored statuses, before any turn is given out."""
        starts = []
        for submission in self.store:
            if submission.status.start_time:
                starts.append((submission.status.start_time, owner(submission)))
            try:
                self._restore_turn(submission)
            except Exception:
                log.exception("Could not restore the turn of %s", submission.name)
            await asyncio.sleep(0)
        self.turns.open([served for _, served in sorted(starts)])

    def _restore_turn(self, submission: Submission) -> None:
        self._update_bookkeeping(submission)
        if submission.status.phase.final or submission.name in self.turns.queue:
            return
        decision = decide(submission, self._observe(submission), self._release.settings)
        if decision.keeps_turn:
            self.turns.queue.hold(submission.name, owner(submission))
        elif decision.wants_turn:
            self.turns.ask(decision.submission, decision.wants_turn)

    async def _resync(self) -> None:
        while True:
            await asyncio.sleep(RESYNC_SECONDS)
            try:
                await self.relist()
            except ApiError as error:
                log.warning("Could not list again: %s", error)

    async def _post_events(self) -> None:
        while True:
            about, event = await self._events.get()
            await post_event(
                self._kube, about, event.reason, event.message, component="controller", warning=event.warning
            )

    def _wake(self, name: str) -> None:
        self._woken.setdefault(name, time.monotonic())
        self._queue.add(name)

    async def _reconcile(self, name: str) -> float | None:
        woken = self._woken.pop(name, None)
        submission = self.store.get(name)
        if not submission:
            self._forget(name)
            if unreadable := self.store.unreadable(name):
                await self._set_aside.unreadable(*unreadable)
            return None
        try:
            decision = await self._decide(submission)
            if delay := self._debouncer.delay(submission.status, decision):
                return delay
            await self._write(submission, decision)
            await self._act(decision)
        except (Conflict, NotFound):
            await self.store.refresh(self._kube, name)
            return 0
        except _Stale:
            return 0
        except TooLarge:
            self._forget(name)
            await self._set_aside.too_large(submission)
            return None
        if woken:
            metrics.REACTION.observe(time.monotonic() - woken)
        return (decision.requeue_at - now()).total_seconds() if decision.requeue_at else None

    def _forget(self, name: str) -> None:
        self.turns.forget(name)
        self._debouncer.forget(name)
        self._create_errors.pop(name, None)
        self.cluster.note_node(name, None)
        self.cluster.note_claims(name, ())
        self.cluster.note_quota(name, waiting=False)
        metrics.count(name, None)

    def _observe(self, submission: Submission) -> Observed:
        seen, name = self.cluster.observe(submission), submission.name
        seen.control, seen.has_turn = self.turns.control, name in self.turns.queue
        seen.has_setup_turn = name in self.turns.setups
        seen.is_kept_off_nodes = self.turns.queue.is_kept_off_nodes(name)
        seen.create_error = self._create_errors.get(name)
        return seen

    async def _decide(self, submission: Submission) -> Decision:
        """Decides, and decides again after each live read or turn that the decision asks for."""
        name, fresh = submission.name, False
        while True:
            decision = decide(submission, self._observe(submission), self._release.settings)
            self.cluster.note_claims(name, claims_to_watch(decision))
            if decision.needs_live_read and not fresh:
                # The children are read first, since a runner that has ended has already written its result.
                await self.cluster.refresh(self._kube, submission)
                latest = await self.store.refresh(self._kube, name)
                fresh = True
                if not latest or latest.metadata.resource_version != submission.metadata.resource_version:
                    raise _Stale
            elif stage := decision.wants_turn:
                self.turns.ask(decision.submission, stage)
                is_as_seen = decision.seen.is_kept_off_nodes == self.turns.queue.is_kept_off_nodes(name)
                if not self.turns.has_turn(name, stage) and is_as_seen:
                    return decision
            else:
                return decision

    async def _write(self, submission: Submission, decision: Decision) -> None:
        name, metadata = submission.name, submission.metadata
        version, has_finalizer = metadata.resource_version, names.FINALIZER in metadata.finalizers

        async def write(patch: Json, subresource: str = "") -> str:
            patch["metadata"] = {**patch.get("metadata", {}), "resourceVersion": version}
            body = await self._kube.patch(client.SUBMISSIONS, name, patch, subresource=subresource)
            if not metadata.deletion_timestamp or subresource:  # Removing a finalizer may have deleted it.
                self.store.put(body)
            return str(body["metadata"]["resourceVersion"])

        if decision.finalizer and not has_finalizer and not metadata.deletion_timestamp:
            version = await write({"metadata": {"finalizers": [*metadata.finalizers, names.FINALIZER]}})
        if patch := client.merge_patch(submission.status.dump(), decision.status.dump()):
            # The diff omits the default phase, but the API server must store it.
            patch["phase"] = decision.status.phase
            version = await write({"status": patch}, "status")
            metrics.transition(submission, decision.status)
            for event in decision.events:
                log.info("%s: %s", event.reason, event.message)
                if not self._events.full():
                    self._events.put_nowait((submission.reference, event))
        keep_place = decision.keeps_turn or decision.wants_turn is not None
        self._update_bookkeeping(decision.submission, keep_place=keep_place)
        if has_finalizer and not decision.finalizer:
            others = [it for it in metadata.finalizers if it != names.FINALIZER]
            await write({"metadata": {"finalizers": others}})

    def _update_bookkeeping(self, submission: Submission, *, keep_place: bool = False) -> None:
        name, status = submission.name, submission.status
        self.turns.note(submission, keep_place=keep_place)
        lacks_quota = status.reason == Reason.QUOTA_EXCEEDED and not status.phase.final
        self.cluster.note_quota(name, waiting=lacks_quota)
        in_use = status.workspace and status.workspace.state is not WorkspaceState.DELETED
        self.cluster.note_node(name, status.node if in_use else None)
        self.cluster.note_datasets(submission)
        metrics.count(name, status)

    async def _act(self, decision: Decision) -> None:
        kube, submission = self._kube, decision.submission
        if decision.delete_tokens:
            await kube.delete(client.SECRETS, submission.tokens_name)
        for child in decision.delete:
            resource = client.JOBS if isinstance(child, Job) else client.CLAIMS
            await kube.delete(resource, child.name, uid=child.uid)
        for pod in decision.force_delete:
            await kube.delete(client.PODS, pod.name, uid=pod.uid, grace=0)
        if decision.expire:
            await kube.delete(client.SUBMISSIONS, submission.name, uid=submission.metadata.uid)

        earlier = self._create_errors.pop(submission.name, None)
        try:
            await self._create(decision)
        except ApiError as error:
            if error.status in (0, 401, 429):
                raise
            self._create_errors[submission.name] = CreateError(error.status, str(error))
            if not earlier:
                self._wake(submission.name)

    async def _create(self, decision: Decision) -> None:
        submission, release, workspace = decision.submission, self._release, decision.status.workspace
        if not decision.create or not workspace:
            return
        if workspace.claim_name not in decision.seen.claims:
            await self._ensure(self.cluster.claims, jobs.workspace_claim(submission, release.settings))
        if not _tokens_are_in_use(decision):
            await self._ensure_tokens(submission)
        if decision.create == "saver":
            job = jobs.saver_job(submission, release)
        else:
            submission = submission.model_copy(update={"status": decision.status.with_scoring_begun()})
            report = submission.status.report(decision.create)
            warm_nodes = self.cluster.warm_nodes((report.datasets or {}).values() if report else ())
            unfit_nodes = () if decision.create.is_open else too_small_for_scoring(decision)
            hints = jobs.NodeHints(warm_nodes, unfit_nodes, possible_claims(decision))
            job = jobs.stage_job(submission, decision.create, release, hints)
        await self._ensure(self.cluster.jobs, job)

    async def _ensure_tokens(self, submission: Submission) -> None:
        try:
            await self._kube.create(client.SECRETS, jobs.tokens(submission))
        except Conflict:
            return  # An earlier attempt created it.
        except ApiError as error:
            # The API server checks a quota before it sees that the Secret exists.
            made_earlier = any(report.pod_uid for report in submission.status.gateway.reports.values())
            if not (made_earlier and "exceeded quota" in str(error)):
                raise

    async def _ensure(self, cache: ViewCache[Any], body: Json) -> None:
        name = body["metadata"]["name"]
        uid = body["metadata"]["labels"][names.UID_LABEL]
        try:
            cache.put(await self._kube.create(cache.resource, body))
        except Conflict:
            found = await self._kube.get(cache.resource, name)
            if not found or found["metadata"].get("labels", {}).get(names.UID_LABEL) != uid:
                message = f"the name {name} is still taken among {cache.resource.plural}."
                raise Conflict(409, message) from None
            cache.put(found)


def _tokens_are_in_use(decision: Decision) -> bool:
    """Whether ingestion's runner is using the Secret just now, so that it need not be created again."""
    return decision.status.scoring_ahead is not None and decision.create is Stage.SCORING
