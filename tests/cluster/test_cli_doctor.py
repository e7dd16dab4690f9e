import json

import pytest

from tests.support.release import ENFORCED


def findings(release, *options, code):
    done = release.cli("doctor", "-o", "json", *options, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return {each["check"]: each for each in json.loads(done.stdout)}


def verdicts(found):
    return {check: each["verdict"] for check, each in found.items()}


def test_the_strictest_site_passes_and_keeps_no_trial(install):
    release = install({"policy": {"confidential": True, "requireApproval": True}}, labels=ENFORCED)
    found = verdicts(findings(release, code=0))
    assert found.pop("archive") in ("ok", "warn")  # it is on the host's own disk, however full that is
    passed = ("crd", "controller", "gateway", "workspaces", "gpus", "trial run", "network")
    assert found == {**dict.fromkeys(passed, "ok"), "queues": "skip"}
    assert all("deletionTimestamp" in each["metadata"] for each in release.api.items("submissions"))


@pytest.mark.long
def test_each_fault_of_a_site_comes_with_its_fix(install):
    queue = {
        "brokerUrl": "pyamqp://user:password@127.0.0.1:1/lab",  # the bridge's own pod, where nothing listens
        "policy": {"confidential": True},
        "ingestion": {"resources": {"limits": {"nvidia.com/gpu": 64}}},
    }
    release = install({"queues": {"lab": queue}, "timeouts": {"isolation": 1}})
    found = findings(release, code=1)
    undoes = {check: each["mend"] for check, each in found.items() if each["verdict"] == "fail"}
    assert undoes.keys() == {"gpus", "queue lab", "network"}
    assert "device plugin" in undoes["gpus"]
    assert "queues.lab.brokerUrl" in undoes["queue lab"]
    assert "enforces NetworkPolicy" in undoes["network"]
    assert found["trial run"]["verdict"] == "ok"

    release.scale("controller", 0)
    report = release.cli("doctor", check=False).stdout.decode()
    assert "fail  controller    has no pod\n                    Fix: " in report
    assert "skip  trial run" in report

    elsewhere = release.run("kubectl", "codabench", "doctor", "-n", "kube-public", check=False)
    assert (elsewhere.returncode, b"Name its namespace with -n" in elsewhere.stdout) == (1, True)
