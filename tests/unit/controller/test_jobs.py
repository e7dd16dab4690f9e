"""The Jobs, the claim and the Secret that the controller builds, apart from their mounts."""

import pytest

from codabench_operator.controller.specs.jobs import saver_job, tokens, workspace_claim
from tests.unit.controller.builders import GPU, Scene, at_stage, container, pod_spec, requiring
from tests.unit.tables import table

STAGES = ["ingestion", "scoring"]
RESTRICTED = {"runs": {"restricted": True, "user": 1234}}
PROXIED = {"runs": {"proxy": {"https": "http://proxy.test:3128"}}}
NO_PRIVILEGES = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
SECCOMP = {"seccompProfile": {"type": "RuntimeDefault"}}
IN_ZONE = requiring({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]})
ON_NODE = requiring({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node"]}]})
KUEUE = "kueue.x-k8s.io/queue-name"

PROGRAMS = {
    "ingestion": (lambda: at_stage("ingestion"), "ingestion"),
    "the scorer": (lambda: at_stage("scoring"), "scoring"),
    "ingestion beside the scorer": (
        lambda: at_stage("scoring", ingestion={"duringScoring": True}),
        "ingestion",
    ),
    "a submission's own command": (
        lambda: Scene(ingest=None, runSubmissionCommand=True).ingested({"hasCommand": True}),
        "submission",
    ),
}


def environment(job, name):
    return {it["name"]: it.get("value", it.get("valueFrom")) for it in container(job, name)["env"]}


@table(("scene", "role"), PROGRAMS)
def test_a_program_has_no_token_and_no_privilege_and_runs_as_the_images_user(scene, role):
    job = scene().built_job()
    pod, program = pod_spec(job), container(job, role)
    assert (program["securityContext"], pod["securityContext"]) == (NO_PRIVILEGES, SECCOMP)
    assert "tokens" not in str(program) + str(pod["volumes"])
    assert not pod["automountServiceAccountToken"]
    assert not pod["enableServiceLinks"]
    # Any of these would let a program read the runner's environment, or reach the node.
    assert not pod.keys() & {"shareProcessNamespace", "hostPID", "hostIPC", "hostNetwork"}


@pytest.mark.parametrize("stage", STAGES)
def test_the_runner_starts_first_and_has_only_its_own_stages_token(stage):
    scene = at_stage(stage)
    job, secret = scene.built_job(), tokens(scene.submission)
    assert [it["name"] for it in pod_spec(job)["containers"]] == ["runner", stage]
    references = [it for it in environment(job, "runner").values() if "secretKeyRef" in it]
    assert references == [{"secretKeyRef": {"name": secret["metadata"]["name"], "key": stage}}]


def test_no_two_tokens_are_alike():
    made = [tokens(Scene().submission)["stringData"][stage] for stage in STAGES * 2]
    assert len(set(made)) == 4


def test_the_runner_is_root_with_three_capabilities():
    assert container(at_stage("ingestion").built_job(), "runner")["securityContext"] == {
        "runAsUser": 0,
        "runAsGroup": 0,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"], "add": ["CHOWN", "DAC_OVERRIDE", "FOWNER"]},
    }


@table("build", {"a stage": Scene.built_job, "the saver": lambda it: saver_job(it.submission, it.release)})
def test_restricted_mode_meets_pod_security_restricted(build):
    pod = pod_spec(build(at_stage("ingestion", RESTRICTED, volumes={"data": {"name": "a", "path": "b"}})))
    user = {"runAsNonRoot": True, "runAsUser": 1234, "runAsGroup": 1234, "fsGroup": 1234}
    assert pod["securityContext"].items() >= (SECCOMP | user).items()
    for it in (*pod.get("initContainers", ()), *pod["containers"]):
        assert it["securityContext"] in (NO_PRIVILEGES, NO_PRIVILEGES | {"readOnlyRootFilesystem": True})


@pytest.mark.parametrize("stage", STAGES)
def test_kubernetes_never_runs_a_program_twice_and_stops_it_only_long_after_its_limit(stage):
    job = at_stage(stage, **{stage: {"timeLimitSeconds": 100_000}}).built_job()
    assert (job["spec"]["backoffLimit"], pod_spec(job)["restartPolicy"]) == (0, "Never")
    # The deadline also covers `timeouts.preparation`, before the program and after it.
    assert pod_spec(job)["activeDeadlineSeconds"] >= 100_000 + 2 * 7200


@table(
    ("changes", "kept", "replaced"),
    {
        "the image's ENTRYPOINT": ({}, "command", "args"),
        "spec.entrypoint": ({"entrypoint": ["env"]}, "args", "command"),
    },
)
def test_the_shim_is_the_entrypoints_argument_unless_the_spec_replaces_that(changes, kept, replaced):
    program = container(at_stage("ingestion", **changes).built_job(), "ingestion")
    assert program[replaced][-1] == "/.codabench/shim.sh"
    assert kept not in program
    assert (program["image"], program["workingDir"]) == ("docker.io/library/python:3.11-slim", "/app/program")


@table(
    ("site", "changes", "name", "value"),
    {
        "no GPU hides them all": ({}, {}, "NVIDIA_VISIBLE_DEVICES", "void"),
        "a GPU": ({}, {"ingestion": {"resources": {"limits": {GPU: 1}}}}, "NVIDIA_VISIBLE_DEVICES", None),
        "the scorer's GPU": (
            {},
            {"scoring": {"resources": {"limits": {GPU: 1}}}},
            "NVIDIA_VISIBLE_DEVICES",
            "void",
        ),
        "a proxy": (PROXIED, {}, "https_proxy", "http://proxy.test:3128"),
        "a proxy in capitals": (PROXIED, {}, "HTTPS_PROXY", "http://proxy.test:3128"),
        "a proxy that is not set": (PROXIED, {}, "http_proxy", None),
        "no proxy without a network": (PROXIED, {"network": {"mode": "None"}}, "https_proxy", None),
        "the image's home": ({}, {}, "HOME", None),
        "a home in restricted mode": (RESTRICTED, {}, "HOME", "/tmp"),
    },
)
def test_a_programs_environment_follows_the_site_and_the_spec(site, changes, name, value):
    assert environment(at_stage("ingestion", site, **changes).built_job(), "ingestion").get(name) == value


@table(
    ("site", "changes", "mode"),
    {
        "by default": ({}, {}, "Internet"),
        "the spec closes it": ({}, {"network": {"mode": "None"}}, "None"),
        "the spec is confidential": ({}, {"confidential": True}, "None"),
        "the spec cannot open it": (
            {"policy": {"network": {"mode": "None"}}},
            {"network": {"mode": "Internet"}},
            "None",
        ),
        "an extra label cannot open it": (
            {"runs": {"labels": {"codabench.org/network": "Internet"}}},
            {"confidential": True},
            "None",
        ),
    },
)
def test_the_pod_has_the_label_of_its_network_policy_and_dns_only_if_that_is_open(site, changes, mode):
    template = at_stage("ingestion", site, **changes).built_job()["spec"]["template"]
    assert template["metadata"]["labels"]["codabench.org/network"] == mode
    assert template["spec"].get("dnsPolicy") == ("None" if mode == "None" else None)


def test_kueues_label_goes_on_the_job_alone_and_other_labels_of_the_submission_nowhere():
    scene = at_stage("ingestion", {"runs": {"labels": {KUEUE: "site", "team": "lab"}}})
    scene.submission.metadata.labels |= {KUEUE: "own", "app": "gateway"}
    job = scene.built_job()
    for metadata, queue in ((job["metadata"], "own"), (job["spec"]["template"]["metadata"], None)):
        assert [metadata["labels"].get(key) for key in (KUEUE, "team", "app")] == [queue, "lab", None]


@table(
    ("stage", "affinity", "expected"),
    {
        "ingestion goes anywhere": ("ingestion", None, {"nodeAffinity": {}}),
        "ingestion goes where the spec says": ("ingestion", IN_ZONE, IN_ZONE),
        "scoring follows the workspace": ("scoring", None, ON_NODE),
        "scoring has no other term, which would be an alternative": ("scoring", IN_ZONE, ON_NODE),
    },
)
def test_both_stages_run_on_one_node_which_the_scheduler_picks(stage, affinity, expected):
    pod = pod_spec(at_stage(stage, placement={"affinity": affinity}).built_job())
    del pod["affinity"]["podAntiAffinity"]
    assert pod["affinity"] == expected
    assert "nodeName" not in pod


def test_nodes_that_have_the_dataset_are_preferred_and_not_required():
    scene = at_stage("ingestion", placement={"affinity": IN_ZONE})
    affinity = pod_spec(scene.built_job(warm_nodes={"b", "a"}))["affinity"]["nodeAffinity"]
    preferred = affinity.pop("preferredDuringSchedulingIgnoredDuringExecution")
    assert [it["preference"] for it in preferred] == [
        {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["a", "b"]}]}
    ]
    assert affinity == IN_ZONE["nodeAffinity"]
    assert pod_spec(scene.built_job())["affinity"]["nodeAffinity"] == IN_ZONE["nodeAffinity"]


def test_the_saver_goes_to_the_workspaces_node_whatever_its_taints():
    scene = at_stage("scoring", placement={"affinity": IN_ZONE})
    pod = pod_spec(saver_job(scene.submission, scene.release))
    assert (pod["affinity"], pod["tolerations"]) == (ON_NODE, [{"operator": "Exists"}])


@pytest.mark.parametrize("stage", STAGES)
@table(
    ("changes", "field", "expected"),
    {
        "the site's selector": ({}, "nodeSelector", {"pool": "runs"}),
        "its own selector": ({"placement": {"nodeSelector": {"zone": "a"}}}, "nodeSelector", {"zone": "a"}),
        "the site's tolerations beside its own selector": (
            {"placement": {"nodeSelector": {"zone": "a"}}},
            "tolerations",
            [{"operator": "Exists"}],
        ),
        "the site's priority": ({}, "priorityClassName", "low"),
        "its own priority": ({"priorityClassName": "high"}, "priorityClassName", "high"),
        "the site's sandbox": ({}, "runtimeClassName", "gvisor"),
        "the logins of both": (
            {"imagePullSecrets": [{"name": "own"}]},
            "imagePullSecrets",
            [{"name": "site"}, {"name": "own"}],
        ),
    },
)
def test_the_site_fills_in_what_a_submission_leaves_out(stage, changes, field, expected):
    placement = {"nodeSelector": {"pool": "runs"}, "tolerations": [{"operator": "Exists"}]}
    site = {
        "defaults": {"placement": placement, "priorityClassName": "low"},
        "runs": {"runtimeClassName": "gvisor"},
        "imagePullSecrets": [{"name": "site"}],
    }
    assert pod_spec(at_stage(stage, site, **changes).built_job())[field] == expected


@table(
    ("name", "requests", "limits"),
    {
        "runner": ("runner", {"cpu": "20m", "memory": "64Mi"}, {"memory": "3Gi"}),
        "ingestion": (
            "ingestion",
            {"cpu": "1", "memory": "3Gi", "ephemeral-storage": "0"},
            {"memory": "8Gi", GPU: 1, "ephemeral-storage": str(1 << 30)},
        ),
        "scoring": (
            "scoring",
            {"cpu": "500m", "ephemeral-storage": "0"},
            {"memory": "2Gi", "ephemeral-storage": str(1 << 30)},
        ),
    },
)
def test_each_container_has_its_own_resources(name, requests, limits):
    scene = at_stage(
        "scoring",
        workspaceSize="1Gi",
        ingestion={"duringScoring": True, "resources": {"limits": {GPU: 1}}},
        scoring={"resources": {"limits": {"memory": "2Gi"}}},
    )
    assert container(scene.built_job(), name)["resources"] == {"requests": requests, "limits": limits}


@table(
    ("workspace", "changes", "size", "storage_class"),
    {
        # An empty class would ask for a volume without one, and not for the cluster's default.
        "the defaults": ({}, {}, "40Gi", None),
        "the site's": ({"size": "5Gi", "storageClassName": "fast"}, {}, "10Gi", "fast"),
        "no headroom": ({"size": "1500Mi", "headroomPercent": 0}, {}, "1500Mi", None),
        "its own size": ({"size": "5Gi"}, {"workspaceSize": "1Gi"}, "2Gi", None),
    },
)
def test_the_workspace_claim_has_the_size_and_class_that_were_asked_for(
    workspace, changes, size, storage_class
):
    scene = at_stage("ingestion", {"workspace": workspace}, **changes)
    assert workspace_claim(scene.submission, scene.settings)["spec"] == {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": size}},
    }


@table(
    ("build", "name"),
    {
        "the Job": (Scene.built_job, "s-scoring"),
        "the saver": (lambda it: saver_job(it.submission, it.release), "s-save"),
        "the claim": (lambda it: workspace_claim(it.submission, it.settings), "s-workspace"),
        "the Secret": (lambda it: tokens(it.submission), "s-tokens-uid"),
    },
)
def test_each_child_has_a_fixed_name_and_belongs_to_its_submission(build, name):
    metadata = build(at_stage("scoring"))["metadata"]
    (owner,) = metadata["ownerReferences"]
    assert (metadata["name"], owner["kind"], owner["uid"]) == (name, "Submission", "uid")
    assert metadata["labels"]["codabench.org/submission"] == "s"
