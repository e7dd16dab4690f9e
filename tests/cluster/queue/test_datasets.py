"""Tasks that name their site datasets well and badly, on queues that list some and none."""

import json

import pytest

from tests.support.codabench import PREDICT, RESULT, SCORE, program, unzipped
from tests.support.codabench_lab import task
from tests.support.specs import zip_bytes
from tests.support.volumes import filled_claim

FILES = {
    "a/in/number": "10",
    "a/out/answer": "20",
    "b/in/number": "30",
    "b/out/answer": "60",
    "c/answer": "42",
}
OPEN = {"confidential": False}
# Ingestion waits at a gate in one test, for which it needs the network.
DATASETS = {
    name: {
        "input": {"name": "scans", "path": f"{name}/in"},
        "reference": {"name": "scans", "path": f"{name}/out"},
        "policy": OPEN,
    }
    for name in "ab"
} | {"answers": {"reference": {"name": "scans", "path": "c"}}}
QUEUES = {
    "strict": {"datasets": ["a", "b"], "keep": ["submission"]},
    "lenient": {"datasets": ["a", "answers"], "allowUnmarkedTasks": True},
    "plain": {"policy": {"upload": {"detailedResults": False}}},
}


def marked(input_name, reference_name, **changes):
    """The samples disagree, so that a run on them scores 0."""
    data = {"input_data": (input_name, {"number": "21"}), "reference_data": (reference_name, {"answer": "0"})}
    parts = {
        key: samples | ({"site-dataset.txt": name} if name else {}) for key, (name, samples) in data.items()
    }
    return task(**parts | changes)


TYPED = zip_bytes({"final/Site-Dataset.txt.txt": '"B" \r\n'.encode("utf-16")})
WAITS_FOR_ANSWER = "import os, time\nwhile not os.path.exists('/app/input/res/done'): time.sleep(0.01)"
BESIDE = {
    "during_scoring": True,
    "ingestion": program(PREDICT, "open('/app/output/done', 'w')"),
    "scoring": program(WAITS_FOR_ANSWER, SCORE),
}
SCORED = {
    "one task": ("strict", marked("a", "a"), "a"),
    "another, as typed on Windows": ("strict", marked("", "b", input_data=TYPED), "b"),
    "during scoring": ("strict", marked("b", "b", **BESIDE), "b"),
    "only a reference": ("lenient", marked("", "answers"), "answers"),
    "unmarked": ("lenient", task(), None),
}
REFUSED = {
    "none": ("strict", marked("", ""), "names no site dataset"),
    "unlisted": ("strict", marked("answers", "answers"), "queues.strict.datasets"),
    "two": ("strict", marked("a", "b"), "put one name in both"),
    "unclear": ("strict", marked("a\nb", "a"), "several different lines"),
    "named too late": ("lenient", marked("", "a"), "its input data does not"),
    "on a queue without datasets": ("plain", marked("a", "a"), "only stands in for a site dataset"),
}


@pytest.fixture(scope="module")
def lab(servers, open_lab):
    with servers.site() as site, open_lab(site, QUEUES, datasets=DATASETS) as lab:
        filled_claim(lab.release, "scans", FILES)
        yield lab


@pytest.fixture(scope="module")
def entries(lab):
    return {name: lab.submit(of, queue=queue) for name, (queue, of, _) in (SCORED | REFUSED).items()}


@pytest.mark.parametrize("case", SCORED)
def test_a_task_is_scored_on_the_dataset_that_it_names(lab, entries, case):
    lab.scored(entries[case])
    status, dataset = lab.run(entries[case]).status, SCORED[case][2]
    assert (status.get("dataset", {}).get("name"), status["policy"]["confidential"]) == (
        dataset,
        dataset == "answers",
    )


@pytest.mark.parametrize("case", REFUSED)
def test_a_task_that_names_no_one_listed_dataset_is_refused_with_the_fix(lab, entries, case):
    row = lab.reported(entries[case])
    assert (row.status, row.scores, REFUSED[case][2] in row.details) == ("Failed", [], True), row.details
    lab.run(entries[case]).failure("DatasetRefused", "Organizer")


def test_results_are_scored_on_the_dataset_that_the_reference_names(lab):
    of = marked("", "a", ingestion=None, input_data=None)
    lab.scored(lab.submit(of, {"answer": "20"}, queue="strict"))


def test_a_withheld_page_is_not_in_the_uploaded_output(lab):
    lab.scored(entry := lab.submit(task(ingestion=None), RESULT, queue="plain"))
    assert sorted(unzipped(entry.stored("scoring_result"))) == ["metadata", "scores.json"]
    assert entry.stored("detailed_results") == b""
    lab.check_receipt(entry)


def test_erasing_a_participant_takes_their_kept_entry_and_its_reruns(lab):
    model = {"model.py": "def predict(number):\n    return number + number\n"}
    lab.scored(entry := lab.submit(marked("a", "a"), model, queue="strict", participant=9))
    kept = lab.run(entry).archived()["gateway"]["keptSources"]
    lab.release.cli("rerun", "--participant=9", "--dataset=b")

    erased = json.loads(
        lab.release.cli("erase", "--queue=strict", "--participant=9", "--yes", "-o", "json").stdout
    )

    assert [run["erased"] for run in erased["runs"]] == [True, True]
    gateway = lab.release.pod("gateway")["metadata"]["name"]
    assert kept["submission"] not in lab.release.kubectl("exec", gateway, "--", "ls", "/archive/stored")


def test_an_upgrade_that_moves_a_dataset_does_not_mix_it_with_the_other(lab, entries):
    for entry in entries.values():
        lab.reported(entry)
    wait, gate = lab.site.gate()
    running = lab.submit(marked("a", "a", ingestion=program(wait, PREDICT)), queue="strict")
    lab.run(running).running("ingestion")

    lab.release.install({"datasets": {"a": DATASETS["b"]}})
    gate.set()

    lab.scored(running)
    lab.scored(later := lab.submit(marked("a", "a"), queue="strict"))
    assert [unzipped(it.stored("prediction_result"))["answer"] for it in (running, later)] == [b"20", b"60"]
