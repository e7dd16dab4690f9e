"""The cluster takes things away, or will not give them."""

import json

import pytest

from tests.support.admission import add_sidecar, changing_pods
from tests.support.resources import one_device, priority_class, quota
from tests.support.specs import program, spec
from tests.support.volumes import filled_claim, on_volume
from tests.support.waiting import eventually

# Says whether its folder was clean, so that a second attempt can be checked.
WAITS = "print('clean:', not os.listdir('/app/output')); Path('/app/output/half').touch(); gate()"
TIMEOUTS = {"unschedulable": 3, "storage": 3}


@pytest.fixture(scope="module")
def own(install_for_module):
    values = {"timeouts": TIMEOUTS, "limits": {"retries": 2}, "cleanup": {"afterSeconds": 0}}
    return install_for_module({**values, "cache": {"enabled": False}})


def evict(run, stage):
    name = run.pod(stage)["metadata"]["name"]
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    run.api.call("POST", "pods", f"{name}/eviction", json=body)


def delete_job(run, stage):
    run.api.delete("jobs", run.status["stages"][stage]["job"])


def delete_pod_by_force(run, stage):
    run.api.delete("pods", run.pod(stage)["metadata"]["name"], grace=0)


def delete_workspace(run, stage):
    run.api.delete("persistentvolumeclaims", run.status["workspace"]["claimName"])


def started(run, stage, attempt=1):
    run.running(stage, attempt)
    eventually(lambda: len(run.children("pods", stage)) == 1 and "clean" in run.pod_log(stage))


@pytest.mark.parametrize(
    ("stage", "fault", "words"),
    [
        ("ingestion", evict, "EvictionByEvictionAPI"),
        pytest.param("ingestion", delete_workspace, "workspace claim", marks=pytest.mark.long),
        pytest.param("scoring", delete_job, "was deleted", marks=pytest.mark.long),
        pytest.param("scoring", delete_pod_by_force, "was deleted", marks=pytest.mark.long),
    ],
)
def test_a_transient_fault_gets_a_new_attempt_on_clean_folders(own, stage, fault, words):
    run = own.submit(spec(WAITS) if stage == "ingestion" else spec(None, f"{WAITS}; score(ok=1)"))
    started(run, stage)
    fault(run, stage)
    started(run, stage, attempt=2)
    run.unblock(stage)
    assert run.scores() == {"ok": 1}
    (retry,) = run.status["retries"]
    assert words in retry["message"]
    assert [run.log(stage, "stdout", "--attempt", attempt) for attempt in "12"] == [b"clean: True\n"] * 2
    kinds = ("jobs", "pods", "persistentvolumeclaims", "secrets")
    eventually(lambda: not any(map(run.children, kinds)), own.describe)


@pytest.mark.long
def test_retries_are_bounded_and_the_cluster_takes_the_blame(own):
    run = own.submit(spec(WAITS))
    for attempt in (1, 2, 3):
        started(run, "ingestion", attempt)
        evict(run, "ingestion")
    assert "No retries are left" in run.failure("PodLost", "Cluster")


@pytest.mark.long
def test_predictions_that_an_interrupted_scorer_changed_are_made_again(own):
    spoil = (
        "print('clean'); was = Path('/app/input/res/p').read_text(); open('/app/input/res/p', 'a').write('0')"
    )
    run = own.submit(
        spec("Path('/app/output/p').write_text('1')", f"{spoil}; print('done'); gate(); score(p=was)")
    )
    run.running("scoring")
    eventually(lambda: "done" in run.pod_log("scoring"))
    evict(run, "scoring")
    started(run, "scoring", attempt=3)
    run.unblock("scoring")
    assert run.scores() == {"p": 1}


@pytest.mark.parametrize(
    ("changes", "reason", "fault", "words"),
    [
        ({"placement": {"nodeSelector": {"no": "such"}}}, "Unschedulable", "Cluster", "affinity/selector"),
        (
            {"ingestion": {"resources": {"requests": {"cpu": 999}}}},
            "Unschedulable",
            "Cluster",
            "Insufficient cpu",
        ),
        (
            {"submission": {"claim": {"name": "absent"}}},
            "StorageUnavailable",
            "Cluster",
            '"absent" not found',
        ),
        ({"priorityClassName": "absent"}, "AdmissionRefused", "Cluster", "no PriorityClass"),
        (
            {"ingestion": {"resources": {"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}}}},
            "InvalidSpec",
            "Organizer",
            "less than or equal to memory limit",
        ),
    ],
)
def test_a_pod_that_can_never_run_says_why(own, changes, reason, fault, words):
    run = own.submit(spec(**changes))
    assert words in run.failure(reason, fault)
    eventually(lambda: not run.children("jobs") and not run.children("persistentvolumeclaims"))


@pytest.mark.parametrize("resource", ["pods", "persistentvolumeclaims"])
def test_an_exhausted_quota_is_waited_out(own, resource):
    with quota(own, {resource: 0}):
        run = own.submit(spec(None))
        assert "exceeded quota: limit" in run.waits("QuotaExceeded")["message"]
    assert run.scores() == {"ok": 1}


@pytest.mark.long
def test_a_missing_storage_class_is_named(install):
    values = {"workspace": {"storageClassName": "absent"}, "timeouts": TIMEOUTS, "cache": {"enabled": False}}
    run = install(values).submit(spec())
    assert '"absent" not found' in run.failure("StorageUnavailable", "Cluster")


@pytest.mark.long
def test_a_suspended_job_is_waiting_and_its_clock_is_not_running(own):
    """Kueue suspends a labelled Job as it is made. Here a quota holds its pod back meanwhile."""
    with quota(own, {"pods": 0}):
        run = own.submit(
            spec(ingestion={"timeLimitSeconds": 3}), labels={"kueue.x-k8s.io/queue-name": "gpus"}
        )
        run.waits("QuotaExceeded")  # by now more than the time limit has passed
        (job,) = run.children("jobs")
        own.api.patch("jobs", job["metadata"]["name"], {"spec": {"suspend": True}})
    run.waits("Suspended")
    assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "gpus"
    assert "kueue" not in json.dumps(job["spec"]["template"])
    own.api.patch("jobs", job["metadata"]["name"], {"spec": {"suspend": False}})
    assert run.scores() == {"ok": 1}


@pytest.mark.long
def test_gpus_are_waited_for_and_preemption_is_a_transient_fault(own, cluster):
    """The GPU is only a number on the node: nothing here drives a real one."""
    node = cluster.node_names[1]
    with one_device(own, node) as gpu, priority_class(own, 1000) as high:
        wants_gpu = {"resources": {"limits": {gpu: 1}}}
        first = own.submit(spec(WAITS, ingestion=wants_gpu))
        started(first, "ingestion")
        assert first.status["node"] == node
        urgent = own.submit(spec("gate()", ingestion=wants_gpu, priorityClassName=high))
        urgent.running("ingestion")
        assert f"Insufficient {gpu}" in first.waits("NodesBusy")["message"]
        assert "PreemptionByScheduler" in first.status["retries"][0]["message"]
        urgent.unblock("ingestion")
        started(first, "ingestion", attempt=2)
        first.unblock("ingestion")
        assert first.scores() == urgent.scores() == {"ok": 1}


@pytest.mark.long
def test_finished_jobs_make_room_in_a_quota_on_jobs(own):
    eventually(lambda: not own.api.items("jobs"))
    with quota(own, {"count/jobs.batch": 2}):
        parked = own.submit(spec(None, None))
        parked.reaches("AwaitingScoring")
        runs = [own.submit(spec(None)) for _ in range(2)]
        assert [run.scores() for run in runs] == [{"ok": 1}] * 2
    parked.patch(cancelled=True)


@pytest.mark.long
def test_a_full_quota_on_secrets_does_not_stop_a_run_that_has_its_own(own):
    run = own.submit(spec(None, None))
    run.reaches("AwaitingScoring")
    with quota(own, {"secrets": 1}):
        run.patch(scoring={"program": program("score(ok=1)")})
        assert run.scores() == {"ok": 1}


@pytest.mark.long
def test_an_injected_container_that_never_ends_does_not_keep_the_device(own, cluster, tmp_path):
    with one_device(own, cluster.node_names[1]) as device, changing_pods(own, tmp_path, add_sidecar):
        wants_it = {"resources": {"limits": {device: 1}}}
        run = own.submit(spec("gate()", ingestion=wants_it, scoring=wants_it))
        run.running("ingestion")
        assert "sidecar" in [container["name"] for container in run.pod("ingestion")["spec"]["containers"]]
        run.unblock("ingestion")
        assert run.scores() == {"ok": 1}


@pytest.mark.long
def test_a_misspelt_folder_on_a_claim_is_named_every_time_and_never_made(own):
    claim = filled_claim(own, "site-data", {"labels/truth": "1", "images/a": "1"})
    typo, right = {"name": claim, "path": "lables"}, {"name": claim, "path": "images"}
    first = own.submit(spec(volumes={"data": right, "reference": typo}))
    assert "no folder 'lables', which is the path of volumes.reference" in first.failure(
        "InvalidSpec", "Organizer"
    )

    second = own.submit(spec(None, None, volumes={"data": right}))
    second.reaches("AwaitingScoring")
    second.patch(scoring={"program": program("score(ok=1)"), "referenceData": {"claim": typo}})
    assert "path of referenceData" in second.failure("InvalidSpec", "Organizer")
    assert on_volume(own, claim, "ls").split() == ["images", "labels"]


@pytest.mark.long
def test_a_runner_that_cannot_be_made_at_first_blames_nobody(own):
    """The kubelet goes on to start the program's container, which then has no shim."""
    with quota(own, {"pods": 0}):
        run = own.submit(spec())
        (secret,) = eventually(lambda: run.children("secrets"))
        eventually(lambda: run.children("jobs"))
        own.api.delete("secrets", secret["metadata"]["name"])
    eventually(lambda: "cannot make the container runner" in run.waits("PodLost")["message"])
    eventually(lambda: "terminated" in str(run.pod("ingestion")["status"]["containerStatuses"]))
    own.api.create("secrets", {"metadata": {"name": secret["metadata"]["name"]}, "data": secret["data"]})
    assert run.scores() == {"ok": 1}
    (retry,) = run.status["retries"]
    assert "before it could start the runner" in retry["message"]


def test_a_container_that_is_killed_whole_ran_out_of_memory_and_is_not_scored(own, cluster):
    """That is all that a memory kill shows on cgroup v2, where runtimes often miss the reason."""
    run = own.submit(spec(WAITS))
    started(run, "ingestion")
    pod = run.pod("ingestion")
    (status,) = (it for it in pod["status"]["containerStatuses"] if it["name"] == "ingestion")
    kill = ["ctr", "-n", "k8s.io", "tasks", "kill", "--all", "-s", "KILL"]
    cluster.node_run(pod["spec"]["nodeName"], [*kill, status["containerID"].partition("://")[2]])
    assert "ran out of memory" in run.failure("OutOfMemory", "Participant")
