"""`rescore`, on runs that `submit` or a queue made."""

from datetime import timedelta

import pytest

from codabench_operator.api.policy import NetworkMode, Policy
from codabench_operator.api.receipt import ReceiptEntry
from codabench_operator.errors import CliError
from tests.unit.cli import samples

OLD, NEW = {"answer": 6, "error": 1}, {"answer": 6, "error": 0.5}
SELECTOR = "--selector=codabench.org/competition=grosste-zahl"


@pytest.fixture
def bundle(site, tmp_path):
    """A bundle whose first two tasks have answers of their own, and the runs `a-task-0` and `a-task-1`."""
    old = "large\n    scoring_program: scoring.zip\n    reference_data: answers/"
    bundle = samples.bundle(tmp_path, samples.V2.replace(old, old.replace("answers/", "large/")))
    site.outcomes = [OLD, OLD]
    site.cli("submit", bundle, samples.doubler(tmp_path), "--name=a", "--dialect=newer")
    site.outcomes = [NEW] * 9
    return bundle


def rewrite(bundle, old, new):
    (file := bundle / "competition.yaml").write_text(file.read_text().replace(old, new))


def from_queue(site):
    url = {"urlFrom": {"secretKeyRef": {"name": "urls", "key": "submission"}}}
    destinations = {"destinationsFrom": {"secretName": "urls"}}
    spec = {
        "image": "image",
        "submission": url,
        "approval": "Approved",
        "ingestion": {"program": url, **destinations},
        "scoring": {"program": url, "submissionInResults": False, **destinations},
    }
    site.create({"metadata": {"name": "q", "labels": {"codabench.org/queue": "lab"}}, "spec": spec})
    return site.live["q"]


def test_old_and_new_stand_side_by_side_and_only_the_changed_part_is_uploaded(site, bundle):
    original = site.live.pop("a-task-0")  # Only the archive has it now.
    (bundle / "answers/answer").write_text("5.5")
    done = site.cli("rescore", bundle, "a-task-0", "--output=csv")
    assert done.stdout.splitlines() == [
        "ORIGINAL,NAME,PHASE,Answer (old),Answer (new),Error (old),Error (new),Mean (old),Mean (new)",
        "a-task-0,a-task-0-rescore-1,Succeeded,6.0,6.0,1.0,0.5,3.5,3.25",
    ]
    assert (done.exit_code, done.stderr.count("Uploaded ")) == (0, 1)
    spec = site.live["a-task-0-rescore-1"].spec
    assert site.archive.stored(spec.predictions.stored.sha256).read_text() == "the predictions of a-task-0"
    assert (spec.ingestion, spec.submission, spec.dialect) == (None, original.spec.submission, "newer")
    assert spec.scoring.reference_data != original.spec.scoring.reference_data

    (again,) = site.data("rescore", bundle, "a-task-0-rescore-1")
    assert (again["name"], again["original"]["scores"]) == ("a-task-0-rescore-2", NEW)
    assert site.live[again["name"]].spec.predictions == spec.predictions


@pytest.mark.parametrize(
    ("old", "new"),
    [("", ""), ("Größte Zahl", "Renamed"), ("Large numbers", "Big"), ("Large numbers", "Small numbers")],
)
def test_each_run_is_scored_on_its_own_task(site, bundle, old, new):
    rewrite(bundle, old, new)
    results = site.data("rescore", bundle, SELECTOR)
    assert [result["original"]["name"] for result in results] == ["a-task-0", "a-task-1"]
    for result in results:
        assert site.live[result["name"]].spec.scoring == site.live[result["original"]["name"]].spec.scoring


def test_a_run_of_another_competition_needs_a_task(site, bundle):
    with pytest.raises(CliError, match=r"Small numbers, which the bundle lacks.*--task: 0 \(Deliveries\)"):
        site.cli("rescore", samples.STARTER, "a-task-0")
    done = site.cli("rescore", samples.STARTER, "a-task-0", "--task=0")
    assert done.exit_code == 1
    assert "no score fills a column" in done.stderr


def test_a_selector_leaves_out_rescorings_and_runs_without_predictions(site, bundle):
    site.outcomes.insert(0, None)
    site.cli("submit", bundle, bundle / "small", "--task=0", "--name=failed")
    for name in ("a-task-0", "failed"):
        metadata = site.live[name].metadata
        metadata.labels["team"], metadata.resource_version = "a", "2"
        site.context.store.put(site.live[name].dump())
    for number in (1, 2):
        done = site.cli("rescore", bundle, "-l", "team=a", "--no-wait")
        assert done.stdout == f"a-task-0-rescore-{number}\n"
        assert "failed is left out" in done.stderr


def test_a_queues_run_keeps_its_policy_and_reports_to_nobody(site, bundle):
    from_queue(site).status.policy = Policy(confidential=True, require_approval=True)
    with pytest.raises(CliError, match="does not say its task"):
        site.cli("rescore", bundle, "q")
    assert "own files are gone" in site.cli("rescore", bundle, "q", "--task=large").stderr
    run = site.live["q-rescore-1"]
    spec = run.spec
    assert spec.confidential
    assert spec.require_approval
    assert spec.network.mode == NetworkMode.NONE
    assert (spec.approval, spec.submission, spec.scoring.destinations_from, run.queue) == (
        None,
        None,
        None,
        "lab",
    )
    assert not spec.scoring.submission_in_results


@pytest.mark.parametrize(("days", "kept"), [(0, True), (6, False)])
def test_a_submissions_url_is_used_until_it_expires(site, bundle, days, kept):
    run = from_queue(site)
    folder = site.archive.folder(run)
    run.metadata.creation_timestamp -= timedelta(days)
    folder.rename(site.archive.folder(run))
    site.secrets["urls"] = {"metadata": {}, "data": {"submission": ""}}
    site.cli("rescore", bundle, "q", "--task=0")
    assert site.live["q-rescore-1"].spec.submission == (run.spec.submission if kept else None)


def test_every_run_that_cannot_be_rescored_is_named_before_anything_is_created(site, bundle):
    sent = from_queue(site)
    site.archive.output(sent, "predictions").unlink()
    sent.status.receipt = [ReceiptEntry(output="predictions", outcome="Sent", host="s3", time=samples.at(0))]
    site.live["a-task-1"].spec.ingestion.during_scoring = True
    site.cli("submit", bundle, bundle / "small", "--task=2", "--name=results", "--dialect=newer")
    site.archive.stored(site.live["results"].spec.submission.stored.sha256).unlink()
    before = set(site.live)
    with pytest.raises(CliError) as caught:
        site.cli("rescore", bundle, "a-task-0", "a-task-1", "q", "results")
    _, during, uploaded, gone = str(caught.value).splitlines()
    assert during.startswith("a-task-1: its ingestion runs during scoring")
    assert uploaded.startswith("q: its predictions were not kept. Uploaded to s3")
    assert gone.startswith("results: its predictions are the submission's own files")
    assert set(site.live) == before
