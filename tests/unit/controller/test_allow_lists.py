"""Which images, claims and modes a site allows."""

from tests.unit.controller.builders import Scene
from tests.unit.tables import table


def is_allowed(scene, named):
    """Also checks that a refusal says what was refused, and comes before anything is made."""
    status = scene.sees(own_claims={"archive", "other-workspace"}).step()
    if status.phase.final:
        assert (status.reason, status.fault, status.workspace) == ("NotAllowed", "Organizer", None)
        assert named in status.message
    return scene.decision.create is not None


@table(
    ("patterns", "image", "allowed"),
    {
        "an empty list": ([], "anyone/anything", True),
        "the exact name": (["python:3.11"], "python:3.11", True),
        "a longer tag": (["python:3.11"], "python:3.11-slim", False),
        "the second pattern": (["python:*", "codalab/*"], "codalab/legacy:py3", True),
        "another registry in front": (["codalab/*"], "registry.test/codalab/legacy", False),
        "a longer owner": (["codalab/*"], "codalab2/legacy", False),
        "another case": (["python:rc"], "python:RC", False),
    },
)
def test_an_image_must_match_allow_images_whole(patterns, image, allowed):
    assert is_allowed(Scene({"allow": {"images": patterns}}, image=image), image) is allowed


def test_the_trials_of_doctor_and_helm_test_need_no_entry_in_allow_images():
    site = {"allow": {"images": ["codalab/*"]}, "image": {"repository": "registry.test/operator", "tag": "1"}}
    assert is_allowed(Scene(site, image="registry.test/operator:1"), "")
    assert not is_allowed(Scene(site, image="registry.test/operator:2"), "operator:2")


@table(
    "mounted_as",
    {
        "submission": lambda claim: {"submission": {"claim": claim}},
        "inputData": lambda claim: {"ingestion": {"inputData": {"claim": claim}}},
        "referenceData": lambda claim: {"scoring": {"referenceData": {"claim": claim}}},
        "scoring program": lambda claim: {"score": {"claim": claim}},
        "volumes.data": lambda claim: {"volumes": {"data": claim}},
        "volumes.reference": lambda claim: {"volumes": {"reference": claim}},
    },
)
@table(
    ("patterns", "name", "allowed"),
    {
        "an empty list": ([], "payroll", True),
        "listed": (["mri-*"], "mri-2029", True),
        "not listed": (["mri-*"], "payroll", False),
        "the archive": ([], "archive", False),
        "a workspace, although it is listed": (["*"], "other-workspace", False),
    },
)
def test_a_claim_must_be_listed_and_not_the_operators(mounted_as, patterns, name, allowed):
    assert is_allowed(Scene({"allow": {"claims": patterns}}, **mounted_as({"name": name})), name) is allowed


@table(
    ("volumes", "allowed"),
    {"as the default": ({}, True), "named with another path": ({"data": {"name": "site"}}, False)},
)
def test_the_sites_default_claim_needs_no_listing(volumes, allowed):
    defaults = {"volumes": {"data": {"name": "site", "path": "public"}}}
    scene = Scene({"allow": {"claims": ["mri-*"]}, "defaults": defaults}, volumes=volumes)
    assert is_allowed(scene, "allow.claims") is allowed


@table(
    ("policy", "confidential", "allowed"),
    {
        "nothing is confidential": ({}, False, True),
        "the Submission is confidential": ({}, True, False),
        "the site is confidential": ({"confidential": True}, False, False),
        "the site accepts it": ({"confidential": True, "confidentialDuringScoring": True}, False, True),
    },
)
def test_showing_the_scorers_files_needs_the_sites_consent_under_confidential(policy, confidential, allowed):
    beside = {"duringScoring": True}
    assert is_allowed(Scene({"policy": policy}, confidential=confidential, ingestion=beside), "")
    scene = Scene(
        {"policy": policy}, confidential=confidential, ingestion=beside | {"seesScoringFiles": True}
    )
    assert is_allowed(scene, "confidentialDuringScoring") is allowed
