"""Deadlines of hours, and orders of events that a cluster test cannot arrange."""

from datetime import timedelta

import pytest

from codabench_operator.config.settings import Settings
from codabench_operator.controller.cluster_objects import Container, NetworkPolicy
from tests.unit.controller.builders import EXITED, FINE, START, Scene, over_quota, queued


@pytest.mark.parametrize(
    ("scene", "waits", "ends"),
    [
        (queued, "Queued", "WaitExpired"),
        (over_quota, "QuotaExceeded", "QuotaExceeded"),
        (lambda: Scene().pod(), "Preparing", "WaitExpired"),
        (lambda: Scene().pod(program=EXITED).report(), "Collecting", "WaitExpired"),
        (lambda: Scene(score=None).pod(EXITED, EXITED).report(FINE), "AwaitingScoring", "WaitExpired"),
    ],
)
def test_every_wait_has_a_reason_and_a_deadline(scene, waits, ends):
    scene = scene()
    assert scene.step().reason == waits
    status = scene.run_out_the_clock()
    assert (status.reason, status.fault) == (ends, "Cluster")


def test_a_program_that_forges_its_exit_does_not_release_the_scorer():
    scene = Scene().pod(runner=EXITED).report(FINE)
    assert "scoring" not in scene.step().stages
    status = scene.run_out_the_clock()
    assert (status.reason, status.fault) == ("TimeLimitExceeded", "Participant")
    assert scene.seen.now - START >= timedelta(seconds=600)


def test_the_kubelets_exit_code_wins_over_the_shims():
    scene = Scene(ingestion={"failOnError": True}).pod(EXITED, Container(START, 3)).report(FINE)
    assert "code 3" in scene.step().message


def test_a_program_that_dies_of_an_eviction_is_not_blamed():
    scene = Scene(ingestion={"failOnError": True}).pod(
        EXITED, Container(START, 143), "Evicted: low on memory"
    )
    status = scene.report({"programs": {"ingestion": {"exitCode": 143}}}).step()
    assert not status.phase.final
    assert status.stages["ingestion"].attempt == 2


def test_a_runner_that_is_killed_for_memory_before_the_start_blames_the_zip():
    status = Scene().pod(runner=Container(START, 137, "OOMKilled")).step()
    assert (status.reason, status.fault, status.retries) == ("InvalidArchive", "Participant", [])


def test_in_the_scoring_stage_that_zip_is_the_organizers():
    status = Scene().ingested().pod(runner=Container(START, 137, "OOMKilled")).step()
    assert (status.reason, status.fault, status.retries) == ("InvalidArchive", "Organizer", [])


@pytest.mark.parametrize(("reason", "started"), [("OOMKilled", True), ("Error", False)])
def test_a_runner_that_dies_otherwise_is_tried_again(reason, started):
    scene = Scene().pod(runner=Container(START, 137, reason))
    status = (scene.report() if started else scene).step()
    assert [retry.reason for retry in status.retries] == ["PodLost"]


def test_loosening_the_chart_does_not_loosen_a_running_submission():
    scene = Scene()
    scene.settings = Settings.model_validate({"policy": {"confidential": True}})
    scene.step()
    scene.settings = Settings()
    assert not scene.step().policy.upload.logs


def test_the_finalizer_lets_go_when_the_gateway_never_answers():
    scene = Scene().pod().report()
    scene.submission.metadata.deletion_timestamp = START
    assert scene.step().phase == "Cancelled"
    assert scene.decision.finalizer
    scene.step(scene.settings.timeouts.deletion)
    assert not scene.decision.finalizer


@pytest.mark.parametrize(
    ("policy", "replaces_running"), [({"confidential": True}, True), ({"requireApproval": True}, False)]
)
def test_a_tighter_policy_replaces_a_waiting_pod_and_one_that_must_lose_its_network(policy, replaces_running):
    waiting, running = Scene().pod(), Scene().pod().report()
    for scene, replaced in ((waiting, True), (running, replaces_running)):
        scene.step()
        scene.settings = Settings(policy=policy)
        status = scene.step()
        assert (status.stages["ingestion"].superseded, status.retries) == (replaced, [])
    waiting.seen.pods = []
    assert waiting.step().stages["ingestion"].attempt == 2


def exposed():
    return Scene().pod().report(start_time=None, exposed=True).after()


def test_a_run_waits_for_its_network_policy_in_one_pod_after_another_without_using_a_retry():
    scene = exposed()
    assert (scene.status.reason, scene.status.phase) == ("NetworkNotIsolated", "Ingesting")
    assert "policy.network.mode: Unrestricted" in scene.status.public_message
    scene.step(scene.settings.timeouts.preparation)
    status = scene.sees(pods=[]).step()
    assert (status.stages["ingestion"].attempt, status.retries) == (2, [])
    scene.seen.now += timedelta(seconds=scene.settings.timeouts.queue)
    status.stages["ingestion"].create_time = scene.seen.now
    status = scene.pod().report(start_time=None, exposed=True).step()
    assert (status.phase, status.reason, status.fault) == ("Failed", "NetworkNotIsolated", "Cluster")


@pytest.mark.parametrize(
    ("selector", "egress", "refused"),
    [
        ({}, [{"ports": [{"port": 53}]}], True),
        ({"matchLabels": {"codabench.org/stage": "scoring"}}, [{}], True),
        ({}, [], False),
        ({"matchLabels": {"app": "other"}}, [{}], False),
        (
            {"matchExpressions": [{"key": "codabench.org/submission", "operator": "DoesNotExist"}]},
            [{}],
            False,
        ),
    ],
)
def test_no_run_without_a_network_starts_while_another_policy_opens_its_pods(selector, egress, refused):
    body = {"podSelector": selector, "policyTypes": ["Egress"], "egress": egress}
    policies = {"allow": NetworkPolicy.of({"metadata": {"name": "allow", "uid": "1"}, "spec": body})}
    assert Scene().sees(network_policies=policies).step().reason == "Starting"
    status = Scene(confidential=True).sees(network_policies=policies).step()
    assert (status.reason == "NetworkNotIsolated", "NetworkPolicy allow" in status.message) == (
        refused,
        refused,
    )


def test_a_run_that_waits_for_its_network_policy_goes_on_once_the_site_does_without():
    scene = exposed()
    scene.settings = Settings(policy={"network": {"mode": "Unrestricted"}})
    scene.step()
    job = scene.sees(pods=[]).after().built_job()
    assert job["spec"]["template"]["metadata"]["labels"]["codabench.org/network"] == "Unrestricted"


def test_a_blocked_run_that_is_placed_waits_for_a_turn_again():
    scene = over_quota()
    assert scene.step().stages["ingestion"].blocked
    scene.seen.create_error, scene.seen.has_turn = None, False
    status = scene.pod().step()
    assert status.reason == "Queued"
    assert status.stages["ingestion"].blocked
    assert scene.decision.wants_turn == "ingestion"
    scene.seen.has_turn = True
    status = scene.step(3 * 3600)
    assert status.reason == "Preparing"
    assert not status.stages["ingestion"].blocked


@pytest.mark.parametrize(
    ("stderr_tail", "hinted"),
    [
        ("ValueError: bad shape", False),
        ("urllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>", True),
        ("ERROR: No matching distribution found for torch", True),
        ("curl: (6) Could not resolve host: example.org", True),
    ],
)
def test_the_closed_network_is_named_only_if_the_program_wanted_it(stderr_tail, hinted):
    scene = Scene(confidential=True, ingestion={"failOnError": True}).pod(EXITED, Container(START, 1))
    status = scene.report({"programs": {"ingestion": {"exitCode": 1, "lastWords": stderr_tail}}}).step()
    assert ("network is closed" in status.public_message) is hinted


@pytest.mark.parametrize(
    ("queues", "days", "held"), [({"lab": {}}, 5, True), ({"lab": {}}, 6, False), ({}, 0, False)]
)
def test_the_finalizer_waits_for_the_report_while_a_bridge_can_still_make_it(queues, days, held):
    scene = Scene()
    scene.settings = Settings(queues=queues)
    scene.submission.metadata.annotations["codabench.org/unreported"] = "true"
    scene.submission.metadata.deletion_timestamp = START
    scene.step()
    scene.step(days * 24 * 3600)
    assert scene.decision.finalizer is held


def test_a_run_whose_image_cannot_be_pulled_gives_up_its_turn():
    scene = Scene().pod(program=Container(reason="ErrImagePull", message="i/o timeout"))
    assert scene.step().stages["ingestion"].blocked


def test_a_pod_does_not_wait_for_a_turn_until_its_own_deadline_passes():
    scene = over_quota()
    scene.step()
    scene.seen.create_error, scene.seen.has_turn = None, False
    scene.pod().step()
    status = scene.step(scene.settings.timeouts.preparation)
    assert status.stages["ingestion"].superseded
    assert status.retries == []
    assert not status.phase.final
    assert [job.name for job in scene.decision.delete] == ["s-ingestion"]


def test_a_queues_submission_goes_on_to_scoring_when_its_uploads_are_overdue():
    scene = Scene(score=None, ingestion={"destinationsFrom": {"secretName": "urls"}})
    assert scene.from_queue().pod(EXITED, EXITED).report(FINE).step().reason == "Uploading"
    assert scene.step(scene.settings.timeouts.upload + 300).phase == "AwaitingScoring"
