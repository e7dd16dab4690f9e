"""The chart's monitoring objects as Helm renders them, and the Prometheus programs that judge them."""

import json
import shutil
from pathlib import Path

import yaml

from devcluster import tools
from devcluster.system import run

ROOT = Path(__file__).resolve().parents[3]
EVERYTHING = tuple(f"monitoring.{part}.enabled=true" for part in ("serviceMonitor", "rules", "dashboard"))
A_QUEUE = "queues.lab.brokerUrl=pyamqp://user:password@broker.invalid/lab"


def program(name):
    return shutil.which(name) if tools.host_has_prometheus() else str(tools.require("monitoring") / name)


def rendered(namespace, *values):
    """By kind."""
    chart = ROOT / "helm/codabench-operator"
    options = [f"--namespace={namespace}", *(f"--set={value}" for value in values)]
    documents = yaml.safe_load_all(run(tools.require("client") / "helm", "template", "cb", chart, *options))
    return {
        document["kind"]: document
        for document in documents
        if document
        and document["metadata"].get("labels", {}).get("app.kubernetes.io/component") == "monitoring"
    }


def alerts(objects):
    return {
        rule["alert"]: rule
        for group in objects["PrometheusRule"]["spec"]["groups"]
        for rule in group["rules"]
    }


def dashboard(objects):
    (text,) = objects["ConfigMap"]["data"].values()
    return json.loads(text)


def queries(objects):
    return [target["expr"] for panel in dashboard(objects)["panels"] for target in panel.get("targets", ())]
