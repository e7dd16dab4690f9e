"""The default values, on a cluster whose network enforces nothing."""

import json

from tests.support.specs import spec


def test_runs_wait_and_everything_says_why_until_the_site_accepts_it(install):
    release = install({"cache": {"enabled": False}})
    release.kubectl("delete", "networkpolicies", "--all")
    run = release.submit(spec("print('started')"))

    assert "policy.network.mode: Unrestricted" in run.waits("NetworkNotIsolated")["publicMessage"]
    assert release.metrics("controller")["codabench_runs_not_isolated"] == 1
    tested = release.helm("test", release.name, "--logs", check=False)
    assert (tested.returncode, b"network.mode: Unrestricted" in tested.stdout) == (1, True), tested
    findings = json.loads(release.cli("doctor", "-o", "json", check=False).stdout)
    (network,) = (it for it in findings if it["check"] == "network")
    assert (network["verdict"], "Unrestricted" in network["fix"]) == ("fail", True)
    assert "startTime" not in run.status["stages"]["ingestion"]

    release.install({"policy": {"network": {"mode": "Unrestricted"}}})

    assert (run.scores(), run.status.get("retries", [])) == ({"ok": 1}, [])
    assert run.status["policy"]["network"] == {"mode": "Unrestricted"}
