"""What surrounds the reporter in its tests."""

import asyncio
import base64
import copy
import itertools
import ssl
import uuid
from collections import Counter
from contextlib import asynccontextmanager

from codabench_operator.api.names import PHASE_LABEL, UNREPORTED_ANNOTATION
from codabench_operator.bridge.codabench import Codabench
from codabench_operator.bridge.gateway_client import GatewayError
from codabench_operator.bridge.report import reporter, tracker
from codabench_operator.config.settings import Settings
from codabench_operator.kube.client import SECRETS, SUBMISSIONS, Conflict, NotFound
from tests.support.codabench_api import Api, Row
from tests.unit.bridge.builders import SECRET, submission

TIMEOUT = 60
TLS = ssl.create_default_context()
IDS = itertools.count(1)


class World:
    """The API server and the gateway, for one Submission that has succeeded."""

    namespace = "lab"

    def __init__(self, api: Api, **row) -> None:
        self.row = Row(next(IDS), 1, list, columns=("a", "b"), secret=uuid.UUID(SECRET), **row)
        api.rows[self.row.id] = self.row
        address = {"api": f"http://127.0.0.1:{api.port}/api", "id": str(self.row.id), "secret": SECRET}
        self.body = submission(phase="Succeeded", scores={"a": 1, "b": 2}).dump()
        self.body["metadata"]["labels"][PHASE_LABEL] = str(self.row.phase)
        secret = {
            "metadata": {"name": "urls", "resourceVersion": "1", "annotations": {}},
            "data": {key: base64.b64encode(value.encode()) for key, value in address.items()},
        }
        self.objects = {SUBMISSIONS: self.body, SECRETS: secret}
        self.writes = Counter()
        self.receipt = {}
        self.gateway_refusals = 0
        self.fuse = -1  # the moment, before or after a write, at which the bridge dies
        self.interrupted = asyncio.Event()
        self.stores = []

    @property
    def reported(self) -> bool:
        return UNREPORTED_ANNOTATION not in self.body["metadata"]["annotations"]

    async def get(self, resource, _name):
        return copy.deepcopy(self.objects.get(resource))

    async def patch(self, resource, _name, patch):
        await self._moment()
        if resource not in self.objects:
            raise NotFound(404, "gone")
        metadata = self.objects[resource]["metadata"]
        if patch["metadata"].get("resourceVersion") not in (None, metadata["resourceVersion"]):
            raise Conflict(409, "changed")
        annotations = metadata["annotations"] | patch["metadata"].get("annotations", {})
        metadata["labels"] = metadata.get("labels", {}) | patch["metadata"].get("labels", {})
        metadata["annotations"] = {key: value for key, value in annotations.items() if value is not None}
        metadata["resourceVersion"] = str(int(metadata["resourceVersion"]) + 1)
        written = copy.deepcopy(self.objects[resource])
        self.writes[resource] += 1
        await self._moment()
        for store in self.stores if resource is SUBMISSIONS else ():
            store.put(written)
        if self.reported:
            self.interrupted.set()
        return written

    async def record(self, _name, entries):
        if self.gateway_refusals:
            self.gateway_refusals -= 1
            raise GatewayError(0, "down")
        for entry in entries:
            known = self.receipt.get((entry.time, entry.name))
            if not known or known.pending:
                self.receipt[entry.time, entry.name] = entry

    async def _moment(self):
        self.fuse -= 1
        if self.fuse == 0:
            self.interrupted.set()
            await asyncio.Event().wait()
        await asyncio.sleep(0)

    @asynccontextmanager
    async def bridge(self):
        api, open_reports = Codabench(TLS, 100), tracker.ReportTracker(self, self, Settings())
        reports = reporter.Reporter(self, api, open_reports, Settings())
        running = asyncio.gather(reports.run(), open_reports.flush_receipts())
        self.stores.append(open_reports.store)
        open_reports.store.put(copy.deepcopy(self.body))
        try:
            yield
        finally:
            running.cancel()
            await asyncio.wait([running])
            running.exception()
            await api.close()

    async def report(self):
        while not self.reported:
            self.interrupted.clear()
            async with self.bridge():
                await asyncio.wait_for(self.interrupted.wait(), TIMEOUT)

    def check(self):
        assert (self.row.status, sorted(self.row.scores)) == ("Finished", [("a", 1), ("b", 2)])
        recorded = Counter((entry.bytes, entry.sha256) for entry in self.receipt.values() if entry.count)
        assert Counter(each.fingerprint for each in self.row.received if each.what != "check") <= recorded
