import json

import pytest

from tests.support.volumes import filled_claim


def findings(release, *options, code):
    done = release.cli("doctor", "-o", "json", *options, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return {each["check"]: each for each in json.loads(done.stdout)}


def verdicts(found):
    return {check: each["verdict"] for check, each in found.items()}


@pytest.mark.long
def test_the_strictest_site_passes_and_keeps_no_trial(install):
    release = install({"policy": {"confidential": True, "requireApproval": True}})
    found = verdicts(findings(release, code=0))
    assert found.pop("archive") in ("ok", "warn")  # it is on the host's own disk, however full that is
    passed = (
        "crd",
        "login",
        "controller",
        "gateway",
        "workspaces",
        "gpus",
        "trial run",
        "processes",
        "network",
    )
    assert found == {**dict.fromkeys(passed, "ok"), "queues": "skip", "dns": "skip", "cache": "skip"}
    assert all("deletionTimestamp" in each["metadata"] for each in release.api.items("submissions"))


@pytest.mark.long
def test_a_name_server_that_the_policy_leaves_out_is_found(install):
    elsewhere = {
        "networkPolicy": {"dns": [{"ipBlock": {"cidr": "192.0.2.53/32"}}]},
        "cache": {"enabled": False},
    }
    found = findings(install(elsewhere), code=1)
    assert [check for check, each in found.items() if each["verdict"] == "fail"] == ["dns"]
    assert "networkPolicy.dns" in found["dns"]["fix"]


@pytest.mark.long
def test_each_fault_of_a_site_comes_with_its_fix(install):
    queue = {
        "brokerUrl": "pyamqp://user:password@127.0.0.1:1/lab",  # the bridge's own pod, where nothing listens
        "policy": {"confidential": True},
        "ingestion": {"resources": {"limits": {"nvidia.com/gpu": 64}}},
    }
    typo = {"brokerUrl": queue["brokerUrl"], "volumes": {"data": {"name": "scans", "path": "imgaes"}}}
    site = {"timeouts": {"isolation": 1}, "policy": {"network": {"mode": "Unrestricted"}}}
    release = install({"queues": {"lab": queue, "typo": typo}, **site})
    release.kubectl("delete", "networkpolicies", "--all")  # Some clusters enforce them in every namespace.
    filled_claim(release, "scans", {"images/a": "1"})
    found = findings(release, code=1)
    undoes = {check: each["mend"] for check, each in found.items() if each["verdict"] == "fail"}
    assert undoes.keys() == {"gpus", "queue lab", "queue typo", "network", "trial typo"}
    assert "device plugin" in undoes["gpus"]
    assert "queues.lab.brokerUrl" in undoes["queue lab"]
    assert "enforces NetworkPolicy" in undoes["network"]
    assert "no folder 'imgaes'" in found["trial typo"]["message"]
    assert {found[check]["verdict"] for check in ("trial run", "dns", "cache", "claim scans")} == {"ok"}

    release.scale("controller", 0)
    report = release.cli("doctor", check=False).stdout.decode()
    assert "fail  controller    has no pod\n                    Fix: " in report
    assert "skip  trial run" in report

    elsewhere = release.run("kubectl", "codabench", "doctor", "-n", "kube-public", check=False)
    assert elsewhere.returncode == 1
    assert b"Name its namespace with -n" in elsewhere.stdout
