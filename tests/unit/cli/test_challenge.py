"""`check`, `submit`, `rescore` and `rerun` on a site that has datasets."""

import shutil
from datetime import timedelta

import pytest

from codabench_operator.api.datasets import UsedDataset
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError
from tests.unit.cli import samples

EXAMPLE = samples.STARTER.with_name("challenge") / "bundle"
SCORES = {"accuracy": 0.5, "cases": 5}


def folders(name):
    return {
        "input": {"name": "c", "path": f"{name}/cases"},
        "reference": {"name": "c", "path": f"{name}/labels"},
    }


VALUES = {
    "datasets": {
        "fever-dev": {**folders("dev"), "policy": {"confidential": False}},
        "fever-final": folders("final"),
        "answers": {"reference": {"name": "answers"}},
    },
    "queues": {
        "clinic": {
            "datasets": ["fever-dev", "fever-final"],
            "policy": {"requireApproval": True},
            "ingestion": {"resources": {"requests": {"memory": "2Gi"}, "limits": {"nvidia.com/gpu": 1}}},
        },
        "dev-only": {"datasets": ["fever-dev"]},
    },
}


@pytest.fixture
def bundle(site, tmp_path):
    given = Settings.model_validate(VALUES)
    site.context.settings.datasets, site.context.settings.queues = given.datasets, given.queues
    site.outcomes = [SCORES] * 20
    return shutil.copytree(EXAMPLE, tmp_path / "bundle")


def entry(site, number, participant, *, days_ago=6, scored=True, program=True):
    """A run that the queue made on the development data, and whose zips it kept."""
    url = {"urlFrom": {"secretKeyRef": {"name": "urls", "key": "gone"}}}
    labels = {"queue": "clinic", "participant": participant, "id": number, "phase": 41}
    metadata = {
        "name": f"e{number}",
        "labels": {f"codabench.org/{key}": str(it) for key, it in labels.items()},
    }
    ingestion = {"program": url if program else None, "inputData": url}
    spec = {
        "image": "i",
        "submission": url,
        "ingestion": ingestion,
        "scoring": {"program": url, "referenceData": url},
    }
    site.outcomes.insert(0, SCORES if scored else None)
    site.create({"metadata": metadata, "spec": spec})
    run = site.live[f"e{number}"]
    folder = site.archive.folder(run)
    run.metadata.creation_timestamp -= timedelta(days_ago)
    folder.rename(site.archive.folder(run))
    run.status.dataset = UsedDataset(name="fever-dev", **folders("dev"))
    site.archive.stored(kept := "ab" * 32).touch()
    names = [name for name, it in run.all_sources().items() if it.url_from]
    run.status.gateway.kept_sources, run.metadata.resource_version = dict.fromkeys(names, kept), "2"
    site.context.store.put(run.dump())
    return run


def test_a_queue_gives_a_submitted_run_its_dataset_policy_and_resources(site, bundle):
    site.cli(
        "submit", bundle, bundle / "solution", "--queue=clinic", "--phase=final", "--name=a", "--memory=1Gi"
    )
    run = site.live["a"]
    assert run.spec.dataset == "fever-final"
    assert run.queue == "clinic"
    assert run.spec.require_approval
    assert run.skips_review
    assert run.ingestion.resources.dump() == {"limits": {"nvidia.com/gpu": 1, "memory": "1Gi"}}
    assert run.task_data() == {}


def test_without_a_queue_the_samples_are_used_and_that_is_said(site, bundle):
    done = site.cli("submit", bundle, bundle / "solution", "--name=a")
    assert "Without --queue it runs on the samples" in done.stderr
    assert (site.live["a"].spec.dataset, len(site.live["a"].task_data())) == (None, 2)


def test_check_finds_what_a_queue_would_refuse(site, bundle):
    (finding,) = site.data("check", bundle, "--queue=dev-only", "--dry-run")["findings"]
    assert finding["where"] == "tasks[1]"
    assert "queues.dev-only.datasets" in finding["message"]
    (bundle / "final/reference/site-dataset.txt").write_text("fever-dev")
    (finding,) = site.data("check", bundle, "--dry-run")["findings"]
    assert "put one name in both" in finding["message"]
    with pytest.raises(CliError, match="no queue typo"):
        site.cli("check", bundle, "--queue=typo")


def test_a_rescoring_has_the_folders_that_its_run_had_whatever_the_name_now_means(site, bundle):
    entry(site, 1, 7)
    assert "task 0 (Development cases)" in site.cli("rescore", bundle, "e1").stderr
    copy = site.live["e1-rescore-1"]
    assert (copy.spec.dataset, copy.task_data(), copy.queue, copy.participant) == (
        "fever-dev",
        {},
        "clinic",
        "7",
    )

    site.context.settings.datasets["fever-dev"].reference.path = "other/labels"
    site.cli("rescore", bundle, "e1")
    copy = site.live["e1-rescore-2"]
    assert (copy.spec.dataset, copy.spec.scoring.reference_data.claim.text) == (None, "c/dev/labels")


def test_a_queues_run_is_not_rescored_on_a_placeholder(site, bundle):
    entry(site, 1, 7).status.dataset = None
    with pytest.raises(CliError, match="no site dataset, but task 0 names fever-dev"):
        site.cli("rescore", bundle, "e1", "--task=0")


@pytest.mark.parametrize(
    ("flags", "order"), [((), ["e2", "e3"]), (("--rank-by=error", "--ascending"), ["e3", "e2"])]
)
def test_each_participants_last_scored_entry_is_ranked_on_another_dataset(site, bundle, flags, order):
    entry(site, 3, 7, days_ago=8)  # Its message overtook that of the first.
    entry(site, 1, 7)
    entry(site, 2, 8)
    entry(site, 4, 8, scored=False)
    for _ in range(2):  # The reruns of the first round are not chosen in the second.
        site.outcomes = [{"accuracy": 0.6, "error": 1}, {"accuracy": 0.9, "error": 2}]
        ranking = site.data(
            "rerun", "--dataset=fever-final", "--codabench-phase=41", "--last-per-participant", *flags
        )
        assert [(it["rank"], it["original"]) for it in ranking] == list(enumerate(order, 1))
    copy = site.live["e3-rerun-2"]
    assert (copy.spec.dataset, copy.participant, copy.codabench_phase) == ("fever-final", "7", "")
    assert [bool(it.stored) for it in copy.all_sources().values()] == [True] * 3


def test_every_run_that_cannot_run_on_the_dataset_is_named_before_anything_is_created(site, bundle):
    entry(site, 1, 7)
    entry(site, 2, 8, program=False)
    entry(site, 3, 9).status.gateway.kept_sources = None
    with pytest.raises(CliError) as caught:
        site.cli("rerun", "e1", "e2", "e3", "--dataset=fever-final")
    _, results, expired = str(caught.value).splitlines()
    assert results.startswith("e2: it has only results for c/dev/cases")
    assert expired.startswith("e3: the URL of its submission has expired")
    with pytest.raises(CliError, match="the dataset answers has none to put in its place"):
        site.cli("rerun", "e1", "--dataset=answers")
    assert len(site.live) == 3


def test_runs_are_listed_and_described_by_dataset_and_phase(site, bundle):
    entry(site, 1, 7)
    site.cli("submit", bundle, bundle / "solution", "--queue=clinic", "--phase=final", "--name=a")
    for flag, names in (("--dataset=fever-final", ["a"]), ("--codabench-phase=41", ["e1"])):
        for source in ((), ("--live",)):
            assert [it["name"] for it in site.data("list", flag, *source)] == names
    described = site.cli("describe", "e1").stdout
    assert "Codabench:  phase 41\nDataset:    fever-dev\n            input data: c/dev/cases\n" in described
