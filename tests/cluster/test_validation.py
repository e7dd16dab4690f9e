"""What the API server refuses, by schema and CEL. No release is needed."""

import pytest

from tests.support.api import Refused
from tests.support.release import Release
from tests.support.specs import program, spec

URL = "https://example.invalid/data.zip"


@pytest.fixture(scope="module")
def namespace(cluster, image):
    release = Release(cluster, image=image)
    yield release
    release.remove()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"image": None}, "spec.image: Required"),
        ({"image": "two words"}, "spec.image"),
        ({"submission": None}, "give submission"),
        ({"submission": {}}, "exactly one of"),
        ({"submission": {"url": URL, "files": {"a": ""}}}, "exactly one of"),
        ({"submission": {"url": "file:///etc/passwd"}}, "spec.submission.url"),
        ({"submission": {"url": URL, "sha256": "abc"}}, "spec.submission.sha256"),
        ({"submission": {"files": {"a": ""}, "sha256": "0" * 64}}, "sha256 goes with"),
        ({"submission": {"claim": {"name": "data", "path": "a/../../b"}}}, "must be relative"),
        ({"ingestion": {"timeLimitSeconds": 0}}, "timeLimitSeconds"),
        ({"ingestion": {"timeLimit": 5}}, "unknown field"),
        ({"ingestion": {"seesScoringFiles": True}}, "needs ingestion.duringScoring"),
        ({"ingestion": {"resources": {"limits": {"memory": "lots"}}}}, "memory"),
        ({"scoring": {"program": None}}, "spec.scoring.program: Required"),
        ({"network": {"mode": "Open"}}, "Unsupported value"),
        ({"predictions": {"url": URL}}, "predictions replace"),
        ({"approval": "Approved"}, "only in the phase AwaitingApproval"),
        ({"placement": {"affinity": {"nodeAfinity": {}}}}, "unknown field.*nodeAfinity"),
        ({"placement": {"affinity": {"nodeAffinity": []}}}, "nodeAffinity.*must be of type object"),
    ],
)
def test_an_invalid_spec_is_refused(namespace, changes, words):
    with pytest.raises(Refused, match=words):
        namespace.submit(spec(**changes))


def test_the_name_must_fit_a_label(namespace):
    namespace.submit(spec(), "a" * 63)
    with pytest.raises(Refused, match="at most 63"):
        namespace.submit(spec(), "a" * 64)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"image": "other"}, "image cannot change"),
        ({"submission": {"files": {"model.py": "other"}}}, "submission cannot change"),
        ({"ingestion": None}, "ingestion cannot change"),
        ({"ingestion": {"timeLimitSeconds": 5}}, "timeLimitSeconds cannot change"),
        ({"ingestion": {"inputData": {"url": URL}}}, "inputData cannot change"),
        ({"scoring": None}, "scoring cannot change"),
        ({"scoring": {"program": program("other")}}, "scoring cannot change"),
        ({"placement": {"affinity": {"nodeAffinity": {}}}}, "placement cannot change"),
        ({"upload": {"logs": True}}, "upload cannot change"),
        ({"requireApproval": False}, "cannot be turned off"),
        ({"cancelled": False}, "cannot be resumed"),
        ({"approval": "Approved"}, "only in the phase AwaitingApproval"),
    ],
)
def test_a_changed_spec_is_refused(namespace, change, words):
    placement = {"affinity": {"podAffinity": {}}}
    run = namespace.submit(
        spec(upload={"logs": False}, requireApproval=True, cancelled=True, placement=placement)
    )
    with pytest.raises(Refused, match=words):
        run.patch(**change)


def test_spelling_out_a_default_is_no_change(namespace):
    run = namespace.submit(spec())
    run.patch(upload={"logs": True}, network={"mode": "Internet"}, ingestion={"failOnError": False})
    assert run.get()["metadata"]["generation"] == 1


def test_a_concurrent_ingestion_program_can_arrive_with_scoring_but_not_after(namespace):
    run = namespace.submit(spec(None, None, ingestion={"duringScoring": True}))
    run.patch(ingestion={"program": program()}, scoring={"program": program()})
    with pytest.raises(Refused, match="inputData cannot change"):
        run.patch(ingestion={"inputData": {"url": URL}})
