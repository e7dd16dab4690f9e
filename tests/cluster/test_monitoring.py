"""A real Prometheus scrapes a real run, as the ServiceMonitor asks, and answers the chart's queries."""

import json
import math
import re
import subprocess
from contextlib import ExitStack, suppress

import pytest
import requests
import yaml

from codabench_operator.client.kubectl import Kubectl
from tests.support.broker import Broker
from tests.support.codabench_wire import free_port
from tests.support.release import ROOT
from tests.support.specs import spec
from tests.support.waiting import eventually
from tests.unit.monitoring import assets

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def site(cluster, install_for_module, tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as broker, cluster.expose(broker.port):
        yield install_for_module(
            {"queues": {"lab": {"brokerUrl": broker.new_queue().url(cluster.host_address)}}}
        )


@pytest.fixture(scope="module")
def objects(site):
    return assets.rendered(site.namespace, *assets.EVERYTHING, assets.A_QUEUE)


def scrape_config(site, monitor, tunnels):
    """What the Prometheus Operator makes of a ServiceMonitor, with port-forwards for the pods' addresses."""
    (endpoint,) = monitor["endpoints"]
    selector = ",".join(f"{key}={value}" for key, value in monitor["selector"]["matchLabels"].items())
    (service,) = site.api.items("services", selector)
    (port_name,) = (
        each["targetPort"] for each in service["spec"]["ports"] if each["name"] == endpoint["port"]
    )
    pods = site.api.items(
        "pods", ",".join(f"{key}={value}" for key, value in service["spec"]["selector"].items())
    )
    kubectl, targets = Kubectl({"namespace": site.namespace}), []
    for pod in pods:
        ports = {
            each["name"]: each["containerPort"] for each in pod["spec"]["containers"][0].get("ports", ())
        }
        if not (port := ports.get(port_name)):
            continue
        labels = pod["metadata"]["labels"]
        url = tunnels.enter_context(kubectl.forward(labels["app.kubernetes.io/component"], port))
        meta = {
            "__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", key): value for key, value in labels.items()
        }
        targets.append(
            {"targets": [url.removeprefix("http://")], "labels": {"namespace": site.namespace, **meta}}
        )
    relabelings = [
        {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in each.items()}
        for each in endpoint["relabelings"]
    ]
    return {
        "job_name": service["metadata"]["name"],
        "static_configs": targets,
        "relabel_configs": relabelings,
    }


@pytest.fixture(scope="module")
def ask(site, objects, storage, tmp_path_factory):
    """Queries a Prometheus that has watched a run download, lose a pod, score and upload."""
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in site.cluster.env().items():
            patch.setenv(name, value)
        scrape = scrape_config(site, objects["ServiceMonitor"]["spec"], stack)
        (folder / "prometheus.yml").write_text(
            yaml.safe_dump({"global": {"scrape_interval": "2s"}, "scrape_configs": [scrape]})
        )
        options = [
            f"--web.listen-address={address}",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
        ]
        server = stack.enter_context(subprocess.Popen([assets.program("prometheus"), *options], cwd=folder))
        stack.callback(server.kill)
        session = stack.enter_context(requests.Session())
        session.trust_env = False

        def ask(query):
            assert server.poll() is None
            with suppress(requests.ConnectionError):
                reply = session.get(f"http://{address}/api/v1/query", params={"query": query}, timeout=60)
                if reply.status_code != 503:  # still starting
                    assert reply.ok, reply.text
                    return [float(each["value"][1]) for each in reply.json()["data"]["result"]]
            return []

        eventually(lambda: ask("sum(up)") == [3] and ask("codabench_queue_connected") == [1])
        destinations, _ = storage.destinations(site, "predictions")
        ingestion = {"inputData": storage.source({"data": "1"}), "destinationsFrom": destinations}
        run = site.submit(spec("gate(); Path('/app/output/p').write_text('1')", ingestion=ingestion))
        run.running("ingestion")
        site.api.delete("pods", run.pod("ingestion")["metadata"]["name"], grace=0)
        run.running("ingestion", attempt=2)
        run.unblock("ingestion")
        assert run.scores() == {"ok": 1}
        yield ask


def test_every_dashboard_query_gives_numbers(site, objects, ask):
    queries = [
        query.replace("$namespace", site.namespace).replace("$__rate_interval", "10m")
        for query in assets.queries(objects)
    ]

    def blank():
        return [query for query in queries if not (found := ask(query)) or not all(map(math.isfinite, found))]

    eventually(lambda: not blank(), blank)
    variable = assets.dashboard(objects)["templating"]["list"][-1]["query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
    assert ask(f'{metric}{{{label}="{site.namespace}"}}')


def test_the_numbers_are_those_of_the_run(ask):
    expected = {
        'codabench_submissions{phase="Succeeded"}': 1,
        "sum(codabench_submissions)": 1,
        'sum(codabench_outcomes_total{reason="Succeeded"})': 1,
        "sum(codabench_retries_total)": 1,
        "codabench_wait_seconds_count": 1,
        "sum(codabench_cache_lookups_total)": 1,
        'codabench_sent_bytes_total{output="predictions"} > bool 0': 1,
        "codabench_queue_consumers": 1,
    }
    eventually(
        lambda: all(ask(query) == [value] for query, value in expected.items()),
        lambda: {q: ask(q) for q in expected},
    )


def test_alerts_read_series_that_exist_and_a_sound_site_is_not_down(objects, ask):
    for name, rule in assets.alerts(objects).items():
        for selector in re.findall(r"\w+\{.*?\}", rule["expr"]):
            assert ask(selector), selector
        if rule["labels"]["severity"] == "critical" and name != "CodabenchArchiveFilling":  # the host's disk
            assert ask(rule["expr"]) == [], name


def test_the_manual_lists_the_metrics_that_are_served(site):
    served = {name for part in ("controller", "gateway", "bridge") for name in site.metrics(part)}
    names = {
        re.sub(r"(_bucket|_sum|_count)?(\{.*)?$", "", name)
        for name in served
        if name.startswith("codabench_")
    }
    documented = set(re.findall(r"`(codabench_\w+)`", (ROOT / "docs/reference/metrics.md").read_text()))
    assert {name for name in names if not name.endswith("_created")} == documented


def test_doctor_sees_the_broker_too(site):
    found = json.loads(site.cli("doctor", "--no-trial", "-o", "json").stdout)
    assert [each["verdict"] for each in found if each["check"] == "queue lab"] == ["ok"]
