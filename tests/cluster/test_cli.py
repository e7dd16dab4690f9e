"""`kubectl codabench` as a user runs it."""

import json
import os
import pty
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.release import Run
from tests.support.specs import IMAGE, program_files, spec
from tests.support.waiting import eventually
from tests.unit.cli import samples


@pytest.fixture(scope="module")
def site(install_for_module):
    return install_for_module({"archive": {"outputQuota": "2Mi"}})


def text(site, *argv):
    return site.cli(*argv).stdout.decode()


def data(site, *argv):
    return json.loads(site.cli(*argv, "-o", "json").stdout)


def refusal(site, *argv):
    done = site.cli(*argv, check=False)
    assert (done.returncode, b"Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr.decode()


@contextmanager
def started(site, *argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    command = [Path(sys.executable).with_name("kubectl-codabench"), "-n", site.namespace, *argv]
    with subprocess.Popen(
        command,
        env=os.environ | site.cluster.env(),
        stdout=stdout,
        stderr=stderr,
        # A test run that was started in the background ignores Ctrl-C, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def on_terminal(site, *argv):
    ours, theirs = pty.openpty()
    shown = b""
    with started(site, *argv, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with suppress(OSError):  # how Linux reports the end of a terminal's output
            while chunk := os.read(ours, 4096):
                shown += chunk
        assert process.wait() == 0, shown
    os.close(ours)
    return shown


def delete(site, name):
    site.api.delete("submissions", name)
    eventually(lambda: site.api.get("submissions", name) is None)


def test_an_organizer_debugs_a_bundle(site, tmp_path):
    bundle, doubler = samples.bundle(tmp_path), samples.doubler(tmp_path)
    done = site.cli(
        "submit", samples.zipped(bundle, tmp_path / "b.zip", "bundle/"), doubler, "--image", IMAGE
    )
    assert done.stdout.decode().splitlines() == [
        "NAME                    Answer   Error   Mean",
        "grosste-zahl-1-task-0   6        1.00    3.5",
        "grosste-zahl-1-task-1   100      95.00   97.5",
    ]
    assert done.stderr.count(b"Uploaded ") == 6
    assert b"\x1b" not in done.stderr

    name, folder = "grosste-zahl-1-task-1", tmp_path / "got"
    files = ["detailed-results.html", "predictions.zip", "scoring-output.zip"]
    assert text(site, "get", name, "-d", folder).split() == [str(folder / file) for file in files]
    assert (folder / "detailed-results.html").read_text() == "<p>100</p>\n"
    assert zipfile.ZipFile(folder / "predictions.zip").read("answer") == b"100\n"
    assert "--force" in refusal(site, "get", name, "-d", folder)
    site.cli("get", name, "-d", folder, "--force", "--all")
    assert (folder / "scoring-1/scoring.stdout").read_text() == "scored\n"

    story = text(site, "describe", f"submission.codabench.org/{name}")
    for words in ("Phase:      Succeeded", "answer   100.0", "exit code 0", "ingestion: running", "total"):
        assert words in story

    # A submission with nothing to score fails, and only what is new is uploaded.
    empty = samples.write(tmp_path / "empty", {"readme": "no answer\n"})
    complaint = refusal(site, "submit", bundle, empty, "--phase", "final", "--image", IMAGE)
    assert complaint.count("Uploaded ") == 1
    assert "grosste-zahl-2: Failed (" in complaint
    assert "kubectl codabench logs grosste-zahl-2" in complaint
    assert "exists" in refusal(site, "submit", bundle, empty, "--task", "2", "--name", "grosste-zahl-2")


@pytest.mark.long
def test_uploaded_submissions_can_be_edited_before_they_are_applied(site, tmp_path):
    answer = samples.write(tmp_path / "results", {"answer": "7\n"})
    options = ("--task", "results", "--name", "edited", "--upload-only")
    manifests = text(site, "submit", samples.bundle(tmp_path), answer, *options)
    assert site.api.get("submissions", "edited") is None
    site.kubectl("apply", "-f", "-", stdin=manifests.replace("example.org/numbers:1", IMAGE))
    assert Run(site, "edited").scores() == {"answer": 7, "error": 2}


@pytest.mark.long
def test_an_upload_shows_progress_and_keeps_to_the_quota(site, tmp_path):
    bundle, doubler = samples.bundle(tmp_path), samples.doubler(tmp_path)
    (doubler / "weights").write_bytes(os.urandom(1 << 19))
    assert b"KiB" in on_terminal(site, "submit", bundle, doubler, "--upload-only").partition(b"Uploaded")[0]
    (doubler / "weights").write_bytes(os.urandom(3 << 20))
    assert "archive.outputQuota" in refusal(site, "submit", bundle, doubler)


@pytest.mark.long
def test_following_logs_through_a_gateway_crash_loses_and_repeats_nothing(site):
    code = r"""
        sys.stdout.buffer.write(b"first \xff\x1b]0;title\x07\n"); sys.stdout.flush()
        print("aside", file=sys.stderr)
        gate()
        print("last", end="")
    """
    run = site.submit(spec(code))
    with started(site, "logs", run.name, "-f", "--stage=ingestion", "--stream=stdout") as process:
        assert process.stdout.readline() == b"first \xff\x1b]0;title\x07\n"
        site.kill("gateway")
        run.unblock("ingestion")
        assert process.communicate() == (b"last", b"")
        assert process.returncode == 0
    everything = site.cli("logs", run.name, "-f").stdout
    assert b"last\n\n==> ingestion-1/ingestion.stderr <==\naside\n" in everything
    assert run.status["phase"] == "Succeeded"
    shown = on_terminal(site, "logs", run.name)
    assert rb"first \xff\x1b]0;title\x07" in shown
    assert b"\x1b" not in shown


@pytest.mark.long
def test_runs_outlive_their_submissions_and_their_names(site):
    site.submit(spec(None, "print('old'); score(n=1)"), "again", labels={"team": "a"}).archived()
    delete(site, "again")
    site.submit(spec(None, "print('new'); score(n=2)"), "again").archived()

    old, new = data(site, "list", "again")
    assert [(run["live"], run["scores"]) for run in (old, new)] == [(False, {"n": 1}), (True, {"n": 2})]
    _, row = text(site, "list", "-l", "team=a").splitlines()
    name, run_id, phase, _, _, where, scores = row.split()
    assert (name, phase, where, scores) == ("again", "Succeeded", "archive", "n=1")
    assert text(site, "logs", "again", "--stream", "stdout") == "new\n"
    assert text(site, "logs", "again", "--stream", "stdout", "--run", run_id) == "old\n"
    assert run_id in refusal(site, "logs", "again", "--run", "zz")
    assert "kubectl codabench list" in refusal(site, "describe", "never-was")

    (result,) = data(site, "rerun", "again", "--run", run_id)
    assert (result["name"], result["phase"], result["scores"]) == ("again-rerun-1", "Succeeded", {"n": 1})
    offers = site.run("kubectl", "__complete", "codabench", "logs", "-n", site.namespace, "aga").stdout
    assert offers.split() == [b"again", b"again-rerun-1", b":4"]


@pytest.mark.long
def test_review_receipt_and_a_rerun_that_outlives_the_originals_secret(site, storage, tmp_path):
    secret = site.secret({"scorer": storage.url(storage.add(program_files("score(n=3)"))), "password": "p"})
    destinations, paths = storage.destinations(site, "scoringOutput")
    scorer = {"urlFrom": {"secretKeyRef": {"name": secret, "key": "scorer"}}}
    held = site.submit(spec(None, scorer, requireApproval=True, scoring={"destinationsFrom": destinations}))
    owner = {"apiVersion": "codabench.org/v1alpha1", "kind": "Submission", "name": held.name}
    site.api.patch(
        "secrets", secret, {"metadata": {"ownerReferences": [owner | {"uid": held.get()["metadata"]["uid"]}]}}
    )

    held.reaches("AwaitingApproval")
    assert "n   3.0" in text(site, "describe", held.name)
    assert "scoring-output.zip" in text(site, "get", held.name, "-d", tmp_path)
    assert "no Submission absent" in refusal(site, "approve", "absent", held.name)
    assert held.scores() == {"n": 3}
    assert "already approved" in refusal(site, "reject", held.name)

    (sent,) = (entry for entry in data(site, "receipt", held.name) if entry["outcome"] == "Sent")
    assert (sent["output"], sent["bytes"]) == ("scoringOutput", len(storage.objects[paths["scoringOutput"]]))
    assert sent["sha256"] in text(site, "receipt", held.name, "--all")

    copy = Run(site, text(site, "rerun", held.name, "--no-wait").strip())
    delete(site, held.name)
    eventually(lambda: site.api.get("secrets", secret) is None)
    copied = site.api.get("secrets", f"{copy.name}-urls")
    assert copied["data"].keys() == {"scoringProgram"}
    assert [each["name"] for each in copied["metadata"]["ownerReferences"]] == [copy.name]
    assert "its Secret is gone" in refusal(site, "rerun", held.name)
    assert sent["sha256"] in text(site, "receipt", held.name)

    copy.reaches("Succeeded")  # A rerun sends nothing, so it awaits no review.
    assert "already ended" in refusal(site, "cancel", copy.name)
    assert len(storage.asked(paths["scoringOutput"])) == 1


@pytest.mark.long
def test_interrupting_leaves_a_run_going_and_cancel_stops_it(site, tmp_path):
    endless = samples.write(tmp_path / "endless", {"model.sh": "tail -f /dev/null\n"})
    options = ("--task", "0", "--name", "endless", "--image", IMAGE)
    with started(site, "submit", samples.bundle(tmp_path), endless, *options) as process:
        assert any(b"Ingesting" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert b"kubectl codabench cancel endless" in process.communicate()[1]
        assert process.returncode == 130
    run = Run(site, "endless")
    run.running("ingestion")
    assert "is Ingesting" in refusal(site, "approve", run.name)
    assert text(site, "cancel", run.name) == "endless cancelled\n"
    assert run.finished()["phase"] == "Cancelled"


@pytest.mark.long
def test_the_archive_takes_the_right_to_port_forward(site):
    run = site.submit(spec(None, None))
    site.kubectl("create", "role", "reader", "--verb=get,list,watch", "--resource=pods,submissions")
    site.kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
    assert "pods/portforward" in refusal(site, "logs", run.name, "--as", "reader")
    listed = site.cli("list", run.name, "--as", "reader", "-o", "name")
    assert listed.stdout.decode() == f"{run.name}\n"
    assert b"Archived runs are left out" in listed.stderr

    site.kubectl("create", "rolebinding", "user", f"--role={site.name}-user", "--user=user")
    site.cli("cancel", run.name, "--as", "user")
    site.cli("logs", run.name, "-f", "--as", "user")
    assert run.status["phase"] == "Cancelled"
