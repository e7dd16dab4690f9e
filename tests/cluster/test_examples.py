"""Every example works as its comment says, applied the way that a user would."""

import pytest

from tests.support.release import ROOT, Run

EXAMPLES = ROOT / "manifests" / "examples"
SCORES = {
    "claim": {"fevers": 1},
    "downloads": {"found": 3},
    "during-scoring": {"right": 5},
    "hello": {"accuracy": 0.75},
    "results": {"accuracy": 0.75},
}


@pytest.fixture(scope="module")
def applied(release):
    release.kubectl("apply", "-f", EXAMPLES)
    return release


def test_every_example_is_tested():
    assert {path.stem for path in EXAMPLES.glob("*.yaml")} == {*SCORES, "moons", "review", "scoring-later"}


@pytest.mark.parametrize("name", SCORES)
def test_example_scores(applied, name):
    assert Run(applied, name).scores() == SCORES[name]


def test_the_network_learns_the_moons(applied):
    assert Run(applied, "moons").scores()["accuracy"] > 0.9


def test_a_result_waits_for_its_review(applied):
    assert Run(applied, "review").reaches("AwaitingApproval")["scores"] == {"mean_recall": 0.75}


def test_scoring_can_arrive_later(applied):
    run = Run(applied, "scoring-later")
    assert run.reaches("AwaitingScoring")["conditions"][0]["status"] == "Unknown"
    applied.kubectl(
        "patch", "submission", run.name, "--type=merge", f"--patch-file={EXAMPLES}/scoring-later.patch"
    )
    assert run.scores() == {"words": 3}


def test_a_result_submission_has_one_stage_and_one_pod(applied):
    run = Run(applied, "results")
    status = run.archived()
    assert [job["metadata"]["name"] for job in run.children("jobs")] == ["results-scoring"]
    assert status["stages"].keys() == status["gateway"]["reports"].keys() == {"scoring"}


def test_it_feels_native(applied):
    applied.kubectl("wait", "--for=condition=Succeeded", "--timeout=240s", "submission/hello")
    run = Run(applied, "hello")
    header, row = applied.kubectl("get", "submission", "hello").splitlines()
    assert header.split() == ["NAME", "PHASE", "REASON", "NODE", "SCORES", "AGE"]
    assert row.split()[:5] == ["hello", "Succeeded", "Succeeded", run.status["node"], "accuracy=0.75"]
    assert "after it starts" in applied.kubectl("explain", "submission.spec.scoring.timeLimitSeconds")
    assert "unchanged" in applied.kubectl("apply", "-f", EXAMPLES / "hello.yaml")
