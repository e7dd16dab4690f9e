"""An organizer checks the starter bundle, ranks its solutions and rescores them."""

import csv
import json
import shutil

import pytest

from tests.support.release import Run
from tests.support.waiting import eventually
from tests.unit.cli.samples import STARTER

COLUMNS = ("mean_error", "worst_error")


def test_the_starter_bundle_passes_its_check(release):
    report = json.loads(release.cli("check", STARTER, "--dialect=newer", "-o", "json").stdout)
    assert report["findings"] == []
    scores = [run["leaderboard"][key] for run in report["runs"] for key in COLUMNS]
    assert scores == pytest.approx([9.5, 18.5, 1, 2])


@pytest.mark.long
def test_submissions_are_ranked_and_then_rescored_without_ingestion(release, tmp_path):
    bundle = shutil.copytree(STARTER, tmp_path / "bundle")
    solutions = bundle / "solutions/mean", bundle / "solutions/line"
    done = release.cli("submit", bundle, *solutions, "--name=ranked", "-o", "csv")
    rows = list(csv.DictReader(done.stdout.decode().splitlines()))
    assert [(row["RANK"], row["NAME"]) for row in rows] == [("1", "ranked-line"), ("2", "ranked-mean")]
    assert [float(row["Mean error"]) for row in rows] == pytest.approx([1, 9.5])

    Run(release, "ranked-line").archived()
    release.api.delete("submissions", "ranked-line")
    eventually(lambda: release.api.get("submissions", "ranked-line") is None)
    (bundle / "reference_data/minutes.json").write_text("[12, 16, 23, 34, 45]")
    # The real columns come last, after more scores than a status holds.
    scorer, per_case = bundle / "scoring/score.py", "scores = {f'case{n}': n for n in range(600)} | {"
    scorer.write_text(scorer.read_text().replace("scores = {", per_case))
    (result,) = json.loads(release.cli("rescore", bundle, "ranked-line", "-o", "json").stdout)
    assert [result["original"]["leaderboard"][key] for key in COLUMNS] == pytest.approx([1, 2])
    assert [result["leaderboard"][key] for key in COLUMNS] == pytest.approx([1.6, 4])
    assert len(result["scores"]) == 602
    reports = Run(release, result["name"]).status["gateway"]["reports"]
    assert reports.keys() == {"scoring"}


def test_scores_that_fill_no_column_fail_the_command(release, tmp_path):
    bundle = shutil.copytree(STARTER, tmp_path / "bundle")
    scorer = bundle / "scoring/score.py"
    scorer.write_text(scorer.read_text().replace("_error", "_miss"))
    done = release.cli("submit", bundle, bundle / "solutions/mean", "--name=unfilled", check=False)
    assert (done.returncode, b"no score fills a column" in done.stderr) == (1, True), done.stderr
    assert Run(release, "unfilled").status["phase"] == "Succeeded"
