"""The rules that travel with the site's data."""

import pytest

from tests.support.release import merged
from tests.unit.controller.builders import Scene
from tests.unit.tables import table


def folder(text):
    name, _, path = text.partition("/")
    return {"name": name, "path": path}


REVIEWED = {"confidential": False, "network": {"mode": "None"}, "requireApproval": True}
SITE = {
    "datasets": {
        "dev": {
            "input": folder("scans/dev/images"),
            "reference": folder("scans/dev/labels"),
            "policy": REVIEWED,
        },
        "final": {"input": folder("scans/final/images"), "reference": folder("scans/final/labels")},
        "nested": {"input": folder("all/images"), "reference": folder("all")},
        "weights": {"input": folder("weights"), "policy": {"confidential": False}},
    },
    "queues": {
        "hospital": {"policy": {"confidential": True}, "volumes": {"data": folder("mri")}},
        "shares": {"policy": {"confidential": True}, "volumes": {"data": folder("weights")}},
        "course": {"volumes": {"reference": folder("course/answers")}},
    },
}
STRICTEST = {"confidential": True, "requireApproval": True}
FOR_PARTICIPANTS = {
    "inputData": lambda claim: {"ingestion": {"inputData": {"claim": claim}}},
    "volumes.data": lambda claim: {"volumes": {"data": claim}},
    "submission": lambda claim: {"submission": {"claim": claim}},
    "ingestionProgram": lambda claim: {"ingest": {"claim": claim}},
}
FOR_THE_SCORER = {
    "referenceData": lambda claim: {"scoring": {"referenceData": {"claim": claim}}},
    "volumes.reference": lambda claim: {"volumes": {"reference": claim}},
}


def refusal(site=SITE, **spec):
    """Returns "" if the Submission may start."""
    status = Scene(site, **spec).step()
    assert status.reason in ("NotAllowed", "Starting")
    return status.message if status.reason == "NotAllowed" else ""


@pytest.mark.parametrize("mount", FOR_PARTICIPANTS | FOR_THE_SCORER)
@table(
    ("path", "policy", "words"),
    {
        "a dataset's folder": ("scans/final/images", {}, "dataset final, so scans/final/images"),
        "spelt otherwise": ("scans/./final//images/1/", REVIEWED, "confidential: true"),
        "a laxer dataset's": ("scans/dev/images", {}, "network.mode: None and requireApproval: true"),
        "under its own policy": ("scans/dev/images", REVIEWED, ""),
        "another folder of that claim": ("scans/other", REVIEWED, "confidential: true"),
        "under every policy there": ("scans/other", STRICTEST, ""),
        "a confidential queue's": ("mri/2029", {}, "the confidential queue hospital"),
        "one that a dataset calls public": ("weights", {}, ""),
    },
)
def test_a_folder_is_mounted_only_under_a_policy_as_strict_as_its_own(mount, path, policy, words):
    message = refusal(**(FOR_PARTICIPANTS | FOR_THE_SCORER)[mount](folder(path)), **policy)
    assert words in message if words else not message


@pytest.mark.parametrize("mount", FOR_PARTICIPANTS)
@pytest.mark.parametrize(
    "path", ["scans", "scans/dev", "scans/final/labels", "scans/final/labels/1", "all/x", "course/answers"]
)
def test_participants_code_gets_no_folder_that_the_site_keeps_for_the_scorer(mount, path):
    assert "for the scorer alone" in refusal(**FOR_PARTICIPANTS[mount](folder(path)), **STRICTEST)


@pytest.mark.parametrize("scorers", FOR_THE_SCORER)
@pytest.mark.parametrize("mount", FOR_PARTICIPANTS)
@pytest.mark.parametrize(
    ("path", "allowed"), [("own", False), ("own/labels/", False), ("own/labels-2", True)]
)
def test_nor_one_that_holds_its_own_scorers(scorers, mount, path, allowed):
    spec = merged(FOR_PARTICIPANTS[mount](folder(path)), FOR_THE_SCORER[scorers](folder("own/labels")))
    assert bool(refusal({}, **spec)) is not allowed


@pytest.mark.parametrize("dataset", SITE["datasets"])
def test_each_dataset_runs_with_nothing_more_to_set(dataset):
    assert refusal(dataset=dataset) == ""


def test_the_default_volumes_are_a_confidential_queues_too():
    site = {
        "defaults": {"volumes": {"data": folder("mri")}},
        "queues": {"a": {"policy": {"confidential": True}}},
    }
    assert "confidential queue a" in refusal(site)


def test_only_a_queue_can_show_a_datasets_reference_to_ingestion():
    sees = {"duringScoring": True, "seesScoringFiles": True}
    assert "seesScoringFiles" in refusal(dataset="dev", ingestion=sees)
    site = merged(SITE, {"queues": {"lab": {"ingestion": {"seesScoringFiles": True}}}})
    assert Scene(site, dataset="dev", ingestion=sees).from_queue().step().reason == "Starting"
