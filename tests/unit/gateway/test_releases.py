"""What a reviewer's approval sends: a part of a result, or the held logs of a failed run."""

import pytest

from codabench_operator.gateway.outputs.preview import preview
from tests.support.codabench import unzipped
from tests.support.specs import zip_bytes
from tests.unit.gateway.reconciling import ALL_FILES, TIME, Scene, scored, stage, status

LOGS = [name for name in ALL_FILES if "." in name]
OUTPUT = {"scores.json": b'{"case 7": 1}', "detailed_results.html": b"<p>case 7</p>", "plot.txt": b"plot"}


def approve(scene, *withhold):
    scene.change(spec={"approval": "Approved", "review": {"reviewer": "ann", "withhold": list(withhold)}})


def in_review(folder, **spec):
    scene = Scene(folder, scored("AwaitingApproval"), requireApproval=True, **spec)
    (scene.folder / "outputs/scoring-output.zip").write_bytes(zip_bytes(OUTPUT))
    return scene


def crashed(folder):
    fields = {"reason": "IngestionFailed", "message": "It crashed. 'case 7'", "publicMessage": "It crashed."}
    fields["policy"] = {"requireApproval": True}
    failed = status("Failed", stage("ingestion", startTime=TIME), workspace="Saved", **fields)
    return Scene(folder, failed, requireApproval=True)


@pytest.mark.parametrize(
    ("withhold", "staying"),
    [("log", LOGS), ("scoring.stdout", ["scoring.stdout"]), ("predictions", ["predictions"])],
)
async def test_an_approval_sends_all_but_what_it_withholds_just_as_the_preview_says(
    tmp_path, withhold, staying
):
    scene = in_review(tmp_path)
    shown = await preview(scene.context, scene.store.get("run"), [withhold])
    approve(scene, withhold)
    await scene.reconcile()
    assert (
        sorted(scene.storage.files)
        == sorted({*ALL_FILES} - {*staying})
        == sorted(it.name for it in shown.leaves)
    )
    assert await scene.receipt("Withheld") == dict.fromkeys(staying, "The reviewer withheld it.")


async def test_a_withheld_page_and_limited_scores_do_not_leave_in_the_scorers_zip(tmp_path):
    scene = in_review(tmp_path, scores={"keys": ["dice"]})
    approve(scene, "detailedResults")
    await scene.reconcile()
    assert unzipped(scene.storage.files["scoringOutput"]) == {"plot.txt": b"plot"}


async def test_a_failed_runs_logs_stay_until_they_are_released(tmp_path):
    scene = crashed(tmp_path)
    await scene.reconcile()
    assert (scene.storage.files, scene.status.gateway.archived) == ({}, True)
    assert scene.store.get("run").work_state == "held"

    approve(scene, "predictions")
    await scene.reconcile()

    assert sorted(scene.storage.files) == ["ingestion.stderr", "ingestion.stdout"]
    assert b"'case 7'" in scene.storage.files["ingestion.stderr"]
    assert scene.store.get("run").work_state == "ended"


async def test_the_footer_quotes_nothing_once_any_log_is_withheld(tmp_path):
    scene = crashed(tmp_path)
    approve(scene, "ingestion.stdout")
    await scene.reconcile()
    assert scene.storage.files["ingestion.stderr"].endswith(b"It crashed.\n")


async def test_a_rejection_of_a_failed_run_sends_nothing(tmp_path):
    scene = crashed(tmp_path)
    scene.change(spec={"approval": "Rejected"})
    await scene.reconcile()
    assert (scene.storage.files, scene.store.get("run").work_state) == ({}, "ended")
