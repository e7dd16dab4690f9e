import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.unit.monitoring.assets import (
    A_QUEUE,
    EVERYTHING,
    ROOT,
    alerts,
    dashboard,
    program,
    queries,
    rendered,
)

CASES = Path(__file__).with_name("alert_cases.yaml")


@pytest.fixture(scope="module")
def objects():
    return rendered("lab", *EVERYTHING, A_QUEUE, "monitoring.labels.release=prometheus")


def test_alerts_fire_when_they_should_and_not_before(objects, tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(objects["PrometheusRule"]["spec"]))
    shutil.copy(CASES, tmp_path)
    argv = [program("promtool"), "test", "rules", CASES.name]
    result = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_is_tested_and_in_the_manual(objects):
    for file in (CASES, ROOT / "docs/run/monitoring.md"):
        assert set(re.findall(r"Codabench[A-Z]\w+", file.read_text())) == alerts(objects).keys()


def test_nothing_is_installed_unless_asked_for():
    assert rendered("lab") == {}


def test_extra_labels_let_prometheus_and_grafana_find_the_objects(objects):
    assert objects.keys() == {"ServiceMonitor", "PrometheusRule", "ConfigMap"}
    assert {each["metadata"]["labels"]["release"] for each in objects.values()} == {"prometheus"}
    assert objects["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_a_second_release_without_queues_clashes_with_nothing_and_misses_no_bridge(objects):
    other = rendered("other", *EVERYTHING)
    assert "CodabenchBridgeDown" not in alerts(other)
    assert all('namespace="other"' in rule["expr"] for rule in alerts(other).values())
    assert other["ConfigMap"]["data"].keys().isdisjoint(objects["ConfigMap"]["data"])
    for key in ("uid", "title"):
        assert dashboard(other)[key] != dashboard(objects)[key]
    assert dashboard(other)["templating"]["list"][-1]["current"]["value"] == "other"


def test_every_dashboard_selector_keeps_to_the_chosen_namespace(objects):
    selectors = [
        found
        for query in queries(objects)
        for found in re.findall(r"\b(?:codabench_|process_|up)\w*\S*", query)
    ]
    assert len(selectors) > 30
    assert [each for each in selectors if '{namespace="$namespace"' not in each] == []


def test_a_backlog_that_is_left_on_the_broker_on_purpose_raises_no_alert(objects):
    shared = rendered("lab", *EVERYTHING, A_QUEUE, "queues.lab.shareBacklog=true")
    assert 'queue!~"lab"' in alerts(shared)["CodabenchQueueBacklog"]["expr"]
    assert 'queue!~""' in alerts(objects)["CodabenchQueueBacklog"]["expr"]
