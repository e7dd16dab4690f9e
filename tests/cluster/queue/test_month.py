"""What a host does in a month, with each person held to their own Role. Each test has a queue of its own."""

import json
import subprocess

import pytest

from tests.support.codabench import PREDICT, RESULT, program, unzipped
from tests.support.codabench_lab import task
from tests.support.people import Person
from tests.support.specs import IMAGE, spec
from tests.support.waiting import eventually

REVIEWED = {"policy": {"requireApproval": True, "upload": {"predictions": False}}, "datasets": ["scans"]}
QUEUES = {
    **dict.fromkeys(("line", "blocks", "roles", "reviews", "audited", "erasing", "restoring"), REVIEWED),
    "shared": {"shareBacklog": True, "maxRunning": 1},
}
SCANS = {
    "input": {"name": "scans", "path": "2030/images"},
    "reference": {"name": "scans", "path": "2030/labels"},
    "policy": {"confidential": False},
}
VALUES = {
    "datasets": {"scans": SCANS},
    "prePull": {"images": [IMAGE]},
    "cleanup": {"afterSeconds": 3600},
    "reviews": {"requireNames": True},
}
ON_SCANS = task(input_data={"site-dataset.txt": "scans"}, reference_data={"site-dataset.txt": "scans"})


class Hospital:
    """A site that has its private data in place, and its people."""

    def __init__(self, lab, data):
        self.lab, self.release, self.data = lab, lab.release, data
        self.host, self.viewer, self.reviewer, self.submitter = (
            Person(lab.release, role) for role in ("host", "viewer", "reviewer", "submitter")
        )
        for name, text in {"images/number": "50", "labels/answer": "100"}.items():
            (path := data / name).parent.mkdir(parents=True)
            path.write_text(text)
        put = self.release.cli("data", "put", data, "scans/2030", "--queue=line", "-o", "json")
        self.put = json.loads(put.stdout)

    def queue(self, name):
        return next(it for it in self.viewer.data("status")["queues"] if it["name"] == name)

    def paused_with(self, queue, *participants):
        """Pauses the queue, and returns a waiting entry of each participant."""
        self.host.cli("pause", "--queue", queue, "--message", "New disks.")
        eventually(lambda: self.queue(queue).get("pause"))
        entries = []
        for participant in participants:
            entries.append(self.lab.submit(ON_SCANS, queue=queue, participant=participant))
            assert "New disks." in self.lab.run(entries[-1]).waits("Paused")["message"]
        return entries

    def in_review(self, queue, *participants):
        entries = [self.lab.submit(ON_SCANS, queue=queue, participant=it) for it in participants]
        for entry in entries:
            self.lab.run(entry).reaches("AwaitingApproval")
        return entries


@pytest.fixture(scope="module")
def hospital(servers, open_lab, tmp_path_factory):
    with servers.site() as site, open_lab(site, QUEUES, **VALUES) as lab:
        yield Hospital(lab, tmp_path_factory.mktemp("data"))


def test_the_data_has_the_hosts_own_checksum_and_the_image_is_pulled_ahead(hospital):
    listing, release = "sha256sum images/number labels/answer | sha256sum", hospital.release
    expected = subprocess.check_output(listing, shell=True, cwd=hospital.data, text=True).split()[0]
    assert hospital.put["sha256"] == expected
    assert (hospital.put["files"], hospital.put["sentBytes"]) == (2, 5)

    def has_pulled():
        (puller,) = (it for it in release.api.items("daemonsets") if "prepull" in it["metadata"]["name"])
        return puller["status"]["numberReady"] == len(release.cluster.node_names)

    eventually(has_pulled, release.describe)


def test_a_pause_keeps_a_fair_line_whose_limit_changes_without_a_restart(hospital):
    def services():
        return [hospital.release.pod(it)["metadata"]["uid"] for it in ("controller", "gateway", "bridge")]

    assert "forbidden" in hospital.reviewer.refused("pause")
    assert "It has: audited, blocks" in hospital.host.refused("pause", "--queue", "lines")
    runs = list(map(hospital.lab.run, hospital.paused_with("line", 1, 1, 2)))
    listed = hospital.viewer.data("list", "--queue=line", "--phase", "pending")
    places = {it["name"]: it["place"] for it in listed}
    assert [places[run.name] for run in runs] == [1, 3, 2]

    before = services()
    hospital.release.install({"queues": {"line": {"maxRunning": 1}}})
    queue = eventually(lambda: (it := hospital.queue("line"))["maxRunning"] == 1 and it)
    assert (queue["pause"]["by"], queue["waiting"]) == (hospital.host.name, 3)
    assert queue["connected"]
    assert services() == before

    hospital.host.cli("cancel", runs[1].name)
    hospital.host.cli("resume", "--queue=line")
    first, second = (run.reaches("AwaitingApproval") for run in runs[::2])
    assert first["stages"]["scoring"]["finishTime"] <= second["startTime"]
    assert hospital.queue("line")["reviewsDue"] == 2


def test_a_participant_learns_why_they_were_stopped_and_not_by_whom(hospital):
    host, lab = hospital.host, hospital.lab
    stopped, blocked = hospital.paused_with("blocks", 1, 3)

    host.cli("block", "--queue=blocks", "--participant", "3", "--message", "Sign the terms first.")
    host.cli("cancel", lab.run(stopped).name, "--message", "This is a duplicate.")

    for entry, words in ((blocked, "Sign the terms first."), (stopped, "This is a duplicate.")):
        row = lab.reported(entry)
        assert row.status == "Failed"
        assert words in row.details
        assert host.name not in row.details
    assert f"Stopped by: {host.name}" in hospital.viewer.cli("describe", lab.run(stopped).name)
    assert "blocks" not in host.data("unblock", "--queue=blocks", "--participant", "3")["blocks"]


def test_each_person_is_kept_to_their_role(hospital):
    release, reviewer, submitter = hospital.release, hospital.reviewer, hospital.submitter
    name = hospital.lab.run(*hospital.in_review("roles", 1)).name
    own = {"approval": "Approved", "review": {"reviewer": reviewer.name}}
    manifest = {"apiVersion": "codabench.org/v1alpha1", "kind": "Submission", "metadata": {"name": "mine"}}

    assert "forbidden" in hospital.viewer.refused("approve", name)
    assert "may not approve" in submitter.refused("approve", name)
    deleting = "kubectl", "delete", "submission", name, "--cascade=foreground", "-n", release.namespace
    assert b"without --cascade=foreground" in release.run(*deleting, check=False).stderr
    as_bridge = f"--as=system:serviceaccount:{release.namespace}:codabench-bridge"
    assert b"may not approve" in release.cli("approve", name, "--release-page", as_bridge, check=False).stderr
    assert "may only approve or reject" in reviewer.refused("cancel", name)
    assert "host Role" in reviewer.refused("erase", name, "--yes")
    assert "forbidden" in reviewer.create(manifest | {"spec": spec()})
    assert "name you" in reviewer.patch(name, {"spec": own | {"review": {"reviewer": hospital.host.name}}})
    assert "named reviews" in reviewer.patch(name, {"spec": {"approval": "Approved"}})
    for change in (
        {"labels": {"codabench.org/queue": None}},
        {"finalizers": None},
        {"annotations": {"a": "b"}},
    ):
        assert "may only approve or reject" in reviewer.patch(name, {"spec": own, "metadata": change})
    forged = {"data": {"by.pause": f"2030-01-01T00:00:00Z {reviewer.name}"}}
    assert "your own user name" in hospital.host.patch("codabench-control", forged, kind="configmap")

    assert submitter.create(manifest | {"spec": spec(score=None)}) == ""
    assert "may only approve or reject" in reviewer.patch("mine", {"spec": own | {"approval": "Rejected"}})
    assert submitter.data("cancel", "mine") == [{"name": "mine", "result": "cancelled"}]


def test_what_a_reviewer_is_shown_is_what_leaves(hospital, tmp_path):
    reviewer, lab, queue = hospital.reviewer, hospital.lab, "--queue=reviews"
    approved, rejected = hospital.in_review("reviews", 1, 2)
    (result,) = reviewer.data("approve", queue, "--participant", "1", "--dry-run")
    shown = result["preview"]
    assert shown["scores"] == {"accuracy": 1}
    assert [it["name"] for it in shown["stays"]] == ["predictions"]
    reviewer.cli("get", shown["name"], "-d", tmp_path)
    assert unzipped((tmp_path / "predictions.zip").read_bytes())["answer"] == b"100"

    for verdict in ("approve", "reject"):
        assert "add --yes" in reviewer.refused(verdict, queue)
    reviewer.cli("approve", queue, "--participant", "1", "--yes")
    reviewer.cli("reject", queue, "--phase", "AwaitingApproval", "--yes", "--comment", "It names a patient.")

    lab.scored(approved)
    uploaded = sorted(it.fingerprint for it in lab.site.front.uploads(approved.folder))
    assert uploaded == sorted((it["bytes"], it["sha256"]) for it in shown["leaves"])
    assert "patient" not in lab.reported(rejected).details


def test_draining_leaves_the_backlog_on_the_broker(hospital):
    lab = hospital.lab
    wait, gate = lab.site.gate()
    running = lab.submit(task(ingestion=program(wait, PREDICT)), queue="shared")
    lab.run(running).running("ingestion")
    behind = lab.submit(task(ingestion=None), RESULT, queue="shared", participant=2)
    eventually(lambda: hospital.queue("shared").get("onBroker") == 1)

    with hospital.host.start("pause", "--queue=shared", "--wait") as pausing:
        while "scored and reported: 1" not in (line := pausing.stderr.readline()):
            assert line, "It returned while a run was still going."
        gate.set()
        errors = pausing.communicate()[1]
    assert pausing.returncode == 0, errors
    assert running.row.scores == [("accuracy", 1)]
    assert lab.names(behind) == []

    hospital.host.cli("resume", "--queue=shared")
    lab.scored(behind)


def test_the_audit_and_the_usage_answer_for_all_that_happened(hospital):
    host, viewer, lab, queue = hospital.host, hospital.viewer, hospital.lab, "--queue=audited"
    approved, cancelled, blocked = entries = hospital.paused_with("audited", 1, 1, 3)
    name = lab.run(approved).name
    host.cli("block", queue, "3")
    host.cli("cancel", lab.run(cancelled).name)
    for entry in (cancelled, blocked):
        lab.reported(entry)
    host.cli("unblock", queue, "3")
    host.cli("resume", queue)
    lab.run(approved).reaches("AwaitingApproval")
    hospital.reviewer.cli("approve", name, "--comment", "Only numbers.")
    lab.scored(approved)

    records = viewer.data("audit", "--since", "1h", queue)["records"]
    own = [it for it in records if name in it.get("run", "")]
    sendings = [it["sending"] for it in records if "sending" in it]
    (scores,) = (it for it in own if it.get("sending", {}).get("output") == "scores")
    assert (scores["sending"]["scores"], scores["by"]) == ({"accuracy": 1}, hospital.reviewer.name)
    assert [it["comment"] for it in own if it["type"] == "review"] == ["Only numbers."]
    assert cancelled.row.details in [it.get("text") for it in sendings]
    assert "check" not in [it["name"] for it in sendings]
    totals = viewer.data("audit", "--since", "1h", queue, "--totals")["totals"]
    to_codabench = [it for it in totals if it["kind"] in ("poll", "status", "scores")]
    requests = sum(it.what != "frame" for entry in entries for it in entry.row.received)
    requests += sum(len(entry.row.wait_notices) for entry in entries)
    assert sum(it["count"] for it in to_codabench if it["outcome"] != "Withheld") == requests
    orders = [(it["type"], it["by"]) for it in records if it.get("participant") == "3" and "order" in it]
    assert orders == [("block", host.name), ("unblock", host.name)]
    assert sum(name in line for line in viewer.cli("audit", "--since", "1h", queue).splitlines()) == 1

    rows = viewer.data("usage", "--since", "1h", "--by", "participant")
    usage = {it["participant"]: it for it in rows if it["queue"] == "audited"}
    first = usage["1"]
    assert (first["runs"], first["succeeded"], first["cancelled"], first["unknownRuns"]) == (2, 1, 1, 0)
    assert first["memoryGibHours"] / first["cpuHours"] == pytest.approx((256 + 64) / 1024 / 0.002)
    assert usage["3"]["cpuHours"] == 0


def test_erasing_a_participant_leaves_only_the_receipt(hospital, tmp_path):
    host, lab = hospital.host, hospital.lab
    entries = hospital.in_review("erasing", 1, 1, 2)
    erased, _, kept = map(lab.run, entries)
    hospital.reviewer.cli("approve", erased.name)
    lab.scored(entries[0])
    prompt = host.refused("erase", "--owner-of", erased.name)
    assert "Aborted" in prompt
    assert lab.site.stored_key(entries[0].files).removeprefix("dataset/") in prompt
    assert erased.children("persistentvolumeclaims")

    outcome = host.data("erase", "--owner-of", erased.name, "--yes")

    assert [it["erased"] for it in outcome["runs"]] == [True, True]
    assert erased.get() is None
    assert erased.children("persistentvolumeclaims") == []
    hospital.viewer.cli("get", erased.name, "--all", "-d", tmp_path)
    assert sorted(it.name for it in tmp_path.rglob("*")) == [
        "receipt.jsonl",
        "removed.json",
        "submission.json",
    ]
    assert f"{host.name} erased its logs" in hospital.viewer.cli("describe", erased.name)
    assert kept.log("ingestion") == b"predicting\n"

    entries[0].send_scoring()
    eventually(lambda: "Dropping a late scoring message" in hospital.release.service_logs())
    assert lab.names(entries[0]) == []


def test_a_fresh_release_takes_a_backup_whole(hospital, install, tmp_path):
    def usage(person):
        return [it for it in person.data("usage", "--by", "participant") if it["queue"] == "restoring"]

    (entry,) = hospital.in_review("restoring", 1)
    name = hospital.lab.run(entry).name
    hospital.reviewer.cli("approve", name)
    hospital.lab.scored(entry)
    file, broken = tmp_path / "backup.tar.gz", tmp_path / "broken.tar.gz"
    head = hospital.host.data("backup", file)["head"]["sha256"]
    broken.write_bytes(file.read_bytes()[:-20])
    host = Person(install({"cache": {"enabled": False}}), "host")
    assert "not a whole backup" in host.refused("restore", broken)

    assert host.data("restore", file)["runs"] == len(hospital.viewer.data("list", "--limit=0"))

    assert host.data("audit", "--verify", "--head", head)["intact"]
    assert usage(host) == usage(hospital.viewer) != []
    assert host.cli("logs", name, "--stage", "ingestion", "--stream", "stdout") == "predicting\n"
