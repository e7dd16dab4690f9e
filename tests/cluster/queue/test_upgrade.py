"""The latest release is upgraded to the checkout in the middle of its work."""

import json
import re

import pytest

from codabench_operator.api.receipt import ReceiptEntry
from tests.support import surfaces
from tests.support.codabench import PREDICT, program, unzipped
from tests.support.codabench_lab import task
from tests.support.release import ROOT, Run
from tests.support.released import LATEST, kept_part, lost
from tests.support.upgrade import STAGES, released_at_work, released_lab, upgrade
from tests.support.volumes import filled_claim
from tests.support.waiting import eventually

# The scenario replaces the CRD, which every namespace shares.
pytestmark = pytest.mark.disruptive

STATES = ("finished", "waiting", "ingestion", "scoring", "approval")


@pytest.fixture(scope="module")
def upgraded(cluster, servers, tmp_path_factory):
    with released_at_work(cluster, servers, LATEST, tmp_path_factory.mktemp("released")) as scenario:
        upgrade(scenario.release)
        scenario.go_on()
        yield scenario


@pytest.fixture(scope="module")
def json_shapes(upgraded, tmp_path_factory):
    return upgraded.json_shapes(tmp_path_factory.mktemp("bundle"))


def images(pod):
    return {container["image"] for container in pod["spec"]["containers"]}


def assert_one_attempt(status):
    assert {stage: it["attempt"] for stage, it in status["stages"].items()} == dict.fromkeys(STAGES, 1)
    assert not status.get("retries")


def files_under(folder, files):
    prefix = f"{folder}/"
    return {path.removeprefix(prefix): content for path, content in files.items() if path.startswith(prefix)}


def entries(receipt):
    return sorted(ReceiptEntry.model_validate_json(line).model_dump_json() for line in receipt.splitlines())


def assert_same_files(old, new):
    assert old.keys() - new.keys() == set()
    for path, content in old.items():
        if path == "receipt.jsonl":
            assert entries(content) == entries(new[path])
        elif path == "submission.json":
            assert lost(kept_part(json.loads(content)), json.loads(new[path])) == []
        else:
            assert new[path] == content, path


def test_the_changelogs_steps_move_a_queues_own_data_to_a_dataset_in_the_middle_of_a_run(
    cluster, servers, tmp_path
):
    queue = {
        "ingestion": {"inputData": {"name": "scans", "path": "2030/images"}},
        "scoring": {"referenceData": {"name": "scans", "path": "2030/labels"}},
    }
    steps = re.search(r"```yaml\n(.*?) *```", (ROOT / "CHANGELOG.md").read_text(), re.S)[1]
    (values := tmp_path / "values.yaml").write_text(steps)
    (tree := tmp_path / "released").mkdir()
    with released_lab(cluster, servers, LATEST, tree, {"hospital": queue}) as lab:
        filled_claim(lab.release, "scans", {"2030/images/number": "50", "2030/labels/answer": "100"})
        wait, gate = lab.site.gate()
        running = lab.submit(task(ingestion=program(wait, PREDICT)), queue="hospital")
        lab.run(running).running("ingestion")

        with pytest.raises(AssertionError, match=r"CHANGELOG\.md has the steps"):
            upgrade(lab.release)
        upgrade(lab.release, "--values", values)
        gate.set()

        placeholder = {"site-dataset.txt": "scans"}
        later = lab.submit(task(input_data=placeholder, reference_data=placeholder), queue="hospital")
        for entry in (running, later):
            lab.scored(entry)
            assert unzipped(entry.stored("prediction_result"))["answer"] == b"100"
            assert_one_attempt(lab.run(entry).status)


def test_the_services_run_the_new_code_on_nodes_that_hold_the_old_image(upgraded):
    script = "import pathlib; print(*pathlib.Path('/opt/codabench/src').rglob('RELEASED'))"
    for component in surfaces.COMPONENTS:
        pod = upgraded.release.pod(component)
        assert upgraded.old_image not in images(pod)
        found = upgraded.release.kubectl("exec", pod["metadata"]["name"], "--", "python", "-c", script)
        assert found.strip() == ""


@pytest.mark.parametrize("state", [*STATES, "unreported"])
def test_a_submission_from_the_queue_is_scored_once(upgraded, state):
    lab, entry = upgraded.lab, upgraded.entries[state]

    row = lab.scored(entry)

    assert (row.history.count("Scoring"), row.history.count("scores"), row.requests("scores")) == (1, 1, 1)
    assert len(lab.names(entry)) == 1
    assert_one_attempt(lab.run(entry).status)
    lab.check_receipt(entry)
    after = {stage: b"after\n" * (stage == state) for stage in STAGES}
    assert entry.stored("prediction_ingestion_stdout") == b"predicting\n" + after["ingestion"]
    assert entry.stored("scoring_stdout") == b"scoring\n" + after["scoring"]
    assert unzipped(entry.stored("prediction_result"))["answer"] == b"42"
    assert "scores.json" in unzipped(entry.stored("scoring_result"))


def test_the_live_log_goes_on(upgraded):
    frames = upgraded.lab.reported(upgraded.entries["ingestion"]).frames
    assert "after" in "".join(frame.get("message", "") for frame in frames)


@pytest.mark.parametrize("state", STATES)
def test_a_submission_from_kubectl_is_scored_once(upgraded, state):
    run = upgraded.applied[state]

    assert run.scores() == {"accuracy": 1}

    status = run.archived()
    assert_one_attempt(status)
    files = files_under(status["archivePath"], upgraded.archive())
    assert [files[f"{stage}-1/{stage}.stdout"] for stage in STAGES] == [b"before\nafter\n"] * 2
    assert unzipped(files["outputs/predictions.zip"])["answer"] == b"42"
    assert files["outputs/detailed-results.html"] == b"<p>final</p>"


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("source", ["queue", "kubectl"])
def test_a_pod_of_the_old_image_finishes_against_the_new_gateway(upgraded, source, stage):
    run, old = upgraded.run(source, stage), upgraded.old_pods[source, stage]

    assert_one_attempt(run.reaches("Succeeded"))

    assert upgraded.old_image in images(old)
    assert [pod["metadata"]["uid"] for pod in run.children("pods", stage)] == [old["metadata"]["uid"]]


def test_finished_runs_keep_their_files_and_open_in_the_plugin(upgraded, tmp_path):
    folders = {run.name: run.status["archivePath"] for run in upgraded.finished_runs()}
    archive = upgraded.archive()
    for name, folder in {**folders, "deleted": upgraded.deleted_path}.items():
        old = files_under(folder, upgraded.old_archive)
        assert {"submission.json", "receipt.jsonl", "scoring-1/scoring.stdout"} <= old.keys()
        on_the_volume = {path: content for path, content in old.items() if path != "receipt.jsonl"}
        assert_same_files(on_the_volume, files_under(folder, archive))

        upgraded.release.cli("get", name, "--all", "-d", tmp_path / name)

        paths = [path for path in (tmp_path / name).rglob("*") if path.is_file()]
        got = {str(path.relative_to(tmp_path / name)): path.read_bytes() for path in paths}
        assert_same_files({path.removeprefix("outputs/"): content for path, content in old.items()}, got)


def test_finished_submissions_keep_their_spec_and_status(upgraded):
    for run in upgraded.finished_runs():
        now = run.get()
        record = json.loads(upgraded.old_archive[f"{now['status']['archivePath']}/submission.json"])
        described = json.loads(upgraded.release.cli("describe", run.name, "-o", "json").stdout)
        assert lost(kept_part(record), described) == []


def test_a_run_that_only_the_archive_has_is_listed_with_its_logs(upgraded):
    (listed,) = json.loads(upgraded.release.cli("list", "deleted", "-o", "json").stdout)
    assert (listed["live"], listed["phase"], listed["scores"]) == (False, "Succeeded", {"accuracy": 1})
    assert upgraded.applied["deleted"].log("scoring") == b"before\n"


@pytest.mark.usefixtures("json_shapes")
def test_a_stored_zip_is_kept_and_runs_again(upgraded):
    old = files_under("stored", upgraded.old_archive)
    assert old
    assert_same_files(old, files_under("stored", upgraded.archive()))
    assert Run(upgraded.release, "finished-again").scores() == {"accuracy": 1}


def test_json_output_keeps_its_keys_and_types(json_shapes):
    frozen = LATEST.read("json-output.json")
    assert [(name, it) for name, shape in frozen.items() for it in shape if it not in json_shapes[name]] == []


@pytest.mark.parametrize("component", surfaces.COMPONENTS)
def test_metrics_keep_their_names_types_and_labels(upgraded, component):
    # A queue's series appear only once the bridge has asked the broker about it.
    eventually(lambda: all(it["consumers"] for it in upgraded.lab.health().values()), upgraded.lab.health)

    served = surfaces.metrics(upgraded.release, component)

    assert [fact for fact in LATEST.read("metrics.json")[component] if fact not in served] == []
