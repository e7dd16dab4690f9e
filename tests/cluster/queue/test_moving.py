"""The manual's steps for moving a site, with a backlog, a pending review and a block."""

import json

import pytest

from tests.support.codabench import RESULT, SCORE, program
from tests.support.codabench_lab import task
from tests.support.waiting import eventually

QUEUES = {"main": {"maxRunning": 1}, "reviewed": {"policy": {"requireApproval": True}}}
QUICK = task(ingestion=None)


@pytest.mark.long
def test_a_site_moves_and_strands_no_entry(servers, open_lab, install, tmp_path):
    with servers.site() as site, open_lab(site, QUEUES) as lab:
        old, file = lab.release, tmp_path / "site.tar.gz"
        old.cli("block", "--queue", "main", "--participant", "9", "--message", "Sign the terms first.")
        wait, gate = site.gate()
        pending = lab.submit(QUICK, RESULT, queue="reviewed")
        running = lab.submit(task(ingestion=None, scoring=program(wait, SCORE)), RESULT)
        lab.run(running).running("scoring")
        waiting = lab.submit(QUICK, RESULT)
        lab.run(waiting).waits("Queued")
        lab.run(pending).reaches("AwaitingApproval")
        assert b"still open in Codabench: 3, of which 1 await a review" in old.cli("backup", file).stderr

        old.cli("pause", "--intake")
        eventually(lambda: not any(it["takes_entries"] for it in lab.health().values()))
        late, blocked = lab.submit(QUICK, RESULT), lab.submit(QUICK, RESULT, participant=9)
        gate.set()
        assert b"still open in Codabench: 1" in old.cli("pause", "--intake", "--wait").stderr
        old.cli("approve", lab.run(pending).name)
        old.cli("pause", "--intake", "--wait")
        done = old.cli("backup", file, "--force", "-o", "json")
        assert b"still open" not in done.stderr
        assert lab.names(late) == lab.names(blocked) == []
        moved_name = lab.run(running).name
        old.helm("uninstall", old.name)

        lab.release = new = install()
        new.cli("restore", file)
        new.install({"queues": old.values["queues"]})

        for entry in (pending, running, waiting, late):
            assert entry.wait_until_over().scores == [("accuracy", 1)]
        assert "Sign the terms first." in blocked.wait_until_over().details
        assert b"scoring" in new.cli("logs", moved_name).stdout
        new.cli("audit", "--verify", "--head", json.loads(done.stdout)["head"]["sha256"])
