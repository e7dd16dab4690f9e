"""The default values, on a cluster whose network enforces nothing."""

import json

import pytest

from tests.support.specs import spec
from tests.support.volumes import filled_claim


def test_runs_wait_and_everything_says_why_until_the_site_accepts_it(install):
    release = install({"cache": {"enabled": False}, "timeouts": {"isolation": 5}})
    release.kubectl("delete", "networkpolicies", "--all")
    run = release.submit(spec("print('started')"))
    with_data = spec(volumes={"data": {"name": filled_claim(release, "scans", {"a": "1"})}})
    waiting, closed = release.submit(with_data), release.submit(with_data | {"confidential": True})

    # Not even the image's ENTRYPOINT has seen the claim.
    waiting.waits("NetworkNotIsolated")
    closed.failure("NetworkNotIsolated", "Cluster")
    for each in (waiting, closed):
        assert all("waiting" in it["state"] for it in each.pod("ingestion")["status"]["containerStatuses"])

    assert "policy.network.mode: Unrestricted" in run.waits("NetworkNotIsolated")["publicMessage"]
    assert release.metrics("controller")["codabench_runs_not_isolated"] == 2
    tested = release.helm("test", release.name, "--logs", check=False)
    assert (tested.returncode, b"network.mode: Unrestricted" in tested.stdout) == (1, True), tested
    findings = json.loads(release.cli("doctor", "-o", "json", check=False).stdout)
    (network,) = (it for it in findings if it["check"] == "network")
    assert network["verdict"] == "fail"
    assert "Unrestricted" in network["fix"]
    assert "startTime" not in run.status["stages"]["ingestion"]

    release.install({"policy": {"network": {"mode": "Unrestricted"}}})

    release.helm("test", release.name, "--logs")
    assert waiting.scores() == {"ok": 1}
    assert (run.scores(), run.status.get("retries", [])) == ({"ok": 1}, [])
    assert run.status["policy"]["network"] == {"mode": "Unrestricted"}

    opening = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 53}]}]}
    release.api.create("networkpolicies", {"metadata": {"name": "allow-dns"}, "spec": opening})
    assert "allow-dns" in release.submit(spec(confidential=True)).failure("NetworkNotIsolated", "Cluster")


@pytest.mark.long
def test_doctor_says_so_on_a_site_that_has_one_turn(install):
    release = install(
        {"cache": {"enabled": False}, "timeouts": {"isolation": 1}, "limits": {"maxRunning": 1}}
    )
    release.kubectl("delete", "networkpolicies", "--all")
    findings = json.loads(release.cli("doctor", "-o", "json", check=False).stdout)
    assert [it["verdict"] for it in findings if it["check"] == "network"] == ["fail"]
