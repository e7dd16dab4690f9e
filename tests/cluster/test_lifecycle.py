"""Logs, cancelling, clean-up and expiry."""

import pytest

from tests.support.specs import program, spec
from tests.support.waiting import eventually

CHILDREN = ("jobs", "pods", "persistentvolumeclaims", "secrets")
TALKS_FOR_EVER = "print('so far'); forever()"


@pytest.fixture(scope="module")
def tidy(install_for_module):
    return install_for_module({"cleanup": {"afterSeconds": 0}, "cache": {"enabled": False}})


def freed(run):
    eventually(lambda: not any(map(run.children, CHILDREN)), run.release.describe)


def test_logs_are_the_bytes_written_and_outlive_the_submission_and_its_name(tidy):
    code = r"sys.stdout.buffer.write(b'\xff\r\x00out'); sys.stderr.write('err')"
    first = tidy.submit(spec(code, "print('judged'); score(ok=1)"), "reused")
    old_path = first.reaches("Succeeded")["archivePath"]
    freed(first)
    tidy.kubectl("delete", "submission", "reused")
    assert (first.log("ingestion"), first.log("ingestion", "stderr")) == (b"\xff\r\x00out", b"err")
    assert b"judged" in tidy.cli("logs", "reused").stdout

    second = tidy.submit(spec("print('again')"), "reused")
    assert second.reaches("Succeeded")["archivePath"] != old_path
    assert second.log("ingestion") == b"again\n"
    gateway = tidy.pod("gateway")["metadata"]["name"]
    assert (
        tidy.kubectl("exec", gateway, "--", "cat", f"/archive/{old_path}/ingestion-1/ingestion.stderr")
        == "err"
    )


@pytest.mark.parametrize("how", ["cancel", "delete"])
def test_stopping_keeps_the_logs_so_far(tidy, how):
    run = tidy.submit(spec(TALKS_FOR_EVER))
    run.running("ingestion")
    eventually(lambda: "so far" in run.pod_log("ingestion"))
    if how == "cancel":
        run.patch(cancelled=True)
        assert run.finished()["conditions"][0]["reason"] == "Cancelled"
    else:
        tidy.kubectl("delete", "submission", run.name)
    freed(run)
    assert run.log("ingestion") == b"so far\n"


@pytest.mark.long
def test_a_name_can_be_used_again_while_its_old_children_are_still_going(tidy):
    tidy.submit(spec(TALKS_FOR_EVER), "again").running("ingestion")
    tidy.kubectl("delete", "submission", "again")
    assert tidy.submit(spec(None), "again").scores() == {"ok": 1}


def test_cancelled_predictions_are_kept_before_the_workspace_goes(tidy):
    run = tidy.submit(spec("Path('/app/output/p.txt').touch()", None))
    run.reaches("AwaitingScoring")
    run.patch(cancelled=True)
    freed(run)
    assert run.status["gateway"]["outputs"] == "Saved"
    assert [row["outcome"] for row in run.status["receipt"] if row["output"] == "predictions"] == ["Withheld"]


@pytest.mark.long
def test_submissions_take_turns_and_waiting_ones_hold_nothing(install):
    release = install({"limits": {"maxRunning": 1}, "cache": {"enabled": False}})

    def submit(participant, **changes):
        return release.submit(spec(None, **changes), labels={"codabench.org/participant": participant})

    later = submit("late", score=None)
    later.reaches("AwaitingScoring")
    holder = release.submit(spec("gate()"), labels={"codabench.org/participant": "eager"})
    holder.running("ingestion")
    eager, modest = submit("eager"), submit("modest")
    later.patch(scoring={"program": program("score(ok=1)")})
    for run in (eager, modest, later):
        assert "at most 1" in run.waits("Queued")["message"]
    assert not any(run.children(kind) for run in (eager, modest) for kind in CHILDREN)

    release.kill("controller")
    holder.unblock("ingestion")
    ends = {run: run.reaches("Succeeded")["completionTime"] for run in (eager, modest, later, holder)}
    assert sorted(ends, key=ends.get) == [holder, later, modest, eager]


@pytest.mark.long
def test_finished_submissions_expire_and_the_switch_keeps_them(install):
    cleanup = {"enabled": False, "afterSeconds": 0, "expireAfterSeconds": 1}
    release = install({"cleanup": cleanup, "cache": {"enabled": False}})
    run = release.submit(spec(None, "print('judged'); score(ok=1)"))
    run.archived()
    release.submit(spec(None)).archived()  # by now the first would have expired
    assert (len(run.children("jobs")), len(run.children("persistentvolumeclaims"))) == (1, 1)

    release.install({"cleanup": {"enabled": True}})
    eventually(lambda: not release.api.items("submissions"))
    freed(run)
    assert run.log("scoring") == b"judged\n"
