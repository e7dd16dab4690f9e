"""A host's whole month, with each person held to their own Role."""

import json
import subprocess

import pytest

from tests.support.codabench import PREDICT, RESULT, program, unzipped
from tests.support.codabench_lab import task
from tests.support.people import Person
from tests.support.specs import IMAGE, spec
from tests.support.waiting import eventually

QUEUES = {
    "hospital": {
        "policy": {"requireApproval": True, "upload": {"predictions": False}},
        "datasets": ["scans"],
    },
    "shared": {"shareBacklog": True, "maxRunning": 1},
}
SCANS = {
    "input": {"name": "scans", "path": "2030/images"},
    "reference": {"name": "scans", "path": "2030/labels"},
    "policy": {"confidential": False},
}
ON_SCANS = task(input_data={"site-dataset.txt": "scans"}, reference_data={"site-dataset.txt": "scans"})
HOSPITAL = "--queue", "hospital"


class Month:
    def __init__(self, lab, folder):
        self.lab, self.release, self.folder = lab, lab.release, folder
        self.host, self.viewer, self.reviewer, self.submitter = (
            Person(lab.release, role) for role in ("host", "viewer", "reviewer", "submitter")
        )

    def queue(self, name):
        return next(it for it in self.viewer.data("status")["queues"] if it["name"] == name)

    def put_the_private_data_in_place(self):
        for name, text in {"images/number": "50", "labels/answer": "100"}.items():
            (path := self.folder / "data" / name).parent.mkdir(parents=True)
            path.write_text(text)
        command = "data", "put", self.folder / "data", "scans/2030", "--queue=hospital", "-o", "json"

        put = json.loads(self.release.cli(*command).stdout)

        listing = "sha256sum images/number labels/answer | sha256sum"
        expected = subprocess.check_output(listing, shell=True, cwd=self.folder / "data", text=True)
        assert (put["files"], put["sentBytes"], put["sha256"]) == (2, 5, expected.split()[0])

        def has_pulled():
            (puller,) = (
                it for it in self.release.api.items("daemonsets") if "prepull" in it["metadata"]["name"]
            )
            return puller["status"]["numberReady"] == len(self.release.cluster.node_names)

        eventually(has_pulled, self.release.describe)

    def pause_while_submissions_arrive(self):
        assert "forbidden" in self.reviewer.refused("pause")
        assert "It has: hospital, shared" in self.host.refused("pause", "--queue", "hospitall")
        self.host.cli("pause", *HOSPITAL, "--message", "New disks.")
        eventually(lambda: self.queue("hospital").get("pause"))
        self.entries = []
        for participant in (1, 1, 2, 3):
            self.entries.append(entry := self.lab.submit(ON_SCANS, queue="hospital", participant=participant))
            assert "New disks." in self.lab.run(entry).waits("Paused")["message"]

        places = {it["name"]: it["place"] for it in self.viewer.data("list", *HOSPITAL, "--phase", "pending")}
        assert [places[self.lab.run(entry).name] for entry in self.entries] == [1, 4, 2, 3]

    def change_the_limits_without_a_restart(self):
        def services():
            return [self.release.pod(it)["metadata"]["uid"] for it in ("controller", "gateway", "bridge")]

        before = services()
        self.release.install({"queues": {"hospital": {"maxRunning": 1}}, "reviews": {"requireNames": True}})

        queue = eventually(lambda: (it := self.queue("hospital"))["maxRunning"] == 1 and it)
        assert (queue["pause"]["by"], queue["waiting"], queue["connected"]) == (self.host.name, 4, True)
        assert services() == before

    def stop_a_run_and_a_participant(self):
        _, stopped, _, blocked = self.entries
        self.host.cli("block", *HOSPITAL, "--participant", "3", "--message", "Sign the terms first.")
        self.host.cli("cancel", name := self.lab.run(stopped).name, "--message", "This is a duplicate.")

        for entry, words in ((blocked, "Sign the terms first."), (stopped, "This is a duplicate.")):
            row = self.lab.reported(entry)
            assert (row.status, words in row.details, self.host.name in row.details) == (
                "Failed",
                True,
                False,
            )
        assert f"Stopped by: {self.host.name}" in self.viewer.cli("describe", name)
        assert not self.host.data("unblock", *HOSPITAL, "--participant", "3")["blocks"]

    def resume_and_score_on_the_private_data(self):
        self.host.cli("resume", *HOSPITAL)
        first, second = (self.lab.run(it).reaches("AwaitingApproval") for it in self.entries[::2])

        assert first["stages"]["scoring"]["finishTime"] <= second["startTime"], (
            "The queue runs one at a time."
        )
        assert self.viewer.data("status")["reviewsDue"] == 2

    def keep_each_person_to_their_role(self):
        name, reviewer = self.lab.run(self.entries[0]).name, self.reviewer
        own = {"approval": "Approved", "review": {"reviewer": reviewer.name}}
        manifest = {
            "apiVersion": "codabench.org/v1alpha1",
            "kind": "Submission",
            "metadata": {"name": "mine"},
        }

        assert "forbidden" in self.viewer.refused("approve", name)
        assert "may not approve" in self.submitter.refused("approve", name)
        deleting = (
            "kubectl",
            "delete",
            "submission",
            name,
            "--cascade=foreground",
            "-n",
            self.release.namespace,
        )
        assert b"without --cascade=foreground" in self.release.run(*deleting, check=False).stderr
        as_bridge = f"--as=system:serviceaccount:{self.release.namespace}:codabench-bridge"
        assert b"may not approve" in self.release.cli("approve", name, as_bridge, check=False).stderr
        assert "may only approve or reject" in reviewer.refused("cancel", name)
        assert "host Role" in reviewer.refused("erase", name, "--yes")
        assert "forbidden" in reviewer.create(manifest | {"spec": spec()})
        assert "name you" in reviewer.patch(name, {"spec": own | {"review": {"reviewer": self.host.name}}})
        assert "named reviews" in reviewer.patch(name, {"spec": {"approval": "Approved"}})
        for change in (
            {"labels": {"codabench.org/queue": None}},
            {"finalizers": None},
            {"annotations": {"a": "b"}},
        ):
            assert "may only approve or reject" in reviewer.patch(name, {"spec": own, "metadata": change})
        forged = {"data": {"by.pause": f"2030-01-01T00:00:00Z {reviewer.name}"}}
        assert "your own user name" in self.host.patch("codabench-control", forged, kind="configmap")

        assert self.submitter.create(manifest | {"spec": spec(score=None)}) == ""
        assert "may only approve or reject" in reviewer.patch(
            "mine", {"spec": own | {"approval": "Rejected"}}
        )
        assert self.submitter.data("cancel", "mine") == [{"name": "mine", "result": "cancelled"}]

    def review_by_name(self):
        approved, rejected = self.entries[::2]
        (result,) = self.reviewer.data("approve", *HOSPITAL, "--participant", "1", "--dry-run")
        shown = result["preview"]
        assert (shown["scores"], [it["name"] for it in shown["stays"]]) == ({"accuracy": 1}, ["predictions"])
        self.reviewer.cli("get", shown["name"], "-d", self.folder / "got")
        assert unzipped((self.folder / "got/predictions.zip").read_bytes())["answer"] == b"100"

        for verdict in ("approve", "reject"):
            assert "add --yes" in self.reviewer.refused(verdict, *HOSPITAL)
        self.reviewer.cli("approve", *HOSPITAL, "--participant", "1", "--yes", "--comment", "Only numbers.")
        self.reviewer.cli(
            "reject", "--phase", "AwaitingApproval", "--yes", "--comment", "The log names a patient."
        )

        self.lab.scored(approved)
        uploaded = sorted(it.fingerprint for it in self.lab.site.front.uploads(approved.folder))
        assert uploaded == sorted((it["bytes"], it["sha256"]) for it in shown["leaves"])
        assert "patient" not in self.lab.reported(rejected).details

    def drain_and_leave_the_backlog_on_the_broker(self):
        wait, gate = self.lab.site.gate()
        running = self.lab.submit(task(ingestion=program(wait, PREDICT)), queue="shared")
        self.lab.run(running).running("ingestion")
        behind = self.lab.submit(task(ingestion=None), RESULT, queue="shared", participant=2)
        eventually(lambda: self.queue("shared").get("onBroker") == 1)

        with self.host.start("pause", "--wait") as pausing:
            while "scored and reported: 1" not in (line := pausing.stderr.readline()):
                assert line, "It returned while a run was still going."
            gate.set()
            errors = pausing.communicate()[1]
        assert pausing.returncode == 0, errors
        assert (running.row.scores, self.lab.names(behind)) == ([("accuracy", 1)], [])

        self.host.cli("resume")
        self.lab.scored(behind)

    def answer_for_the_month(self):
        approved = self.entries[0]
        report = self.viewer.data("audit", "--since", "1h")
        own = [it for it in report["records"] if self.lab.run(approved).name in it.get("run", "")]
        sendings = [it["sending"] for it in report["records"] if "sending" in it]

        (scores,) = (it for it in own if it.get("sending", {}).get("output") == "scores")
        assert (scores["sending"]["scores"], scores["by"]) == ({"accuracy": 1}, self.reviewer.name)
        assert [it["comment"] for it in own if it["type"] == "review"] == ["Only numbers."]
        assert self.entries[1].row.details in [it.get("text") for it in sendings]
        assert "check" not in [it["name"] for it in sendings]
        totals = self.viewer.data("audit", "--since", "1h", *HOSPITAL, "--totals")["totals"]
        to_codabench = [it for it in totals if it["kind"] in ("poll", "status", "scores")]
        requests = sum(it.what != "frame" for entry in self.entries for it in entry.row.received)
        assert sum(it["count"] for it in to_codabench if it["outcome"] != "Withheld") == requests
        orders = [
            (it["type"], it["by"])
            for it in report["records"]
            if it.get("participant") == "3" and "order" in it
        ]
        assert orders == [("block", self.host.name), ("unblock", self.host.name)]
        lines = self.viewer.cli("audit", "--since", "1h", *HOSPITAL).splitlines()
        assert sum(self.lab.run(approved).name in line for line in lines) == 1
        self.head = report["head"]["sha256"]

        usage = {
            (it["queue"], it["participant"]): it
            for it in self.viewer.data("usage", "--since", "1h", "--by", "participant")
        }
        first = usage["hospital", "1"]
        assert (first["runs"], first["succeeded"], first["cancelled"], first["unknownRuns"]) == (2, 1, 1, 0)
        assert first["memoryGibHours"] / first["cpuHours"] == pytest.approx((256 + 64) / 1024 / 0.002)
        assert usage["hospital", "3"]["cpuHours"] == 0

    def erase_a_participant(self):
        erased, kept = (self.lab.run(entry) for entry in self.entries[::2])
        chosen = "--owner-of", erased.name
        prompt = self.host.refused("erase", *chosen)
        assert "Aborted" in prompt
        assert self.lab.site.stored_key(self.entries[0].files).removeprefix("dataset/") in prompt
        assert erased.children("persistentvolumeclaims")

        assert [it["erased"] for it in self.host.data("erase", *chosen, "--yes")["runs"]] == [True, True]

        assert (erased.get(), erased.children("persistentvolumeclaims")) == (None, [])
        self.viewer.cli("get", erased.name, "--all", "-d", self.folder / "erased")
        left = sorted(path.name for path in (self.folder / "erased").rglob("*"))
        assert left == ["receipt.jsonl", "removed.json", "submission.json"]
        assert f"{self.host.name} erased its logs" in self.viewer.cli("describe", erased.name)
        assert kept.log("ingestion") == b"predicting\n"

        self.entries[0].send_scoring()
        eventually(lambda: "Dropping a late scoring message" in self.release.service_logs())
        assert self.lab.names(self.entries[0]) == []

    def restore_into_a_fresh_release(self, install):
        kept = self.lab.run(self.entries[2]).name
        self.host.cli("backup", file := self.folder / "backup.tar.gz")
        host = Person(install({"cache": {"enabled": False}}), "host")
        (broken := self.folder / "broken.tar.gz").write_bytes(file.read_bytes()[:-20])
        assert "not a whole backup" in host.refused("restore", broken)

        assert host.data("restore", file)["runs"] == 7

        assert host.data("audit", "--verify", "--head", self.head)["intact"]
        assert host.data("usage", "--by", "participant") == self.viewer.data("usage", "--by", "participant")
        assert host.cli("logs", kept, "--stage", "ingestion", "--stream", "stdout") == "predicting\n"


def test_a_hosts_month(servers, open_lab, install, tmp_path):
    values = {"datasets": {"scans": SCANS}, "prePull": {"images": [IMAGE]}, "cleanup": {"afterSeconds": 3600}}
    with servers.site() as site, open_lab(site, QUEUES, **values) as lab:
        month = Month(lab, tmp_path)
        month.put_the_private_data_in_place()
        month.pause_while_submissions_arrive()
        month.change_the_limits_without_a_restart()
        month.stop_a_run_and_a_participant()
        month.resume_and_score_on_the_private_data()
        month.keep_each_person_to_their_role()
        month.review_by_name()
        month.drain_and_leave_the_backlog_on_the_broker()
        month.answer_for_the_month()
        month.erase_a_participant()
        month.restore_into_a_fresh_release(install)
