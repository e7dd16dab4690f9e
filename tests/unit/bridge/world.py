"""What surrounds the reporter in its tests."""

import asyncio
import base64
import copy
import itertools
import ssl
import uuid
from collections import Counter
from contextlib import asynccontextmanager
from types import SimpleNamespace

from codabench_operator.api.names import PHASE_LABEL, UNREPORTED_ANNOTATION
from codabench_operator.bridge.codabench import Codabench
from codabench_operator.bridge.gateway_client import GatewayError
from codabench_operator.bridge.progress import DIALECT
from codabench_operator.bridge.report import reporter, tracker
from codabench_operator.config.settings import Settings
from codabench_operator.kube.client import SECRETS, SUBMISSIONS, Conflict, NotFound
from tests.support.codabench_api import Api, Row
from tests.unit.bridge.builders import SECRET, submission

TIMEOUT = 60
TLS = ssl.create_default_context()
IDS = itertools.count(1)


@asynccontextmanager
async def running_bridge(world, settings):
    """Yields the parts of a bridge whose API server and gateway are `world`, while it reports."""
    api, reports = Codabench(TLS, 100), tracker.ReportTracker(world, world, settings)
    bridge = SimpleNamespace(
        api=api, tracker=reports, reporter=reporter.Reporter(world, api, reports, settings)
    )
    running = asyncio.gather(bridge.reporter.run(), reports.flush_receipts())
    try:
        yield bridge
    finally:
        running.cancel()
        await asyncio.wait([running])
        running.exception()
        await api.close()


class World:
    """The API server and the gateway, for one Submission that has succeeded."""

    namespace = "lab"

    def __init__(self, api: Api, **row) -> None:
        self.row = Row(next(IDS), 1, list, secret=uuid.UUID(SECRET), **{"columns": ("a", "b"), **row})
        api.rows[self.row.id] = self.row
        address = {"api": f"http://127.0.0.1:{api.port}/api", "id": str(self.row.id), "secret": SECRET}
        dialect = {DIALECT: "newer" if self.row.newer else "older"}
        self.body = submission(phase="Succeeded", scores={"a": 1, "b": 2}, annotations=dialect).dump()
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

    def show_to(self, bridge):
        self.stores.append(bridge.tracker.store)
        bridge.tracker.store.put(copy.deepcopy(self.body))

    @asynccontextmanager
    async def bridge(self):
        async with running_bridge(self, Settings()) as bridge:
            self.show_to(bridge)
            yield

    async def report(self):
        while not self.reported:
            self.interrupted.clear()
            async with self.bridge():
                await asyncio.wait_for(self.interrupted.wait(), TIMEOUT)

    def check(self):
        assert (self.row.status, sorted(self.row.scores)) == ("Finished", [("a", 1), ("b", 2)])
        recorded = Counter((entry.bytes, entry.sha256) for entry in self.receipt.values() if entry.count)
        assert Counter(each.fingerprint for each in self.row.received if each.what != "check") <= recorded
