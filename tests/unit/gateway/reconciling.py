"""The gateway's reconciler on a real archive, with its storage, Secret and status writer kept in memory."""

import asyncio

from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive.files import read_submission
from codabench_operator.gateway.outputs.reconciler import ArchiveReconciler
from codabench_operator.service.workqueue import WorkQueue
from tests.support.gateway import open_context
from tests.support.release import merged

TIME = "2020-01-01T00:00:00Z"
INGESTION_FILES = ["ingestion.stderr", "ingestion.stdout", "predictions"]
SCORING_FILES = ["detailedResults", "scoring.stderr", "scoring.stdout", "scoringOutput"]
ALL_FILES = sorted(INGESTION_FILES + SCORING_FILES)
ADDRESSED = {"program": {"files": {}}, "destinationsFrom": {"secretName": "urls"}}


def stage(name, state="Ended", *, result=True, logs_saved=True, **fields):
    """The part of a status that describes one stage. `result=True` stands for a clean one."""
    current = {"attempt": 1, "state": state, "job": f"run-{name}", "createTime": TIME, **fields}
    result = {"programs": {name: {"exitCode": 0}}} if result is True else result
    report = {"attempt": 1, "podUid": "pod", "result": result, "logsSaved": logs_saved}
    return {"stages": {name: current}, "gateway": {"reports": {name: report}}}


def status(phase, *stages, workspace="InUse", **fields):
    whole = {"phase": phase, "workspace": {"number": 1, "claimName": "run-workspace", "state": workspace}}
    for part in (*stages, fields):
        whole = merged(whole, part)
    return whole


def scored(phase="Succeeded", **fields):
    return status(phase, stage("ingestion"), stage("scoring"), **fields)


class Storage:
    """Takes uploads in place of the way out, and holds the Secret that has their URLs."""

    def __init__(self):
        self.urls = {name: f"https://storage.test/{name}" for name in ALL_FILES}
        self.errors, self.requests, self.files = {}, [], {}
        self.stalls = {}  # The upload of such a file sets its event, and never ends.

    async def read(self, _submission, _secret):
        return self.urls

    def slot(self, _method, _url):
        return asyncio.Semaphore()

    async def put(self, url, blocks, *_, **__):
        self.requests.append(url.name)
        if url.name in self.stalls:
            self.stalls[url.name].set()
            await asyncio.Event().wait()
        if url.name in self.errors:
            raise self.errors[url.name]
        self.files[url.name] = b"".join([block async for block in blocks])


class Scene:
    """One Submission, `run`, whose logs and outputs are in the archive. Each file holds its own name."""

    def __init__(self, folder, status, site=None, **spec):
        self.storage, self._version = Storage(), 0
        self.context = open_context(
            folder,
            site,
            deleted=lambda last: self.reconciler.deleted(last),
            status_writer=self,
            egress=self.storage,
            secrets=self.storage,
        )
        self.archive, self.store = self.context.archive, self.context.store
        self.restart()
        metadata = {"name": "run", "namespace": "lab", "uid": "uid", "creationTimestamp": TIME}
        spec = {"image": "image", "ingestion": ADDRESSED, "scoring": ADDRESSED, **spec}
        submission = Submission.model_validate({"metadata": metadata, "spec": spec, "status": status})
        submission.status.archive_path = submission.archive_path
        self._put(submission.dump())
        self.folder = self.archive.folder(submission)
        for stage_name in submission.status.stages:
            for name in INGESTION_FILES if stage_name == "ingestion" else SCORING_FILES:
                is_log = "." in name
                path = (
                    self.folder / f"{stage_name}-1/{name}"
                    if is_log
                    else self.archive.output(submission, name)
                )
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(name)

    @property
    def status(self):
        return self.store.get("run").status

    @property
    def recorded(self):
        """The status that the archive has."""
        return read_submission(self.folder).status.dump()

    def restart(self):
        self.reconciler = ArchiveReconciler(self.context)

    def change(self, **changes):
        self._put(merged(self.store.get("run").dump(), changes))

    async def receipt(self, outcome):
        """Why each file has that outcome, by its name."""
        rows = await self.context.journal.entries(self.store.get("run").archive_path)
        return {row.name or row.output: row.why for row in rows if row.outcome == outcome}

    async def reconcile_once(self):
        """Runs the reconciler in a work queue, whose worker it lends out while it uploads."""
        started = asyncio.Queue()

        async def handle(name):
            started.put_nowait(task := asyncio.create_task(self.reconciler.reconcile(name)))
            await asyncio.wait([task])

        queue = WorkQueue("test", handle)
        queue.add("run")
        workers = asyncio.create_task(queue.run(1))
        try:
            return await (await started.get())
        finally:
            workers.cancel()
            await asyncio.wait([workers])

    async def reconcile(self):
        """Reconciles again after each write of the status, as the watch would. Returns the last delay."""
        for _ in range(10):
            version, delay = self._version, await self.reconcile_once()
            if version == self._version:
                return delay
        raise AssertionError("The status never comes to rest")

    async def write(self, _submission, change=lambda _: None):
        """Is the reconciler's status writer."""
        latest = self.store.get("run")
        change(latest.status)
        latest.status.receipt = (await self.context.journal.receipt(latest.archive_path)).rows(latest)
        if latest.status != self.status:
            self._put(latest.dump())

    def _put(self, body):
        self._version += 1
        body["metadata"]["resourceVersion"] = str(self._version)
        self.store.put(body)
