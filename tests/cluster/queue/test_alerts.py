"""The chart's alerts, on the metrics of a real release: first a busy and healthy one, then a broken one."""

import json
import subprocess
import time

import pytest
import yaml

from tests.support.codabench import PREDICT, RESULT, program
from tests.support.codabench_lab import task
from tests.support.resources import quota
from tests.support.specs import spec
from tests.support.volumes import on_volume
from tests.support.waiting import eventually
from tests.unit.monitoring import assets

pytestmark = pytest.mark.long

SERVICES = ("controller", "gateway", "bridge")
MINUTES = 25 * 60  # longer than any rule waits


@pytest.fixture(scope="module")
def lab(servers, open_lab):
    values = {"limits": {"maxRunning": 1}, "archive": {"size": "16Mi", "outputQuota": "200Ki"}}
    with servers.site() as site, open_lab(site, {"main": {}, "other": {}}, **values) as lab:
        yield lab


@pytest.fixture(scope="module")
def objects(lab):
    return assets.rendered(lab.release.namespace, *assets.EVERYTHING, assets.A_QUEUE)


def scrape(release):
    """Each series with the labels that the ServiceMonitor adds."""
    samples = {}
    for component in SERVICES:
        target = f'namespace="{release.namespace}",job="codabench-operator",component="{component}"'
        served = release.metrics(component) if release.pods(component) else {}
        for series, value in {**served, "up": float(bool(served))}.items():
            name, _, labels = series.removesuffix("}").partition("{")
            if name == "up" or (name.startswith("codabench_") and not name.endswith(("_created", "_bucket"))):
                samples[f"{name}{{{target}{labels and ','}{labels}}}"] = value
    return samples


@pytest.fixture
def assert_firing(lab, objects, tmp_path):
    """Has Prometheus judge the site as if it stayed as it is, with its counters growing as they have."""
    before = scrape(lab.release)

    def check(expected):
        series = []
        for name, value in scrape(lab.release).items():
            growth = max(value - before.get(name, 0), 0) if "_total{" in name else 0
            series.append({"series": name, "values": f"{value:f}+{growth:f}x{MINUTES}"})
        samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]
        query = 'group by (alertname) (ALERTS{alertstate="firing"})'
        case = {"expr": query, "eval_time": f"{MINUTES}m", "exp_samples": samples}
        test = {"interval": "1m", "input_series": series, "promql_expr_test": [case]}
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump(objects["PrometheusRule"]["spec"]))
        cases = {"rule_files": ["rules.yaml"], "evaluation_interval": "5m", "tests": [test]}
        (tmp_path / "cases.yaml").write_text(json.dumps(cases))
        argv = [assets.program("promtool"), "test", "rules", "cases.yaml"]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)

    def assert_firing(*expected):
        eventually(lambda: check(expected).returncode == 0, lambda: check(expected).stderr, deadline=120)
        return set(expected)

    return assert_firing


def test_no_alert_fires_on_a_healthy_site_with_a_backlog(lab, assert_firing):
    lab.scored(lab.submit(task(ingestion=None), RESULT))
    lab.reported(lab.submit(task(ingestion=None), b"a participant's mistake"))
    wait, _ = lab.site.gate()
    entries = [lab.submit(task(ingestion=program(wait, PREDICT))) for _ in range(4)]
    eventually(lambda: sorted(it.row.status for it in entries) == ["Preparing"] * 3 + ["Running"])

    assert_firing()

    for entry in entries:
        entry.cancel()
    for entry in entries:
        lab.reported(entry)


def test_every_alert_fires_on_a_broken_site(lab, objects, servers, assert_firing):
    release = lab.release
    release.kubectl("delete", "networkpolicies", "--all")
    exposed = release.submit(spec())
    exposed.waits("NetworkNotIsolated")
    seen = assert_firing("CodabenchNetworkNotIsolated")
    release.kubectl("delete", "submission", exposed.name)
    release.install()

    lab.unreported()
    urls = release.secret(
        {"scoring.stdout": f"http://storage.test/log?Signature=a&Expires={time.time() + 3600:.0f}"}
    )
    reviewed = spec(None, requireApproval=True, scoring={"destinationsFrom": {"secretName": urls}})
    release.submit(reviewed).reaches("AwaitingApproval")
    predicts = "Path('/app/output/p').write_bytes(os.urandom(180_000))"
    release.submit(spec(predicts)).archived()
    full = release.submit(spec(predicts))
    full.until(lambda status: status.get("workspace", {}).get("state") == "Kept", may_end=True)
    release.submit(spec(priorityClassName="absent")).failure("AdmissionRefused", "Cluster")
    lab.queues["main"].send_raw(b"nonsense")
    servers.broker.manage("DELETE", f"vhosts/{lab.queues['other'].vhost}")
    release.submit(spec(placement={"nodeSelector": {"no": "such"}})).waits("Unschedulable")
    release.submit(spec("print('x' * 14_000_000)")).archived()
    on_volume(release, "codabench-archive", "chmod", "a-w")
    with quota(release, {"count/submissions.codabench.org": 0}):
        for _ in range(12):  # more than the bridge prefetches
            lab.submit()
        release.kubectl("delete", "rolebinding", "codabench-controller")
        release.api.patch("submissions", full.name, {"metadata": {"labels": {"touched": "yes"}}})
        others = (name for name in assets.alerts(objects) if not (name in seen or name.endswith("Down")))
        seen |= assert_firing(*others)

    for component in SERVICES:
        release.api.patch("deployments", f"{release.name}-{component}", {"spec": {"replicas": 0}})
    eventually(lambda: not any(map(release.pods, SERVICES)))
    seen |= assert_firing(*(f"Codabench{component.title()}Down" for component in SERVICES))
    assert seen == assets.alerts(objects).keys()
