"""Finished work outlasts a slow or absent store, and what has been stopped goes no further."""

import json

import pytest

from tests.support.codabench import unzipped
from tests.support.specs import spec
from tests.support.storage import serve_storage
from tests.support.waiting import eventually

LINKS = """
for case in ('case1', 'case2', '__MACOSX'):
    os.mkdir(f'/app/output/{case}')
    Path(f'/app/output/{case}/answer').write_text('1')
os.symlink('case2', '/app/output/case3')
"""
CHANGES_WHAT_IT_SCORES = """
answers = sorted(Path('/app/input/res').glob('*/answer'))
score(cases=len(answers), total=sum(int(it.read_text()) for it in answers))
answers[0].write_text('100')
"""
MANY_SCORES = """
scores = {'\\u75c5' * 94 + f'{number:06}': 1 for number in range(100_000)}
Path('/app/output/scores.json').write_text(json.dumps(scores, ensure_ascii=False), encoding='utf-8')
gate()
"""


def predicting(release, storage, megabytes, bytes_per_second):
    """Returns a run whose predictions the store reads slowly, their path there, and the throttle."""
    destinations, paths = storage.destinations(release, "predictions")
    throttle = storage.throttle(paths["predictions"], bytes_per_second)
    ingest = f"Path('/app/output/p').write_bytes(os.urandom({megabytes} << 20))"
    return (
        release.submit(spec(ingest, ingestion={"destinationsFrom": destinations})),
        paths["predictions"],
        throttle,
    )


def test_a_run_is_scored_and_its_pods_end_while_its_upload_crawls(release, storage):
    run, path, throttle = predicting(release, storage, 40, 100_000)

    run.until(lambda status: status.get("scores"))
    eventually(lambda: all(pod["status"]["phase"] == "Succeeded" for pod in run.children("pods")))
    assert path not in storage.objects

    throttle.bytes_per_second = 1 << 30
    assert run.scores() == {"ok": 1}
    assert len(unzipped(storage.objects[path])["p"]) == 40 << 20


@pytest.mark.long
def test_an_output_arrives_at_a_store_that_takes_100_kb_a_second(release, storage):
    run, path, _ = predicting(release, storage, 3, 100_000)
    assert run.scores() == {"ok": 1}
    assert len(unzipped(storage.objects[path])["p"]) == 3 << 20
    assert run.notes() == ""


@pytest.mark.parametrize("command", [["cancel"], ["erase", "--yes"]], ids=lambda it: it[0])
def test_an_upload_is_broken_off_by_the_time_the_command_returns(release, storage, command):
    run, path, throttle = predicting(release, storage, 60, 100_000)
    eventually(lambda: throttle.received)

    release.cli(*command, run.name)

    throttle.bytes_per_second = 1 << 30
    eventually(lambda: throttle.ended)
    eventually(lambda: not run.get() or run.status.get("gateway", {}).get("archived"))
    receipt = json.loads(release.cli("receipt", run.name, "--all", "-o", "json").stdout)
    (entry,) = (it for it in receipt if it["name"] == "predictions")
    assert "broken off" in entry["why"]
    assert path not in storage.objects
    assert throttle.received < 30 << 20  # This leaves room for the buffers between the gateway and the store.


def test_runs_wait_for_a_store_that_is_down_without_a_pod_or_a_retry(install, cluster, storage):
    release = install({"limits": {"maxRunning": 1, "retries": 0}, "timeouts": {"download": 10}})
    with serve_storage(cluster) as down:
        down.is_down = True
        first, *backlog = (release.submit(spec(None, submission=down.source({"a": ""}))) for _ in range(3))
        elsewhere = release.submit(spec(None, submission=storage.source({"a": ""})))

        assert "HTTP 503" in first.waits("StoreUnavailable")["message"]
        assert elsewhere.scores() == {"ok": 1}
        for run in backlog:
            assert "startTime" not in run.waits("StoreUnavailable")
        newcomer = release.submit(spec(None, submission=down.source({"a": ""})))
        newcomer.waits("StoreUnavailable")
        assert not newcomer.status.get("allocations")
        down.is_down = False

        for run in (first, *backlog, newcomer):
            assert run.scores() == {"ok": 1}
            assert not run.status.get("retries")


def test_kept_predictions_score_as_they_did(release, storage, tmp_path):
    run = release.submit(spec(LINKS, CHANGES_WHAT_IT_SCORES))
    assert run.scores() == {"cases": 4, "total": 4}
    release.cli("get", run.name, "-d", tmp_path)

    kept = storage.source((tmp_path / "predictions.zip").read_bytes())

    assert release.submit(spec(None, CHANGES_WHAT_IT_SCORES, predictions=kept)).scores() == run.scores()


@pytest.mark.long
def test_a_burst_of_the_largest_results_fits_in_the_gateways_memory(install):
    release = install({"cache": {"enabled": False}})
    runs = [release.submit(spec(None, MANY_SCORES)) for _ in range(9)]
    for run in runs:
        run.running("scoring")
    release.scale("gateway", 0)
    for run in runs:
        run.unblock("scoring")
    for run in runs:
        run.waits("GatewayNotReady")

    release.scale("gateway", 1)

    for run in runs:
        assert run.reaches("Succeeded")["scoreCount"] == 100_000
    gateway = release.pod("gateway")
    assert gateway["status"]["containerStatuses"][0]["restartCount"] == 0
    status = release.kubectl("exec", gateway["metadata"]["name"], "--", "grep", "VmHWM", "/proc/1/status")
    assert int(status.split()[1]) < 512 << 10
