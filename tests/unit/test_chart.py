"""What the chart renders, including with each platform's values from the manual."""

import re
from itertools import product

import pytest
import yaml

from codabench_operator.config.settings import Settings
from devcluster import ClusterError
from tests.support.chart import objects, pods, rendered
from tests.support.release import ROOT

QUEUE = {"queues": {"lab": {"brokerUrl": "pyamqp://user:password@broker.test/lab"}}}
PAGE = (ROOT / "docs/run/platforms.md").read_text()
PLATFORMS = {
    section.partition("\n")[0]: re.findall(r"```yaml\n(.*?)```", section, re.S)
    for section in PAGE.split("\n## ")[1:]
}


@pytest.mark.parametrize("platform", ["k3s", "GKE", "EKS", "AKS", "OpenShift", "Talos", "Argo CD"])
def test_a_platforms_values_render_and_change_something(platform):
    values = [
        yaml.safe_load(block) for block in PLATFORMS[platform] if not block.startswith("# Not chart values")
    ]
    assert values
    for each in values:
        assert rendered(each) != rendered()


def checksums(*values):
    return {
        it["metadata"]["annotations"].get("codabench.org/settings-checksum") for it in pods(*values).values()
    }


def test_only_the_limits_that_the_services_watch_change_without_a_restart():
    watched = {"maxRunning": 3, "maxRunningPerParticipant": 1}
    queue = {**QUEUE["queues"]["lab"], **watched, "priority": 2, "shareBacklog": True}
    assert checksums({"queues": {"lab": queue}, "limits": watched}) == checksums(QUEUE)
    assert checksums(QUEUE, {"limits": {"retries": 1}}) != checksums(QUEUE)

    settings = Settings.model_validate(QUEUE)
    settings.adopt_limits(wanted := Settings.model_validate({"queues": {"lab": queue}, "limits": watched}))
    assert settings == wanted


def test_images_are_pulled_wherever_a_queue_may_run():
    lab = QUEUE["queues"]["lab"]
    gpu = {
        "placement": {"nodeSelector": {"pool": "gpu"}},
        "ingestion": {"resources": {"limits": {"nvidia.com/gpu": 1}}},
    }
    images = ["registry.test/a:1", "registry.test/b:2"]
    found = pods({"queues": {"lab": lab, "gpu": lab | gpu}, "prePull": {"images": images}})
    pullers = [pod["spec"] for component, pod in found.items() if component.startswith("prepull")]
    placements = [(it.get("nodeSelector"), it.get("tolerations")) for it in pullers]
    on_gpus = {"pool": "gpu"}, [{"key": "nvidia.com/gpu", "operator": "Exists"}]
    assert sorted(placements, key=str) == [(None, None), on_gpus]
    assert [[each["image"] for each in it["containers"]] for it in pullers] == [images] * 2


def test_two_renderings_are_alike():
    assert rendered(QUEUE) == rendered(QUEUE)


def test_every_pod_stays_out_of_a_mesh():
    found = pods(QUEUE)
    assert found.keys() == {"controller", "gateway", "bridge", "evictor", "selftest", "uninstall"}
    for pod in found.values():
        assert pod["metadata"]["labels"]["sidecar.istio.io/inject"] == "false"
        assert pod["metadata"]["annotations"]["linkerd.io/inject"] == "disabled"


def test_no_pod_asks_for_a_uid_where_they_are_assigned():
    assert not re.search("runAsUser|runAsGroup|fsGroup'", str(pods(QUEUE, {"assignedUids": True})))


@pytest.mark.parametrize(
    ("runs", "caches"),
    [
        ({"runtimeClassName": "nvidia"}, True),
        ({"runtimeClassName": "gvisor"}, False),
        ({"runtimeClassName": "crun", "sandboxed": "Never"}, True),
        ({"runtimeClassName": "nvidia-kata", "sandboxed": "Always"}, False),
    ],
)
def test_only_a_sandbox_turns_the_cache_off(runs, caches):
    assert ("evictor" in pods({"runs": runs})) is caches


def test_the_evictors_can_be_kept_off_nodes():
    evictor = pods({"evictor": {"nodeSelector": {"pool": "runs"}, "tolerations": []}})["evictor"]["spec"]
    assert (evictor["nodeSelector"]["pool"], evictor["tolerations"]) == ("runs", [])


def test_an_address_of_a_name_server_is_open_on_port_53_alone():
    (policy,) = (it for it in objects() if it["metadata"]["name"] == "codabench-internet")
    ports = {
        rule["to"][0]["ipBlock"]["cidr"]: {port["port"] for port in rule["ports"]}
        for rule in policy["spec"]["egress"]
        if "ports" in rule and "ipBlock" in rule["to"][0]
    }
    assert ports == {"169.254.20.10/32": {53}}


SCANS = {"input": {"name": "scans", "path": "images"}, "reference": {"name": "scans", "path": "labels"}}


@pytest.mark.parametrize(
    ("datasets", "listed", "words"),
    [
        ({"dev": SCANS}, ["final"], "lists final, which is not among the datasets: dev"),
        ({"dev": {"policy": {"confidential": False}}}, [], "needs input, reference or both"),
        ({"dev": {**SCANS, "input": {"name": "scans"}}}, [], "could read its reference scans/labels"),
        ({"dev": {**SCANS, "input": {"name": "scans", "path": "./labels/"}}}, [], "could read its reference"),
        ({"dev": {**SCANS, "input": {"name": "scans", "path": "images/.."}}}, [], "dev/input/path"),
        ({"Dev": SCANS}, [], "Dev"),
    ],
)
def test_a_dataset_that_cannot_be_right_is_refused(datasets, listed, words):
    queue = {**QUEUE["queues"]["lab"], "datasets": listed}
    with pytest.raises(ClusterError, match=words):
        rendered({"datasets": datasets, "queues": {"lab": queue}})


def test_no_account_of_the_charts_can_approve():
    accounts = {it["metadata"]["name"] for it in objects(QUEUE) if it["kind"] == "ServiceAccount"}
    verbs = [
        set(rule["verbs"])
        for it in objects(QUEUE)
        if it["kind"] == "Role" and it["metadata"]["name"] in accounts
        for rule in it["rules"]
        if rule["resources"] == ["submissions"] and {"create", "patch"} & set(rule["verbs"])
    ]
    assert len(verbs) == 4
    assert all("submit" in it and not it & {"update", "review"} for it in verbs)


@pytest.mark.parametrize("stage", ["setup", "rehearsal", "ingestion"])
def test_only_the_scorers_variables_may_come_from_a_secret(stage):
    env = {"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "key"}}}]}
    lab = QUEUE["queues"]["lab"] | {"rehearsal": True, "scoring": env}
    assert rendered({"queues": {"lab": lab}, "defaults": {"scoring": env}})
    for values in ({"queues": {"lab": lab | {stage: env}}}, {"defaults": {stage: env}}):
        with pytest.raises(ClusterError, match=f"{stage}.env: KEY comes from a Secret"):
            rendered(values)


def test_the_manual_lists_every_kind_of_cluster_wide_object():
    found = filter(None, yaml.load_all(rendered(QUEUE), yaml.CSafeLoader))
    kinds = {it["kind"] for it in found if "namespace" not in it["metadata"]}
    section = (ROOT / "docs/run/install.md").read_text().partition("## Cluster-wide objects")[2]
    assert kinds == set(re.findall(r"`([A-Z]\w+)`", section.partition("\n## ")[0]))


def test_a_host_has_every_right_that_the_other_roles_give():
    rights = {
        it["metadata"]["name"]: {
            right for rule in it["rules"] for right in product(rule["resources"], rule["verbs"])
        }
        for it in objects()
        if it["kind"] == "Role"
    }
    for role in ("auditor", "viewer", "reviewer", "submitter", "user"):
        assert rights[f"codabench-{role}"] <= rights["codabench-host"]
