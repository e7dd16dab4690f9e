"""A run is scored on one whole dataset, the one that its task names, or not at all."""

from dataclasses import replace

import pytest

from codabench_operator.admin_api.claim_history import KEPT_CHANGES, ClaimHistory
from codabench_operator.api.sources import Claim
from codabench_operator.config.settings import Settings
from codabench_operator.controller.cluster_objects import VolumeClaim
from tests.support.release import merged
from tests.support.specs import program
from tests.unit.controller.builders import EXITED, FINE, SCORED, Scene, container, pod_spec
from tests.unit.tables import table

URL = {"urlFrom": {"secretKeyRef": {"name": "urls", "key": "data"}}}
SCORING = {"program": program(), "referenceData": URL}


def folders(name):
    return {
        "input": {"name": "scans", "path": f"{name}/images"},
        "reference": {"name": "scans", "path": f"{name}/labels"},
    }


SITE = {
    "datasets": {
        "dev": {**folders("dev"), "policy": {"confidential": False}},
        "final": folders("final"),
        "answers": {"reference": {"name": "answers"}},
        "unlisted": folders("unlisted"),
    },
    "queues": {"lab": {"datasets": ["dev", "final"]}},
}
WITH_ANSWERS = merged(SITE, {"queues": {"lab": {"datasets": ["dev", "answers"]}}})
ALLOWS_UNMARKED = merged(SITE, {"queues": {"lab": {"allowUnmarkedTasks": True}}})


def read(scene, **names):
    """The gateway has read these placeholders too."""
    found = {part: it.dump() for part, it in (scene.status.gateway.placeholders or {}).items()}
    return scene.gateway(
        placeholders=found | {part: {"dataset": name} for part, name in names.items()}
    ).after()


def from_task(input_name, site=SITE):
    scene = Scene(site, score=None, ingestion={"inputData": URL}).from_queue().after()
    assert (scene.status.reason, scene.status.stages) == ("Preparing", {})
    return read(scene, inputData=input_name)


def at_scoring(scene, reference_name):
    scene.ingested().edit(scoring=SCORING).after()
    assert "scoring" not in scene.status.stages
    return read(scene, referenceData=reference_name)


def mounted(scene, role, path):
    job = scene.built_job()
    (mount,) = (it for it in container(job, role)["volumeMounts"] if it["mountPath"] == path)
    (volume,) = (it for it in pod_spec(job)["volumes"] if it["name"] == mount["name"])
    return f"{volume['persistentVolumeClaim']['claimName']}/{mount['subPath']}"


def refusal(scene):
    status = scene.status
    assert (status.phase, status.reason, status.fault) == ("Failed", "DatasetRefused", "Organizer")
    return status.public_message


@pytest.mark.parametrize(("name", "confidential"), [("dev", False), ("final", True)])
def test_each_task_gets_its_own_dataset_and_its_policy(name, confidential):
    scene = from_task(name)
    assert scene.status.policy.confidential is confidential
    assert mounted(scene, "ingestion", "/app/input_data") == f"scans/{name}/images"
    assert mounted(at_scoring(scene, name), "scoring", "/app/input/ref") == f"scans/{name}/labels"


@table(
    "upgrade",
    {
        "other paths": {"datasets": {"dev": folders("other")}},
        "no longer listed": {"queues": {"lab": {"datasets": []}}},
        "gone": {"datasets": {"dev": None}, "queues": {"lab": {"datasets": ["final"]}}},
    },
)
def test_an_upgrade_between_the_stages_changes_nothing(upgrade):
    scene = from_task("dev")
    scene.settings = Settings.model_validate(merged(SITE, upgrade))
    assert mounted(at_scoring(scene, "dev"), "scoring", "/app/input/ref") == "scans/dev/labels"


def test_nor_does_an_upgrade_of_the_default_volumes():
    scene = Scene({"defaults": {"volumes": {"reference": {"name": "old"}}}}).after()
    scene.settings = Settings(defaults={"volumes": {"reference": {"name": "new"}}})
    assert mounted(scene.ingested().after(), "scoring", "/app/reference") == "old/"


def test_a_task_that_names_none_or_an_unlisted_one_is_refused_before_anything_runs():
    for name, words in ((None, "needs one of: dev, final"), ("unlisted", "queues.lab.datasets")):
        scene = from_task(name)
        assert words in refusal(scene)
        assert not scene.status.stages


@table(
    ("site", "input_name", "reference_name", "words"),
    {
        "two names": (SITE, "dev", "final", "names the site dataset dev, and its reference data names final"),
        "ingestion had other data": (ALLOWS_UNMARKED, None, "final", "its input data does not"),
        "no name in the end": (WITH_ANSWERS, None, None, "names no site dataset"),
    },
)
def test_what_only_the_scoring_message_shows_is_refused_before_scoring(
    site, input_name, reference_name, words
):
    scene = at_scoring(from_task(input_name, site), reference_name)
    assert words in refusal(scene)
    assert "scoring" not in scene.status.stages


def test_an_unmarked_task_runs_on_its_own_data_where_the_queue_allows_that():
    scene = at_scoring(from_task(None, ALLOWS_UNMARKED), None)
    assert (scene.status.dataset, scene.scored().status.phase) == (None, "Succeeded")


def test_a_dataset_with_only_a_reference_is_named_late_on_a_node_that_can_mount_it():
    scene = from_task(None, WITH_ANSWERS).sees(site_claims={"answers": claim("answers")}).after()
    volumes = [
        it.get("persistentVolumeClaim", {}).get("claimName") for it in pod_spec(scene.built_job())["volumes"]
    ]
    assert "answers" in volumes
    assert not scene.status.policy.confidential
    assert mounted(at_scoring(scene, "answers"), "scoring", "/app/input/ref") == "answers/"
    assert scene.status.policy.confidential


def test_predictions_that_another_worker_made_are_not_scored_on_the_sites_reference():
    scene = Scene(SITE, ingest=None, predictions=URL, scoring={"referenceData": URL}).from_queue()
    assert "Another worker" in refusal(read(scene, referenceData="dev"))


def test_scoring_is_not_started_ahead_of_its_placeholder():
    scene = from_task("dev").edit(scoring=SCORING).pod().report(FINE).after()
    assert scene.status.scoring_ahead is None
    assert read(scene, referenceData="dev").status.scoring_ahead


def test_a_queues_run_whose_input_is_a_datasets_folder_is_scored_on_that_dataset():
    scene = Scene(SITE, score=None, ingestion={"inputData": {"claim": folders("dev")["input"]}}).from_queue()
    assert mounted(at_scoring(scene.after(), None), "scoring", "/app/input/ref") == "scans/dev/labels"


def test_a_placeholder_that_cannot_be_downloaded_yet_is_waited_for_and_one_that_is_unclear_is_not():
    scene = Scene(SITE, ingestion={"inputData": URL}).from_queue()
    failure = {"reason": "DatasetRefused", "message": "It is down.", "fault": "Organizer"}
    scene.gateway(placeholders={"inputData": {"failure": failure | {"passing": True}}}).after()
    assert scene.status.phase == "Pending"
    assert "It is down." in scene.status.message
    assert refusal(scene.gateway(placeholders={"inputData": {"failure": failure}}).after()) == "It is down."


def test_a_submission_names_any_dataset_of_the_site_but_cannot_mix_it():
    site = merged(SITE, {"allow": {"claims": ["other"]}})
    assert (
        mounted(Scene(site, dataset="unlisted").after(), "ingestion", "/app/input_data")
        == "scans/unlisted/images"
    )
    assert "It has: dev, final" in refusal(Scene(SITE, dataset="typo").after())
    other = {"referenceData": {"claim": folders("final")["reference"]}}
    assert "one whole dataset" in refusal(Scene(SITE, dataset="dev", scoring=other).after())


def claim(name="scans", *, changed=(), unfinished=()):
    history = ClaimHistory()
    for path in (*changed, *unfinished):
        history.begin(Claim(name=name, path=path))
    history.unfinished = [it for it in history.unfinished if it.path in unfinished]
    return VolumeClaim(name, f"{name}-uid", "", "", None, bound=True, history=history)


def with_claim(scene, **history):
    return scene.sees(site_claims={"scans": claim(**history)}).after()


@pytest.mark.parametrize(
    ("path", "waits"),
    [("", True), ("dev", True), ("dev/labels/case-1", True), ("final", False), ("dev/images-2", False)],
)
def test_a_run_waits_while_any_part_of_its_folders_is_being_changed(path, waits):
    scene = with_claim(Scene(SITE, dataset="dev"), unfinished=[path])
    assert (scene.status.reason == "DataChanging", bool(scene.status.stages)) == (waits, not waits)
    assert with_claim(scene, changed=[path]).status.stages["ingestion"].attempt == 1


def attempts(scene):
    """The attempts that are in progress once the replaced pods have gone."""
    status = scene.sees(pods=[]).step()
    assert status.retries == []
    return {stage: it.attempt for stage, it in status.stages.items() if not it.superseded}


@table(
    ("changed", "expected"),
    {
        "the input": (["dev/images/1"], {"ingestion": 2}),
        "the reference": (["dev/labels"], {"ingestion": 1, "scoring": 2}),
        "too much to tell": (["final"] * (KEPT_CHANGES + 1), {"ingestion": 2}),
    },
)
def test_scores_from_data_that_changed_meanwhile_do_not_count(changed, expected):
    scene = with_claim(Scene(SITE, dataset="dev")).ingested().pod(EXITED, EXITED).report(SCORED)
    assert with_claim(scene, changed=changed).status.scores is None
    assert attempts(scene) == expected


def test_a_change_elsewhere_leaves_a_run_alone_and_its_outcome_waits_for_a_fresh_look_at_the_claim():
    scene = with_claim(Scene(SITE, dataset="dev")).ingested().pod(EXITED, EXITED).report(SCORED)
    assert with_claim(scene, unfinished=["final"]).status.phase == "Succeeded"
    assert scene.decision.needs_live_read


def test_a_claim_that_was_made_anew_counts_as_changed():
    scene = with_claim(Scene(SITE, dataset="dev")).pod().report().after()
    scene.sees(site_claims={"scans": replace(claim(), uid="another")}).after()
    assert attempts(scene) == {"ingestion": 2}


def test_a_history_that_cannot_be_read_vouches_for_nothing():
    history = ClaimHistory.read("scans", {"codabench.org/history": "{"})
    assert history.unfinished_in(Claim(name="scans", path="dev"))


@pytest.mark.parametrize(("uploads", "phase"), [(False, "Succeeded"), (True, "AwaitingApproval")])
def test_a_rerun_awaits_no_review_unless_it_could_send_something(uploads, phase):
    scene = Scene(
        requireApproval=True, scoring={"destinationsFrom": {"secretName": "urls"} if uploads else None}
    )
    scene.submission.metadata.annotations["codabench.org/rerun-of"] = "submissions/a/b"
    assert scene.ingested().scored().status.phase == phase
