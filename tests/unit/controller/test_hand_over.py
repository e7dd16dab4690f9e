"""Runs with one pod, scoring's pod started ahead, and results that do not wait for the kubelet."""

from dataclasses import replace

from codabench_operator.api.reports import Report
from codabench_operator.controller.cluster_objects import Container, Job
from codabench_operator.controller.decide.decision import CreateError
from codabench_operator.controller.decide.hand_over import AHEAD_SECONDS
from codabench_operator.protocol import Stage
from tests.support.specs import program
from tests.unit.controller.builders import (
    EXITED,
    FINE,
    GPU,
    SCORED,
    START,
    Scene,
    at_stage,
    container,
    identity,
    node,
)
from tests.unit.tables import table

WITHHELD = {"upload": {"predictions": False}}


def ending(site=None, result=FINE, **changes):
    """Ingestion's runner has reported, and the kubelet has not."""
    scene = Scene(site, **changes).nodes(node(allocatable={GPU: "2"}))
    return scene.pod().report(result).after()


def with_job_ahead():
    scene = ending()
    scene.seen.jobs["s-scoring"] = Job(*identity("s-scoring"), suspended=False, failed=False)
    return scene.after()


def asking(**requests):
    return {"resources": {"requests": requests}}


def test_scorings_job_is_made_ahead_and_its_attempt_begins_only_once_ingestion_has_exited():
    assert ending().decision.create == "scoring"
    scene = with_job_ahead()
    assert (list(scene.status.stages), scene.decision.create, scene.deleted) == (["ingestion"], None, [])

    status = scene.pod(EXITED, EXITED).step()

    scoring = status.stages["scoring"]
    assert (scoring.attempt, scoring.job_uid, status.scoring_ahead) == (1, "s-scoring-uid", None)
    assert scene.decision.create is None


@table(
    "scene",
    {
        "ingestion still runs": lambda: ending(result=None),
        "it crashed": lambda: ending(result={"programs": {"ingestion": {"exitCode": 1}}}),
        "the scorer is not known": lambda: ending(score=None),
        "the scorer has a GPU": lambda: ending(scoring={"resources": {"limits": {GPU: 1}}}),
        "only one fits": lambda: ending(ingestion=asking(cpu="3"), scoring=asking(cpu="3")),
        "a quota is full": lambda: Scene().sees(quota_full=True).pod().report(FINE).after(),
        "the scorer's claim is not allowed": lambda: (
            ending({"allow": {"claims": ["a"]}}, score=None)
            .edit(scoring={"program": {"claim": {"name": "b"}}})
            .after()
        ),
    },
)
def test_nothing_is_started_ahead_if(scene):
    scene = scene()
    assert (scene.status.scoring_ahead, scene.decision.create) == (None, None)


@table(
    "change",
    {
        "ingestion faked its end": lambda scene: scene.after(AHEAD_SECONDS),
        "the policy is tightened": lambda scene: scene.edit(confidential=True),
    },
)
def test_a_pod_that_is_given_up_is_never_adopted(change):
    scene = change(with_job_ahead()).after()
    assert scene.deleted == ["s-scoring"]
    status = scene.pod(EXITED, EXITED).step()
    assert (status.stages["scoring"].attempt, status.retries, scene.decision.create) == (2, [], "scoring")


def test_a_failed_ingestion_leaves_no_scoring_stage():
    scene = with_job_ahead().pod(EXITED, Container(START, 137, "OOMKilled")).after()
    assert (scene.status.reason, list(scene.status.stages)) == ("OutOfMemory", ["ingestion"])
    assert "s-scoring" in scene.deleted


def test_a_refused_job_costs_only_the_head_start():
    scene = ending().sees(create_error=CreateError(403, "exceeded quota")).after()
    assert (scene.status.reason, scene.decision.create) == ("Running", None)
    assert scene.sees(create_error=None).pod(EXITED, EXITED).after().decision.create == "scoring"


def test_the_job_waits_for_its_cache_keys():
    scene = ending(scoring={"referenceData": {"url": "https://storage.test/a.zip"}})
    assert scene.decision.create is None
    scene.status.gateway.reports[Stage.SCORING] = Report(attempt=1, datasets={"referenceData": "key"})
    assert scene.after().decision.create == "scoring"


def test_a_result_submission_has_one_job_and_both_stages():
    scene = Scene(ingest=None).after()
    stages = scene.status.stages
    assert (scene.status.phase, scene.decision.create) == ("Pending", "scoring")
    assert [(it.attempt, it.job) for it in stages.values()] == [(1, "s-scoring")] * 2
    assert "CODABENCH_INGESTION_TOKEN" in str(container(scene.built_job(), "runner")["env"])
    assert (scene.pod().after(10).deleted, scene.status.phase) == ([], "Scoring")
    ingestion, scoring = (scene.status.stages[stage] for stage in Stage)
    assert (ingestion.job_uid, ingestion.schedule_time) == (scoring.job_uid, scoring.schedule_time)
    assert None not in (ingestion.job_uid, ingestion.schedule_time)


@table(("staged", "attempt"), {"before it is unpacked": (False, 2), "after it is unpacked": (True, 1)})
def test_a_lost_pod_unpacks_the_submission_again_only_if_it_must(staged, attempt):
    scene = Scene(ingest=None).pod().after()
    if staged:
        scene.ingested({})
    scene.seen.pods = [replace(scene.seen.pods[0], disruption="Evicted", finished=True)]
    stages = scene.step().stages
    assert (stages["ingestion"].attempt, stages["scoring"].attempt) == (attempt, 2)
    assert ("CODABENCH_INGESTION_TOKEN" in str(scene.built_job())) is not staged


def test_the_notes_and_the_failure_of_unpacking_are_the_runs():
    noted = Scene(ingest=None).ingested({"notes": [{"message": "A link was left out."}]}).scored()
    assert [note.message for note in noted.status.notes] == ["A link was left out."]
    failure = {"reason": "InvalidArchive", "message": "It is no zip.", "fault": "Participant"}
    status = Scene(ingest=None).ingested({"failure": failure}).status
    assert (status.reason, status.fault) == ("InvalidArchive", "Participant")


def test_a_queue_asks_for_scoring_without_a_pod_only_if_it_uploads_no_predictions():
    results = {"ingest": None, "score": None}
    assert Scene(**results).from_queue().after().decision.create == "ingestion"
    assert Scene(**results, **WITHHELD).from_queue().sees(has_turn=False).step().reason == "Queued"

    scene = Scene(**results, **WITHHELD).from_queue().after()

    assert (scene.status.phase, scene.decision.create, scene.decision.keeps_turn) == (
        "AwaitingScoring",
        None,
        True,
    )
    assert scene.edit(scoring={"program": program()}).ingested({}).scored().status.phase == "Succeeded"


@table(
    ("changes", "programs", "phase"),
    {
        "it ran alone": ({}, {}, "Succeeded"),
        "it failed": ({}, {"scoring": {"exitCode": 1}}, "Scoring"),
        "participant code ran beside it": (
            {"ingestion": {"duringScoring": True}},
            {"ingestion": {"exitCode": 0}},
            "Scoring",
        ),
    },
)
def test_only_a_lone_scorers_clean_result_is_taken_without_the_kubelet(changes, programs, phase):
    result = SCORED | {"programs": SCORED["programs"] | programs}
    assert at_stage("scoring", **changes).pod().report(result).step().phase == phase


def test_the_scorers_pod_may_finish_and_name_its_image_afterwards():
    scene = at_stage("scoring").pod().report(SCORED).after().after(30)
    assert scene.deleted == []
    status = scene.pod(EXITED, Container(START, 0, image_id=f"image@sha256:{'a' * 64}")).step()
    assert status.stages["scoring"].image_digest == f"sha256:{'a' * 64}"
