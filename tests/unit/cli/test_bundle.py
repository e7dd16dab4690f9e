import io
import os
import zipfile

import pytest

from codabench_operator.api.spec import Dialect, WritableDatasets
from codabench_operator.bundle import naming
from codabench_operator.bundle.batch import Batch, BatchRequest
from codabench_operator.bundle.plan import RunOptions
from codabench_operator.errors import CliError
from tests.unit.cli import samples

OLDER = RunOptions(dialect=Dialect.OLDER)


@pytest.fixture
def plan(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    submission = samples.doubler(tmp_path)
    return lambda bundle, submissions=(submission,), **request: Batch(
        BatchRequest(bundle, submissions, **request), scratch
    )


def zips(plan):
    return {each.sha256: each for run in plan.runs for each in run.zips}


def specs(plan):
    return {each["metadata"]["name"]: each["spec"] for each in plan.manifests(plan.names(()))}


def contents(plan, source):
    with zipfile.ZipFile(zips(plan)[source["stored"]["sha256"]].path) as reader:
        return {name: reader.read(name) for name in reader.namelist()}


def test_each_task_becomes_a_submission_and_shared_files_are_zipped_once(plan, tmp_path):
    bundle = samples.bundle(tmp_path)
    found = plan(bundle)
    (small_name, small), (large_name, large) = specs(found).items()
    assert (small_name, large_name) == ("grosste-zahl-1-task-0", "grosste-zahl-1-task-1")
    assert contents(found, small["ingestion"]["inputData"]) == {"number": b"3\n"}
    assert contents(found, large["ingestion"]["inputData"]) == {"number": b"50\n"}
    assert contents(found, small["submission"]).keys() == {"model.sh"}
    assert small["scoring"]["timeLimitSeconds"] == small["ingestion"]["timeLimitSeconds"] == 90
    assert "runSubmissionCommand" not in small
    assert len(zips(found)) == 6
    assert bundle / "scoring.zip" in [each.path for each in zips(found).values()]


@pytest.mark.parametrize("prefix", ["", "My bundle/", "outer/inner/"])
def test_a_zipped_bundle_gives_the_same_submissions_as_its_folder(plan, tmp_path, prefix):
    bundle = samples.bundle(tmp_path)
    zipped = samples.zipped(bundle, tmp_path / "bundle.zip", prefix)
    with zipfile.ZipFile(zipped, "a") as writer:
        writer.writestr("__MACOSX/._bundle", "side file")
    os.utime(bundle / "small/number", (0, 0))
    assert specs(plan(zipped)) == specs(plan(bundle))


def test_options_override_the_bundle(plan, tmp_path):
    options = RunOptions(image="other:2", time_limit=7, gpus=2, memory="1Gi", sees_scoring_files=True)
    bundle = samples.bundle(tmp_path, samples.LEGACY)
    spec = specs(plan(bundle, phase="final", name="mine", options=options))["mine"]
    assert (spec["image"], spec["scoring"]["timeLimitSeconds"]) == ("other:2", 7)
    assert spec["ingestion"]["resources"] == {"limits": {"memory": "1Gi", "nvidia.com/gpu": 2}}
    assert spec["scoring"]["resources"] == {"limits": {"memory": "1Gi"}}
    assert spec["ingestion"]["duringScoring"] is spec["ingestion"]["seesScoringFiles"] is True
    assert specs(plan(bundle, options=OLDER))["old-numbers-1"]["runSubmissionCommand"] is True


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("input_data: small", "input_data: Small.zip", "'Small.zip', is not in the bundle. There is 'small'"),
        ("input_data: small", "input_data: ../doubler", "leads outside the bundle"),
        (
            "input_data: small",
            "input_data: 7b1c6d0e-3f5a-4c2b-9d8e-1a2b3c4d5e6f",
            "dataset on a Codabench server",
        ),
        ("input_data: small", "input_data: small/number", "small/number is .* not a zip"),
        ("name: Small numbers", "key: 7b1c6d0e", "task 0 is only the key"),
        ("small\n    scoring_program: scoring.zip", "small", r"tasks\[0\] has no scoring_program"),
        ("numbers:1", "numbers 1", "cannot be a run's image"),
    ],
)
def test_what_cannot_run_is_named(plan, tmp_path, old, new, message):
    with pytest.raises(CliError, match=message):
        plan(samples.bundle(tmp_path, samples.V2.replace(old, new)))


def test_a_bundle_without_its_yaml(plan, tmp_path):
    bundle = samples.bundle(tmp_path)
    with pytest.raises(CliError, match="The bundle comes first"):
        plan(tmp_path / "doubler", submissions=[bundle])
    (bundle / "competition.yaml").rename(bundle / "competition.yml")
    with pytest.raises(CliError, match=r"There is 'competition\.yml'"):
        plan(bundle)


def test_a_truncated_zip(plan, tmp_path):
    bundle = samples.bundle(tmp_path)
    (cut := tmp_path / "cut.zip").write_bytes(samples.zipped(bundle, io.BytesIO()).getvalue()[:-40])
    with pytest.raises(CliError, match=r"cut\.zip is a zip file whose end is missing"):
        plan(cut)
    with pytest.raises(CliError, match=r"cut\.zip is a zip file whose end is missing"):
        plan(bundle, submissions=[cut])


def test_links_within_a_bundle_are_followed_and_its_history_is_left_out(plan, tmp_path):
    bundle = samples.write(samples.bundle(tmp_path), {"small/.git/config": "", "small/.DS_Store": ""})
    (bundle / "small/more").symlink_to("../large")
    found = plan(bundle, tasks=["0"])
    (spec,) = specs(found).values()
    assert contents(found, spec["ingestion"]["inputData"]) == {
        "more/": b"",
        "more/number": b"50\n",
        "number": b"3\n",
    }


@pytest.mark.parametrize(
    ("target", "message"), [("../bundle/answers", "leads outside"), (".", "contains it")]
)
def test_a_link_in_a_submission_never_takes_the_users_other_files_along(plan, tmp_path, target, message):
    (tmp_path / "doubler/link").symlink_to(target)
    with pytest.raises(CliError, match=message):
        plan(samples.bundle(tmp_path))


def test_a_folder_serves_for_a_zip_and_a_dataset_may_be_empty(plan, tmp_path):
    text = samples.V2.replace("input_data: small", "input_data: small.zip").replace("a: large", "a: none/")
    (bundle := samples.bundle(tmp_path, text)).joinpath("none").mkdir()
    found = plan(bundle)
    inputs = [contents(found, spec["ingestion"]["inputData"]) for spec in specs(found).values()]
    assert inputs == [{"number": b"3\n"}, {}]
    with pytest.raises(CliError, match="none has no files in it"):
        plan(bundle, submissions=[bundle / "none"])


def test_a_local_folder_stands_for_a_dataset_key(plan, tmp_path):
    bundle = samples.bundle(tmp_path, samples.V2.replace("input_data: small", f"input_data: {samples.KEY}"))
    local = samples.write(tmp_path / "local", {"number": "8"})
    found = plan(bundle, tasks=["0"], datasets={samples.KEY.upper(): local})
    (spec,) = specs(found).values()
    assert contents(found, spec["ingestion"]["inputData"]) == {"number": b"8"}
    with pytest.raises(CliError, match="is not the key of a dataset"):
        plan(bundle, datasets={samples.KEY.replace("7", "8"): local})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (OLDER, ["older", True, None]),
        (
            RunOptions(writable_datasets=WritableDatasets.NEVER),
            ["newer", None, "Never"],
        ),
    ],
)
def test_only_the_older_dialect_runs_a_submissions_command(plan, tmp_path, options, expected):
    (spec,) = specs(plan(samples.bundle(tmp_path), phase="final", options=options)).values()
    assert [spec.get(key) for key in ("dialect", "runSubmissionCommand", "writableDatasets")] == expected


def test_every_missing_or_bad_metadata_file_is_named(plan, tmp_path):
    bundle = samples.bundle(tmp_path, samples.V2.replace("tasks: [0, 1]", "tasks: [0, 2]"))
    (bundle / "ingestion/metadata.yaml").unlink()
    samples.write(tmp_path / "doubler", {"metadata": "command:sh model.sh"})
    with pytest.raises(CliError, match=r"'ingestion/' has no metadata file.*\n.*doubler' lacks the space"):
        plan(bundle, options=OLDER).check_metadata(of_submissions=True)


def test_several_submissions_get_distinct_names(plan, tmp_path):
    bundle = samples.bundle(tmp_path)
    first, twin, other = (
        samples.write(tmp_path / name, {"a": name}) for name in ("a/Mine", "b/mine", "other")
    )
    assert plan(bundle, [first, other], name="x").names(()) == [
        f"x-{word}-task-{number}" for word in ("mine", "other") for number in (0, 1)
    ]
    assert plan(bundle, [first, twin], tasks=["0"]).names({"grosste-zahl-1-2-mine"}) == [
        "grosste-zahl-2-1-mine",
        "grosste-zahl-2-2-mine",
    ]
    with pytest.raises(CliError, match="shorter --name"):
        plan(bundle, [first, other], name="x" * 60).names(())


def test_names_are_valid_and_count_up():
    assert naming.slug("Détection: des  anomalies (édition 2030)") == "detection-des-anomalies"
    assert naming.slug("竞赛") == ""
    used = {"iris-1", "iris-2-task-0", "iris-30", "iris-rerun-3"}
    assert naming.free_names("iris", used, ["-task-0", "-task-1"]) == ["iris-3-task-0", "iris-3-task-1"]
    (first,) = naming.free_names("x" * 70, ())
    (second,) = naming.free_names("x" * 70, {first})
    assert len(first) <= 63
    assert second == first[:-1] + "2"
