"""What a queue's `keep` leaves in the archive, and what a withheld results page takes out of a zip."""

import hashlib
import os

import pytest

from codabench_operator.gateway.outputs.preview import preview
from codabench_operator.gateway.upkeep import removal, retention
from tests.support.codabench import unzipped
from tests.support.gateway import finished_run, write_run
from tests.support.specs import zip_bytes
from tests.unit.gateway.reconciling import Scene, scored

PAGE = b"<p>case 17</p>"
OUTPUT = {
    "scores.json": b"{}",
    "plots/": b"",
    "detailed_results.html": PAGE,
    "a/B.HTM": b"b",
    "copy.txt": PAGE,
}


def with_output(folder, phase, files=OUTPUT, **spec):
    scene = Scene(folder, scored(phase, workspace="Saved"), **spec)
    (scene.folder / "outputs/scoring-output.zip").write_bytes(zip_bytes(files))
    return scene


async def test_a_withheld_page_leaves_under_no_name_and_the_archive_keeps_the_whole_zip(tmp_path):
    scene = with_output(tmp_path, "Succeeded", upload={"detailedResults": False})
    await scene.reconcile()
    assert unzipped(scene.storage.files["scoringOutput"]).keys() - {"plots/"} == {"scores.json"}
    assert sorted(os.listdir(scene.folder / "outputs")) == ["detailed-results.html", "scoring-output.zip"]
    assert unzipped((scene.folder / "outputs/scoring-output.zip").read_bytes())["copy.txt"] == PAGE


async def test_the_reviewer_sees_the_zip_that_leaves_even_if_the_page_was_withheld_after_the_run(tmp_path):
    scene = with_output(tmp_path, "AwaitingApproval", requireApproval=True)
    scene.context.settings.policy.upload.detailed_results = False
    (item,) = (
        it
        for it in (await preview(scene.context, scene.store.get("run"))).leaves
        if it.name == "scoringOutput"
    )
    shown = (scene.folder / item.path).read_bytes()

    scene.change(spec={"approval": "Approved"})
    await scene.reconcile()

    assert (scene.storage.files["scoringOutput"], item.sha256) == (shown, hashlib.sha256(shown).hexdigest())
    assert "detailed_results.html" not in unzipped(shown)


async def test_a_zip_that_is_too_large_to_look_into_stays(tmp_path):
    files = {f"{number:0200}": b"" for number in range(20_000)}
    scene = with_output(tmp_path, "Succeeded", files, upload={"detailedResults": False})
    await scene.reconcile()
    assert "scoringOutput" not in scene.storage.requests
    assert "too many files" in scene.status.gateway.deliveries["scoring"].error


@pytest.mark.parametrize(("quota", "kept"), [("1Gi", True), ("1", False)])
async def test_uploaded_predictions_are_kept_within_the_quota(tmp_path, quota, kept):
    site = {"queues": {"lab": {"keep": ["predictions"]}}, "archive": {"outputQuota": quota}}
    scene = Scene(tmp_path, scored(workspace="Saved"), site)
    scene.change(metadata={"labels": {"codabench.org/queue": "lab"}})
    await scene.archive.measure()
    await scene.reconcile()
    assert scene.storage.files["predictions"] == b"predictions"
    assert (scene.folder / "outputs/predictions.zip").exists() is kept


async def test_kept_zips_outlive_their_submission_and_go_with_the_last_run_that_keeps_them(start):
    context, folders = start(), {}
    zips = {
        name: context.archive.stored(digit * 64) for name, digit in (("a", "a"), ("b", "b"), ("scorer", "c"))
    }
    for path in zips.values():
        path.write_text("zip")
        os.utime(path, (0, 0))
    for name in ("a", "b"):
        kept = {"submission": zips[name].stem, "scoringProgram": zips["scorer"].stem}
        run = finished_run(name, status={"gateway": {"keptSources": kept}})
        folders[name] = write_run(context.archive.root, run, {})

    def left():
        return [name for name, path in zips.items() if path.exists()]

    await retention.prune(context)
    assert left() == ["a", "b", "scorer"]
    await removal.erase(context, [folders["a"]], "host")
    assert left() == ["b", "scorer"]
    context.settings.archive.output_retention_days = 1
    await retention.prune(context)
    assert left() == []
