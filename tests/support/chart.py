"""The chart as Helm renders it, with no cluster."""

import json

import yaml

from devcluster import tools
from devcluster.system import run
from tests.support.release import CHART


def rendered(*values):
    helm = tools.require("client") / "helm"
    settings = [f"--set-json={key}={json.dumps(it)}" for each in values for key, it in each.items()]
    return run(helm, "template", "codabench", CHART, *settings)


def objects(*values):
    return [
        it for it in yaml.load_all(rendered({"crds": {"install": False}}, *values), yaml.CSafeLoader) if it
    ]


def pods(*values):
    found = objects(*values)
    templates = [it["spec"]["template"] for it in found if "template" in it.get("spec", {})]
    templates += [it for it in found if it["kind"] == "Pod"]
    return {it["metadata"]["labels"]["app.kubernetes.io/component"]: it for it in templates}
