"""Reviews and waits, as the participant sees them on Codabench."""

import json
import re
import subprocess

import pytest

from tests.support.codabench import PREDICT, SCORE, program, unzipped
from tests.support.codabench_lab import task
from tests.support.terminal import typed
from tests.support.waiting import eventually

QUEUES = {
    "hospital": {"policy": {"requireApproval": True}},
    "rounded": {"policy": {"scores": {"keys": ["acc*"], "decimals": 2}}},
    "narrow": {"maxRunning": 1, "statusCheckSeconds": 1},
}
CRASHING = {"model.py": "raise KeyError('private key')"}
PLOT = """open("/app/output/detailed_results.html", "w").write('<script>plot(["private case"])</script>')"""
PER_CASE = """json.dump({"accuracy": 0.8765, "private case": 1}, open("/app/output/scores.json", "w"))"""


@pytest.fixture(scope="module")
def lab(servers, open_lab):
    one_node = {"nodeSelector": {"kubernetes.io/hostname": servers.cluster.node_names[0]}}
    alone = {"exclusive": True, "placement": one_node}
    with servers.site() as site, open_lab(site, QUEUES | {"alone": alone}) as lab:
        yield lab


@pytest.fixture(scope="module")
def entries(lab):
    return {
        "failed": lab.submit(files=CRASHING, queue="hospital"),
        "partly": lab.submit(queue="hospital"),
        "rejected": lab.submit(queue="hospital"),
        "plotted": lab.submit(task(scoring=program(SCORE, PLOT)), queue="hospital"),
        "rounded": lab.submit(task(scoring=program(SCORE, PER_CASE)), queue="rounded"),
    }


def in_review(lab, entry):
    lab.run(entry).reaches("AwaitingApproval")
    return lab.run(entry).name


def test_a_failure_is_reported_at_once_and_its_logs_can_follow(lab, entries):
    entry = entries["failed"]
    row, run = lab.reported(entry), lab.run(entry)
    assert "private key" in run.failure("IngestionFailed", "Participant")
    assert (row.status, row.appended, entry.stored("prediction_ingestion_stderr")) == ("Failed", [], b"")
    assert "if the host of the compute worker releases them" in row.details
    assert "private" not in row.details
    run.archived()
    assert lab.release.cli("list", "--held", "-o", "name").stdout.decode().split() == [run.name]

    lab.release.cli("approve", run.name)

    eventually(lambda: b"KeyError: 'private key'" in entry.stored("prediction_ingestion_stderr"))
    eventually(lambda: b"The run failed (IngestionFailed)" in entry.stored("scoring_stderr"))
    assert not lab.release.cli("list", "--held", "-o", "name").stdout


def test_a_withheld_log_does_not_cost_the_score(lab, entries):
    entry = entries["partly"]
    lab.release.cli("approve", in_review(lab, entry), "--withhold", "log")
    row = lab.scored(entry)
    assert "has withheld: log" in row.appended[0][1]
    assert (entry.stored("scoring_stdout"), entry.stored("detailed_results")) == (b"", b"<p>final</p>")
    assert not any("predicting" in frame.get("message", "") for frame in row.frames)
    whys = {it["why"] for it in lab.check_receipt(entry) if it["output"] == "log"}
    assert whys == {"The reviewer withheld it."}


def test_a_rejection_tells_the_participant_why_and_blames_nobody(lab, entries):
    entry = entries["rejected"]
    lab.release.cli("reject", in_review(lab, entry), "--message", "Sign first.", "--comment", "private")
    assert lab.reported(entry).details == "The results were rejected by a reviewer. Sign first."
    lab.run(entry).failure("Rejected", None)


def test_a_terminal_is_asked_about_a_page_with_scripts_and_then_about_the_result(lab, entries):
    name = in_review(lab, entries["plotted"])
    command = ["kubectl", "codabench", "approve", name, "-n", lab.release.namespace]
    with typed(["y", "n"]) as stdin:
        done = subprocess.run(
            command, env=lab.release.environment(), stdin=stdin, capture_output=True, text=True
        )

    assert done.returncode == 0, done.stderr
    assert re.search("private case.*Send that page too.*detailedResults.*Approve", done.stderr, re.S)
    assert "approval" not in lab.run(entries["plotted"]).get()["spec"]


def test_a_script_withholds_a_page_that_it_cannot_see_and_says_so(lab, entries):
    entry = entries["plotted"]
    name = in_review(lab, entry)
    assert b"private case" in lab.release.cli("approve", name, "--dry-run").stdout
    assert b"The results page is withheld, since it has scripts" in lab.release.cli("approve", name).stderr
    lab.scored(entry)
    assert entry.stored("detailed_results") == b""
    assert unzipped(entry.stored("scoring_result")).keys() == {"scores.json", "metadata"}


def test_other_keys_and_digits_stay_in_the_cluster(lab, entries):
    entry = entries["rounded"]
    row = lab.reported(entry)
    assert row.scores == [("accuracy", 0.88)]
    assert not any(b"private" in it.body or b"0.8765" in it.body for it in row.received)
    assert "scores.json" not in unzipped(entry.stored("scoring_result"))
    (listed,) = json.loads(lab.release.cli("list", "--queue", "rounded", "-o", "json").stdout)
    assert listed["scores"] == {"accuracy": 0.8765, "private case": 1}


def test_a_waiting_participant_reads_the_hosts_message_and_then_their_place(lab):
    def reads(entry, words):
        eventually(lambda: words in (entry.row.details or ""), lambda: entry.row.details)
        eventually(lambda: any(words in notice for notice in entry.row.wait_notices))

    line, gate = lab.site.gate()
    lab.release.cli("pause", "--queue", "narrow", "--message", "New disks until noon.")
    first = lab.submit(task(scoring=program(line, SCORE), ingestion=None), {"answer": "42"}, queue="narrow")
    reads(first, "New disks until noon.")
    lab.release.cli("resume", "--queue", "narrow")
    lab.run(first).running("scoring")

    second = lab.submit(queue="narrow", participant=2)
    reads(second, "number 1 in line")

    gate.set()
    lab.scored(second)
    lab.check_receipt(second)


def test_a_participant_who_waits_for_an_exclusive_runs_node_is_told_so(lab):
    line, gate = lab.site.gate()
    first = lab.submit(task(ingestion=program(line, PREDICT)), queue="alone")
    lab.run(first).running("ingestion")
    second = lab.submit(queue="alone", participant=2)

    eventually(lambda: any("next to get a machine" in notice for notice in second.row.wait_notices))
    gate.set()

    lab.scored(first)
    lab.scored(second)
    assert lab.run(first).status["stages"]["scoring"]["exclusive"]
    lab.check_receipt(second)
