"""The archive's volume is lost, or a second gateway comes for it."""

import json

import pytest

from codabench_operator.client.kubectl import is_ready
from tests.support.specs import spec
from tests.support.volumes import lose_archive
from tests.support.waiting import eventually

PREDICTS = "print('said'); Path('/app/output/p').write_text('7')"


@pytest.fixture(scope="module")
def own(install_for_module):
    return install_for_module({"cache": {"enabled": False}})


def data(release, *command):
    return json.loads(release.cli(*command, "-o", "json").stdout)


def test_a_restore_after_a_lost_volume_brings_back_all_but_what_was_erased(own, tmp_path):
    live, deleted, erased = (own.submit(spec(PREDICTS)) for _ in range(3))
    unfinished = own.submit(spec("forever()"))
    for run in (live, deleted, erased):
        run.archived()
    unfinished.running("ingestion")
    receipt = data(own, "receipt", live.name, "--all")
    head = data(own, "backup", file := tmp_path / "backup.tar.gz")["head"]["sha256"]
    own.kubectl("delete", "submission", deleted.name, unfinished.name)
    own.cli("erase", erased.name, "--yes")
    lose_archive(own)

    restored = data(own, "restore", file)

    for run in (live, deleted):
        assert run.log("ingestion") == b"said\n"
        own.cli("get", run.name, "-d", tmp_path / run.name)
        assert (tmp_path / run.name / "predictions.zip").exists()
    assert data(own, "receipt", live.name, "--all") == receipt
    assert b"erased its logs" in own.cli("logs", erased.name).stderr
    listed = {it["name"]: it for it in data(own, "list")}
    assert listed[erased.name]["erased"]
    assert listed[unfinished.name]["reason"] == "OpenAtBackup"
    assert [it["name"] for it in restored["openRuns"]] == [unfinished.name]
    assert data(own, "audit", "--verify", "--head", head)["intact"]


def test_a_second_gateway_stays_unready_until_the_first_has_ended(own):
    first = own.pod("gateway")["metadata"]["name"]
    own.api.patch("deployments", "codabench-gateway", {"spec": {"replicas": 2}})
    before = own.submit(spec(PREDICTS))
    before.archived()
    eventually(lambda: own.api.items("events", fields="reason=ArchiveInUse"))
    assert [pod["metadata"]["name"] for pod in own.pods("gateway") if is_ready(pod)] == [first]
    head = data(own, "audit", "--verify")["head"]["sha256"]

    own.api.delete("pods", first)

    own.submit(spec(PREDICTS)).archived()
    own.scale("gateway", 1)
    assert data(own, "audit", "--verify", "--head", head)["intact"]
