"""The limits that a program gets, and what the site refuses."""

import pytest

from codabench_operator.config.settings import Settings
from codabench_operator.rules.resources import resources_of
from tests.unit.controller.builders import EXITED, FINE, GPU, Scene

DISK = "ephemeral-storage"
GUARDED = {"allow": {"confidentialClaims": ["mri-*"]}}


@pytest.mark.parametrize(
    ("given", "name", "expected"),
    [
        ({}, "memory", ("3Gi", "8Gi")),
        ({"requests": {"memory": "64Mi"}}, "memory", ("64Mi", "8Gi")),
        ({"requests": {"memory": "16Gi"}}, "memory", ("16Gi", "16Gi")),
        ({"limits": {"memory": "64Mi"}}, "memory", (None, "64Mi")),
        ({"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}}, "memory", ("2Gi", "1Gi")),
        ({"requests": {DISK: "1Gi"}}, DISK, ("1Gi", str(20 << 30))),
        ({"requests": {"cpu": 4}}, "cpu", (4, None)),
        ({"requests": {GPU: 1}}, GPU, (1, 1)),
    ],
)
def test_a_request_alone_never_lifts_a_limit(given, name, expected):
    settings = Settings()
    settings.defaults.ingestion.resources.limits[GPU] = 2
    resources = resources_of(Scene(ingestion={"resources": given}).submission, "ingestion", settings)
    assert (resources["requests"].get(name), resources["limits"].get(name)) == expected


@pytest.mark.parametrize(
    ("changes", "defaults"),
    [
        ({"volumes": {"data": {"name": "mri-2024"}}}, {}),
        ({"scoring": {"referenceData": {"claim": {"name": "mri-2024"}}}}, {}),
        ({"submission": {"claim": {"name": "mri-2024"}}}, {}),
        ({}, {"volumes": {"reference": {"name": "mri-2024"}}}),
    ],
)
def test_a_listed_claim_is_only_for_confidential_submissions(changes, defaults):
    for confidential, reason in ((False, "NotAllowed"), (True, "Starting")):
        scene = Scene(confidential=confidential, **changes)
        scene.settings = Settings(**GUARDED, defaults=defaults)
        assert scene.step().reason == reason


def test_a_stricter_allow_list_spares_what_has_run_and_starts_nothing_more():
    running, waiting = Scene().pod().report(), Scene(score=None).pod(EXITED, EXITED).report(FINE)
    for scene, reason in ((running, "Running"), (waiting, "AwaitingScoring")):
        scene.settings = Settings(allow={"images": ["other/*"]})
        assert scene.step().reason == reason
    assert running.pod(EXITED, EXITED).report(FINE).step().reason == "NotAllowed"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"image": "python:\u00a03.11"}, "Character 8 of spec.image is U+00A0 NO-BREAK SPACE"),
        ({"image": "\u200bpython"}, "U+200B ZERO WIDTH SPACE"),
        ({"image": "\u3000"}, "U+3000"),
        ({"placement": {"affinity": {"nodeAffinity": []}}}, "affinity.nodeAffinity does not have the shape"),
        ({"submission": {"files": {"a": "x" * 800_000, "b": "x" * 769_000}}}, "no room left for its status"),
        ({"submission": {"files": {"a": "<" * 260_000}}}, "no room left for its status"),
    ],
)
def test_a_spec_that_cannot_work_fails_before_it_takes_a_turn(changes, words):
    scene = Scene(**changes)
    scene.seen.has_turn = False
    status = scene.step()
    assert (status.reason, status.fault, status.workspace) == ("InvalidSpec", "Organizer", None)
    assert words in status.message
