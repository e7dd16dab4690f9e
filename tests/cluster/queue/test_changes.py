"""The site changes its queues while Submissions wait, run and have yet to be reported."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.support.codabench import PREDICT, RESULT, program
from tests.support.codabench_api import Fault
from tests.support.codabench_lab import task
from tests.support.release import CHART, ROOT
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

AWAIT_UNBLOCKING = "import os, time\nwhile not os.path.exists('/dev/shm/open'): time.sleep(0.05)"
SECRET_SOURCE = {"secretKeyRef": {"name": "brokers", "key": "url"}}


@pytest.fixture(scope="module")
def lab(servers, open_lab):
    with servers.site() as site, open_lab(site, {"main": {}, "late": {}}, limits={"maxRunning": 1}) as lab:
        yield lab


def documented_flags():
    """The flags with which the manual attaches a queue, but for the queue's own."""
    command = re.search(r"helm upgrade .*?--set", (ROOT / "docs/run/queues.md").read_text(), re.S)[0]
    return [flag for flag in re.findall(r"--[\w-]+", command) if flag != "--set"]


@pytest.fixture(scope="module")
def changed(lab, servers):
    """One upgrade makes `main` confidential, requires approval on `late`, and attaches a third queue."""
    release = lab.release
    unreported = lab.unreported(queue="late")
    running = lab.submit(task(ingestion=program(AWAIT_UNBLOCKING, PREDICT)))
    lab.run(running).running("ingestion")
    waiting = lab.submit()
    lab.run(waiting).waits("Queued")

    lab.queues["rotating"] = servers.broker.new_queue()
    url = lab.queues["rotating"].url(servers.cluster.host_address)
    release.api.create("secrets", {"metadata": {"name": "brokers"}, "stringData": {"url": url}})
    queues = {
        "main": {"policy": {"confidential": True}},
        "late": {"policy": {"requireApproval": True}},
        "rotating": {"brokerUrlFrom": SECRET_SOURCE},
    }
    values = json.dumps({"queues": queues}).encode()
    release.helm("upgrade", release.name, CHART, *documented_flags(), "--values=-", stdin=values)
    doctor = release.cli("doctor", "--no-trial", check=False)
    release.wait_until_ready()
    lab.run(running).running("ingestion", attempt=2)  # Its first attempt had a network.
    lab.run(running).unblock("ingestion")
    unreported.row.down = False
    return SimpleNamespace(running=running, waiting=waiting, unreported=unreported, doctor=doctor, url=url)


def test_doctor_passes_right_after_the_manuals_upgrade(changed):
    assert changed.doctor.returncode == 0, changed.doctor.stdout.decode()


@pytest.mark.parametrize("name", ["waiting", "running"])
def test_a_queues_new_policy_holds_for_what_it_had_stored(lab, changed, name):
    entry = getattr(changed, name)

    assert not lab.scored(entry).frames
    assert lab.site.front.uploads(entry.folder) == []
    stages = ["ingestion", "scoring"]
    assert {lab.run(entry).pod(it)["metadata"]["labels"]["codabench.org/network"] for it in stages} == {
        "None"
    }


def test_a_result_that_ended_before_review_was_required_is_reported(lab, changed):
    lab.scored(changed.unreported)
    assert (
        b"holds nothing for a review"
        in lab.release.cli("reject", lab.run(changed.unreported).name, check=False).stderr
    )


def test_a_changed_broker_secret_is_picked_up_without_a_restart(lab, changed):
    release, bridge = lab.release, lab.release.pod("bridge")["metadata"]["uid"]

    def set_url(url):
        release.api.patch("secrets", "brokers", {"stringData": {"url": url}})

    set_url(changed.url.replace("@", "wrong@"))
    eventually(lambda: lab.health()["rotating"]["error"])
    assert b"the key url of the Secret brokers" in release.cli("doctor", "--no-trial", check=False).stdout
    set_url(changed.url)

    lab.scored(lab.submit(task(ingestion=None), RESULT, queue="rotating"))
    assert release.pod("bridge")["metadata"]["uid"] == bridge


def test_results_get_through_when_codabench_throttles(lab, changed):
    """This comes last, since polls and the live log rest for a minute after it."""
    faults = {kind: [Fault.THROTTLED] for kind in ("Scoring", "scores")}
    row = lab.scored(lab.submit(task(ingestion=None), RESULT, queue="rotating", faults=faults))

    assert (row.requests("Scoring"), row.requests("scores"), row.history.count("scores")) == (2, 2, 1)
