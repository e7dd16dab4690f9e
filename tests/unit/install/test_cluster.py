"""The values that `install` chooses for each kind of cluster."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.client.doctor import gpus
from codabench_operator.client.install import cluster
from codabench_operator.client.install.choices import leaves, nested
from codabench_operator.client.install.sizing import Size
from codabench_operator.config.values import Values
from tests.support.seeding import seeded
from tests.unit.install.builders import GPU, dotted, node, storage_class, survey

NVIDIA = [{"metadata": {"name": "nvidia"}, "handler": "nvidia"}]
INGESTION = "defaults.ingestion.resources"


def chosen(found, gpu=None, own=None):
    choices = cluster.choose(found, gpu, leaves(own or {}))
    assert choices.obstacles == []
    return dotted(choices.values)


def test_one_gpu_machine_with_k3s():
    dns = {"clusterIPs": ["10.43.0.10"], "selector": {"k8s-app": "kube-dns"}}
    services = [{"metadata": {"namespace": "kube-system"}, "spec": dns}]
    found = survey(node(gpus=1), runtime_classes=NVIDIA, services=services, name_servers=["10.43.0.10"])
    assert chosen(found, GPU) == {
        "runs.runtimeClassName": "nvidia",
        f"{INGESTION}.requests.cpu": "10",
        f"{INGESTION}.requests.memory": "37Gi",
        f"{INGESTION}.limits.memory": "56Gi",
        f"{INGESTION}.limits.{GPU}": 1,
        "defaults.scoring.resources.requests.cpu": "5",
        "defaults.scoring.resources.requests.memory": "18Gi",
        "defaults.scoring.resources.limits.memory": "56Gi",
        f"defaults.scoring.resources.limits.{GPU}": 1,
        "limits.maxRunning": 1,
    }


@pytest.mark.parametrize(
    ("nodes", "cpu", "running"),
    [
        ([node(2, 8)], "1", 1),
        ([node(64, 256)], "4", 15),
        ([node(64, 32)], "21", 3),
        ([node(2, 4), node(), node()], "5", 6),
        ([node(32, 256, gpus=4), node(16, 64, gpus=1), node(64, 256)], "7", 5),
        ([node(), node(taints=[("node-role.kubernetes.io/control-plane", "")])], "5", 3),
    ],
)
def test_the_nodes_are_divided_among_runs(nodes, cpu, running):
    values = chosen(survey(*nodes))
    assert (values[f"{INGESTION}.requests.cpu"], values["limits.maxRunning"]) == (cpu, running)


@seeded
@given(st.integers(1, 256), st.integers(2, 2048), st.integers(0, 16))
def test_as_many_runs_as_may_start_fit_the_node(cpu, memory, count):
    machine = node(cpu, memory, gpus=count)
    values = Values.model_validate(nested(cluster.choose(survey(machine), None, {}).values))
    ingestion, scoring = (
        Size.of(values.role_defaults(it).resources.requests) for it in ("ingestion", "scoring")
    )
    room = Size.of(machine["status"]["allocatable"])
    assert room.holds(ingestion) >= values.limits.max_running >= 1
    assert room.holds(ingestion.plus(scoring))
    assert not count or values.limits.max_running <= count
    assert {it.verdict for it in gpus.check(values, [machine])} == {"ok"}


def test_system_pods_and_the_hosts_own_requests_count():
    pod = {"spec": {"nodeName": "node", "containers": [{"resources": {"requests": {"cpu": "5"}}}, {}]}}
    own = {"defaults": {"ingestion": {"resources": {"requests": {"cpu": 2, "memory": "1Gi"}}}}}
    assert chosen(survey(system_pods=[pod]), own=own)["limits.maxRunning"] == 5


def test_an_autoscaler_keeps_room_to_grow():
    assert "limits.maxRunning" not in chosen(survey(autoscaled=True))
    assert chosen(survey(autoscaled=True), GPU)[f"{INGESTION}.limits.{GPU}"] == 1


def test_the_gpu_is_the_one_that_is_offered_unless_the_worker_used_none():
    assert f"{INGESTION}.limits.amd.com/gpu" in chosen(survey(node(gpus=1, resource="amd.com/gpu")))
    shared = survey(node(gpus=2, resource="nvidia.com/gpu.shared"))
    assert f"{INGESTION}.limits.nvidia.com/gpu.shared" in chosen(shared, GPU)
    assert "nvidia" not in str(chosen(survey(node(gpus=1), runtime_classes=NVIDIA), ""))


def test_a_runtime_class_that_the_nodes_lack_is_not_used():
    found = survey(node(gpus=1, runtimeHandlers=[{"name": "runc"}]), runtime_classes=NVIDIA)
    assert "runs.runtimeClassName" not in chosen(found)


def test_only_the_taints_of_gpus_are_tolerated():
    taints = (GPU, "present"), (GPU, "true"), ("sku", "gpu"), ("team", "other")
    values = chosen(survey(*(node(gpus=1, taints=[it]) for it in taints)))
    tolerations = [{"key": GPU, "operator": "Exists"}, {"key": "sku", "value": "gpu"}]
    assert (values["defaults.placement.tolerations"], values["limits.maxRunning"]) == (tolerations, 3)


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (survey(), "device plugin"),
        (survey(node(gpus=1, taints=[("team", "other")])), "such as team"),
        (survey(node(gpus=1), storage_classes=[]), "volume provisioner"),
    ],
)
def test_a_cluster_on_which_no_run_could_work_is_refused(found, words):
    (obstacle,) = cluster.choose(found, GPU, {}).obstacles
    assert words in obstacle


def test_the_hosts_own_toleration_opens_a_node():
    own = {"defaults": {"placement": {"tolerations": [{"key": "team", "operator": "Exists"}]}}}
    assert chosen(survey(node(gpus=2, taints=[("team", "other")])), own=own)["limits.maxRunning"] == 2


@pytest.mark.parametrize(
    ("default", "values"),
    [
        (True, {"workspace.storageClassName": "late"}),
        (False, {"workspace.storageClassName": "late", "archive.storageClassName": "late"}),
    ],
)
def test_workspaces_get_a_class_that_binds_on_first_use(default, values):
    classes = [
        storage_class("early", default=default, volumeBindingMode="Immediate"),
        storage_class("by-hand", provisioner="kubernetes.io/no-provisioner"),
        storage_class("late"),
    ]
    assert chosen(survey(storage_classes=classes)) == chosen(survey()) | values


DNS = {"metadata": {"namespace": "dns"}, "spec": {"clusterIPs": ["10.0.0.10"], "selector": {"app": "dns"}}}
DNS_PODS = {
    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "dns"}},
    "podSelector": {"matchLabels": {"app": "dns"}},
}
CACHE = {"metadata": {"labels": {"k8s-app": "node-local-dns"}}, "spec": {"hostNetwork": True}}
ADDRESSES = [{"type": "InternalIP", "address": it} for it in ("10.0.0.1", "192.88.99.1", "2001:db8::1")]


@pytest.mark.parametrize(
    ("fields", "values"),
    [
        ({"api_groups": ["security.openshift.io"]}, {"assignedUids": True}),
        (
            {"namespace": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}},
            {"runs.restricted": True},
        ),
        ({"name_servers": ["169.254.20.10"]}, {}),
        ({"name_servers": ["169.254.169.254"]}, {}),
        (
            {"name_servers": ["169.254.25.10"]},
            {"networkPolicy.dns": [{"ipBlock": {"cidr": "169.254.25.10/32"}}]},
        ),
        ({"name_servers": ["10.0.0.10"], "services": [DNS]}, {"networkPolicy.dns": [DNS_PODS]}),
        (
            {"name_servers": ["10.0.0.10"], "services": [DNS], "system_pods": [CACHE]},
            {"networkPolicy.dns": [DNS_PODS, {"ipBlock": {"cidr": "10.0.0.10/32"}}]},
        ),
        (
            {"nodes": [node(), node(arch="arm64")]},
            {"defaults.placement.nodeSelector.kubernetes.io/arch": "amd64"},
        ),
        ({"nodes": [node(addresses=ADDRESSES)]}, {"networkPolicy.extraBlockedCidrs": ["192.88.99.1/32"]}),
    ],
)
def test_a_platform_gets_its_own_values(fields, values):
    assert chosen(survey(**fields)) == chosen(survey()) | values
