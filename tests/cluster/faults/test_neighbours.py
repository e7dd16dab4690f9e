"""No one object, run or server stops the others."""

import json

import pytest

from tests.support.resources import one_device, priority_class, quota
from tests.support.specs import IMAGE, spec, zip_bytes
from tests.support.storage import serve_storage
from tests.support.volumes import on_volume
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

ARCHIVE = "codabench-archive"
LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def own(install_for_module):
    values = {"limits": {"maxRunning": 1}, "cleanup": {"afterSeconds": 0}, "cache": {"enabled": False}}
    return install_for_module({**values, "allow": {"confidentialClaims": ["mri-*"]}})


def of(participant):
    return {"labels": {"codabench.org/participant": participant}}


def restarts(release):
    pods = [release.pod(component) for component in ("controller", "gateway")]
    return sum(pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods)


def test_odd_objects_stop_no_service_and_no_command(own, storage):
    url = storage.url(storage.add(zip_bytes({"answer": "1"})))
    pasted = own.submit(spec(None, image=f"{IMAGE}\u00a0", submission={"url": f"{url}\u2028"}))
    inside = own.submit(spec(image="python:\u202f3.11"))
    huge = own.submit(spec(submission={"files": {"a": "x" * 800_000, "b": "x" * 769_000}}))
    unreadable = own.submit(spec(None, None))
    unreadable.reaches("AwaitingScoring")
    # The API server takes the year 0, and Python does not.
    own.api.patch(
        "submissions", f"{unreadable.name}/status", {"status": {"startTime": "0000-01-01T00:00:00Z"}}
    )
    for component in ("controller", "gateway"):
        own.kill(component)
    own.wait_until_ready()

    assert pasted.scores() == {"ok": 1}
    assert "U+202F NARROW NO-BREAK SPACE" in inside.failure("InvalidSpec", "Organizer")
    assert "no room" in huge.failure("InvalidSpec", "Organizer")
    assert "status.startTime" in unreadable.waits("Unreadable")["message"]
    assert "Unreadable" in [event["reason"] for event in unreadable.events()]
    listed = {entry["name"]: entry["reason"] for entry in json.loads(own.cli("list", "-o", "json").stdout)}
    assert (listed[pasted.name], listed[unreadable.name]) == ("Succeeded", "Unreadable")
    assert b"status.startTime" in own.cli("describe", unreadable.name).stderr

    own.kubectl("delete", "submission", unreadable.name, huge.name)
    assert own.submit(spec(None)).scores() == {"ok": 1}
    assert restarts(own) == 0


def test_a_null_in_the_affinity_is_left_out(own):
    run = own.submit(spec(None) | {"placement": {"affinity": {"nodeAffinity": None}}})
    assert run.scores() == {"ok": 1}


def test_a_listed_claim_is_refused_to_a_submission_that_is_not_confidential(own):
    run = own.submit(spec(volumes={"data": {"name": "mri-2024"}}))
    assert "allow.confidentialClaims" in run.failure("NotAllowed", "Organizer")
    assert not run.children("pods")


def test_a_run_that_cannot_start_gives_up_its_turn_and_never_runs_above_the_limit(own):
    def asks(memory):
        return {"resources": {"limits": {"memory": memory}, "requests": {"memory": "10Mi"}}}

    with quota(own, {"limits.memory": "32Gi"}):
        large = own.submit(spec(ingestion=asks("64Gi")), **of("a"))
        large.waits("QuotaExceeded")
        small = own.submit(spec("gate()", ingestion=asks("1Gi")), **of("b"))
        small.running("ingestion")
    large.until(lambda status: status["reason"] == "Queued" and status.get("node"))
    small.unblock("ingestion")
    assert large.scores() == small.scores() == {"ok": 1}
    assert large.status["stages"]["ingestion"]["startTime"] > small.status["stages"]["scoring"]["finishTime"]


def test_turns_go_by_priority_and_then_by_age_even_after_a_restart(own):
    holder = own.submit(spec("gate()", None))
    holder.running("ingestion")
    # Each fails as soon as it has its turn, for the API server refuses its Job.
    brief = {"resources": {"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}}}
    with priority_class(own, 1000) as high:
        # The names sort the other way round, as a list from the API server has them.
        waiting = [
            own.submit(spec(ingestion=brief), letter * length) for length, letter in enumerate("fedcba", 1)
        ]
        urgent = own.submit(spec(ingestion=brief, priorityClassName=high), "zzzzzzzzzz")
        for run in (*waiting, urgent):
            run.waits("Queued")
        own.scale("controller", 0)
        holder.patch(cancelled=True)
        own.scale("controller", 1)
        starts = {run.name: run.finished()["startTime"] for run in (urgent, *waiting)}
    assert sorted(starts, key=starts.get) == list(starts)


def test_a_healthy_upload_does_not_wait_behind_two_hundred_stalled_ones(own, cluster, storage):
    def ended_run(destinations):
        """A run that has ended in its first stage, and so has logs to upload."""
        run = own.submit(spec(cancelled=True, ingestion={"destinationsFrom": destinations}))
        stage = {"attempt": 1, "state": "Ended", "job": "none", "createTime": LONG_AGO}
        own.api.patch("submissions", f"{run.name}/status", {"status": {"stages": {"ingestion": stage}}})
        return run

    with serve_storage(cluster) as silent:
        destinations, paths = silent.destinations(own, "ingestion.stdout")
        silent.fail(paths["ingestion.stdout"], *["silence"] * 10_000)
        stalled = [ended_run(destinations) for _ in range(200)]
        stalled[-1].reaches("Cancelled")
        destinations, paths = storage.destinations(own, "ingestion.stdout")
        ended_run(destinations)

        eventually(lambda: storage.asked(paths["ingestion.stdout"]))
        assert 0 < len(silent.requests) < len(stalled), "it had to wait until every other had been tried"
        own.api.delete("submissions", "")


def test_runs_wait_for_an_archive_that_takes_no_writes_and_say_so(own):
    def ready():
        return own.pod("gateway")["status"]["containerStatuses"][0]["ready"]

    on_volume(own, ARCHIVE, "chmod", "-R", "a-w")
    try:
        eventually(lambda: not ready())
        run = own.submit(spec(None))
        assert "gateway" in run.waits("GatewayNotReady")["message"]
        own.kill("gateway")
        eventually(lambda: "cannot write to the claim codabench-archive" in own.service_logs())
        findings = json.loads(own.cli("doctor", "--no-trial", "-o", "json", check=False).stdout)
        assert "Permission denied" in next(it["message"] for it in findings if it["check"] == "archive")
    finally:
        on_volume(own, ARCHIVE, "chmod", "-R", "a+w")
    assert run.scores() == {"ok": 1}
    assert restarts(own) == 0
    assert "Traceback" not in own.service_logs()


def test_the_gateway_takes_the_place_of_a_run_on_its_node(own):
    with one_device(own, own.pod("gateway")["spec"]["nodeName"]) as device:
        wants_it = {"resources": {"limits": {device: 1}}}
        run = own.submit(spec("forever()", ingestion=wants_it))
        run.running("ingestion")
        own.install({"gateway": wants_it})
        assert (
            "PreemptionByScheduler"
            in run.until(lambda status: status.get("retries"))["retries"][0]["message"]
        )
