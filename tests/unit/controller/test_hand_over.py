"""Runs with one pod, scoring's pod started ahead, and the one rule for a scorer's outcome."""

from dataclasses import replace

from codabench_operator.api.reports import Report
from codabench_operator.api.status import StageState
from codabench_operator.controller.cluster_objects import Container, Job
from codabench_operator.controller.decide.decision import CreateError
from codabench_operator.controller.decide.hand_over import AHEAD_SECONDS
from codabench_operator.protocol import Stage
from tests.support.specs import program
from tests.unit.controller.builders import EXITED, FINE, GPU, SCORED, START, Scene, at_stage, identity, node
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


@table(
    "loss",
    {
        "it is evicted": {"disruption": "Evicted", "finished": True},
        "it is deleted": {"deleted": START},
    },
)
def test_losing_a_pod_that_was_only_started_ahead_costs_no_retry(loss):
    scene = ending({"limits": {"retries": 0}})
    scene.seen.jobs["s-scoring"] = Job(*identity("s-scoring"), suspended=False, failed=False)
    scene.pod(EXITED, EXITED)
    ingestions = scene.seen.pods[0]
    scene.seen.pods.append(replace(ingestions, name="ahead", job="s-scoring", **loss))

    status = scene.step()

    assert status.retries == []
    assert status.stages["scoring"].attempt == 2
    assert scene.scored().status.phase == "Succeeded"


def test_it_costs_one_once_its_programs_have_started():
    scene = with_job_ahead().pod(EXITED, EXITED).after().pod().report().after()
    status = scene.pod(EXITED, EXITED, disruption="Evicted").step()
    assert [retry.reason for retry in status.retries] == ["PodLost"]


def test_a_result_submission_has_only_a_scoring_stage_which_fetches_its_zip():
    scene = Scene(ingest=None).after()
    assert scene.decision.create == "scoring"
    assert list(scene.status.stages) == ["scoring"]
    assert "submission" in scene.submission.sources(Stage.SCORING)
    assert "submission" not in at_stage("scoring").submission.sources(Stage.SCORING)


def test_a_result_submission_loses_nothing_with_its_pod():
    scene = Scene(ingest=None).pod(EXITED, EXITED, disruption="Evicted").after()
    assert scene.status.stages["scoring"].attempt == 2
    assert scene.scored().status.phase == "Succeeded"


def test_a_result_submission_that_turns_out_to_have_a_command_gets_an_ingestion():
    scene = Scene(ingest=None, runSubmissionCommand=True).scored({"hasCommand": True})
    assert scene.decision.create == "ingestion"
    assert scene.submission.roles(Stage.INGESTION) == ["submission"]
    assert scene.status.workspace.number == 2
    assert scene.status.retries == []


@table(("result", "replaced"), {"it was not unpacked": (None, True), "it was": ({}, False)})
def test_an_ingestion_that_version_0_1_listed_is_not_taken_on_trust(result, replaced):
    scene = Scene(ingest=None).pod().after()
    scoring = scene.status.stages[Stage.SCORING]
    listed = {"state": StageState.ENDED, "in_scoring_pod": True}
    scene.status.stages = {Stage.INGESTION: scoring.model_copy(update=listed), Stage.SCORING: scoring}
    scene.status.gateway.reports[Stage.INGESTION] = Report(attempt=1, result=result)

    status = scene.step()

    assert status.stages["scoring"].superseded is replaced
    assert status.retries == []


def test_a_queue_asks_for_scoring_without_a_pod_only_if_it_uploads_no_predictions():
    results = {"ingest": None, "score": None}
    assert Scene(**results).from_queue().after().decision.create == "ingestion"
    assert Scene(**results, **WITHHELD).from_queue().sees(has_turn=False).step().reason == "Queued"

    scene = Scene(**results, **WITHHELD).from_queue().after()

    assert scene.status.phase == "AwaitingScoring"
    assert scene.decision.create is None
    assert scene.decision.keeps_turn
    assert scene.edit(scoring={"program": program()}).scored().status.phase == "Succeeded"


@table(
    ("exit_code", "reason"), {"it exits well": (0, "Succeeded"), "its ENTRYPOINT fails": (3, "ScoringFailed")}
)
@table("runner_first", {"the runner reports first": True, "the kubelet reports first": False})
def test_a_scorers_outcome_does_not_depend_on_which_report_comes_first(runner_first, exit_code, reason):
    scene, exited = at_stage("scoring").pod().report().after(), Container(START, exit_code)
    if runner_first:
        assert scene.report(SCORED).step().phase == "Scoring"
        scene.pod(program=exited)
    else:
        assert scene.pod(program=exited).step().phase == "Scoring"
        scene.report(SCORED)

    status = scene.step()

    assert status.reason == reason
    assert status.stages["scoring"].exit_codes == {"scoring": exit_code}
