"""Which calls a run costs, from its message to its end, and that none of them undoes a cancellation."""

import asyncio
import copy
from contextlib import asynccontextmanager
from datetime import timedelta
from unittest.mock import AsyncMock, Mock

import pytest

from codabench_operator.bridge.intake import handler
from codabench_operator.bridge.report import calls, decide, reporter, revokes, tracker
from codabench_operator.config.settings import Settings
from codabench_operator.kube.client import SECRETS, SUBMISSIONS
from tests.support.codabench_api import Fault
from tests.unit.bridge.builders import HEADERS, IDENTITY, NOW, arguments, envelope
from tests.unit.bridge.world import TIMEOUT, World, running_bridge

SETTINGS = Settings(queues={"lab": {"statusCheckSeconds": 3600}})
RUNNING = {"attempt": 1, "state": "Running", "job": "job", "createTime": NOW.isoformat()}


class Run(World):
    """A world that begins with the message, and in which the test plays the controller."""

    def __init__(self, api, **row):
        super().__init__(api, **row)
        self._secret = self.objects[SECRETS]
        self.objects = {}
        self.message = envelope(
            arguments(id=self.row.id, submissions_api_url=f"http://127.0.0.1:{api.port}/api")
        )

    async def create(self, resource, body):
        if resource is SUBMISSIONS:
            self.body = body | {"metadata": body["metadata"] | IDENTITY}
        self.objects[resource] = self.body if resource is SUBMISSIONS else self._secret
        return copy.deepcopy(self.objects[resource])

    def becomes(self, phase, **status):
        self.body["status"] = {"phase": phase, "gateway": {"submissionMd5": "0" * 32}, **status}
        self.body["metadata"]["resourceVersion"] = str(int(self.body["metadata"]["resourceVersion"]) + 1)
        self.stores[0].put(copy.deepcopy(self.body))

    async def until(self, check):
        async with asyncio.timeout(TIMEOUT):
            while not check():  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    @asynccontextmanager
    async def taken(self):
        async with running_bridge(self, SETTINGS) as bridge:
            self.reporter = bridge.reporter
            self.reporter.revokes.probes["lab"] = self.probe = AsyncMock(return_value=True)
            self.stores.append(bridge.tracker.store)
            control = Mock(has_erased=lambda _: False)
            intake = handler.Intake(
                "lab", kube=self, api=bridge.api, tracker=bridge.tracker, settings=SETTINGS, control=control
            )
            await intake.take(HEADERS, self.message, shared=False)
            yield self
            await self.until(lambda: self.reported)

    async def predicts(self):
        self.becomes("Ingesting", stages={"ingestion": RUNNING})
        await asyncio.sleep(0)
        self.becomes("AwaitingScoring")
        await self.until(lambda: self.row.status == "Scoring")


@pytest.fixture(autouse=True)
def quick_run(monkeypatch):
    """However slow the machine is, the run counts as a quick one."""
    monkeypatch.setattr(reporter, "now", lambda: NOW)
    monkeypatch.setattr(calls, "now", lambda: NOW)
    monkeypatch.setattr(calls, "FINAL_PAUSE", timedelta(0))
    monkeypatch.setattr(decide, "check_interval", lambda *_: 3600)
    monkeypatch.setattr(tracker, "GATHER_SECONDS", 0)
    monkeypatch.setattr(reporter, "post_event", AsyncMock())
    for module, name in ((handler, "CHECK_SECONDS"), (reporter, "FRESH_SECONDS")):
        monkeypatch.setattr(module, name, 3600)
    for module in (reporter, revokes):
        monkeypatch.setattr(module, "TRUST_SECONDS", 3600)


async def test_a_quick_run_takes_five_calls_and_names_its_worker(api):
    async with Run(api).taken() as run:
        await run.predicts()
        run.becomes("Succeeded", scores={"a": 1, "b": 2})

    run.check()
    assert [it.what for it in run.row.received] == ["check", "Scoring", "Finished", "scores", "check"]
    assert run.row.hostnames == dict.fromkeys(("ingestion", "scoring"), reporter.worker_name("lab"))
    assert run.row.appended == []
    assert b"md5=" in run.row.received[2].body


@pytest.mark.parametrize("row", [{"status": "Cancelled"}, {"deleted": True}])
async def test_what_ended_in_the_queue_is_stored_as_cancelled(api, row):
    async with Run(api, **row).taken() as run:
        assert run.body["spec"]["cancelled"]

    assert run.row.history == []


@pytest.mark.parametrize("phase", ["AwaitingScoring", "Succeeded"])
@pytest.mark.parametrize("sign", ["a revoke of no task", "a silent broker", "an old reply"])
async def test_no_earlier_reply_hides_a_cancellation(api, monkeypatch, phase, sign):
    async with Run(api).taken() as run:
        if phase == "Succeeded":
            await run.predicts()
        told, run.row.status = list(run.row.history), "Cancelled"
        if sign == "a revoke of no task":
            await run.reporter.revoke("another queue", ["None"])
        elif sign == "a silent broker":
            run.probe.return_value = False
        else:
            monkeypatch.setattr(revokes, "TRUST_SECONDS", -1)
        run.becomes(phase, scores={"a": 1})

    assert (run.row.status, run.row.history) == ("Cancelled", told)


async def test_a_failed_call_is_followed_by_a_read(api):
    async with Run(api, faults={"Finished": [Fault.LOST_REPLY]}).taken() as run:
        await run.predicts()
        run.becomes("Succeeded", scores={"a": 1, "b": 2})

    assert [it.what for it in run.row.received][2:] == ["Finished", "check", "scores", "check"]
