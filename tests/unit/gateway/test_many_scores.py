"""Scores that are too many for a status."""

import json
from contextlib import closing

import pytest

from codabench_operator.api.reports import StageResult
from codabench_operator.config.sections import ArchiveSettings
from codabench_operator.gateway.archive.many_scores import move_to_archive
from codabench_operator.gateway.archive.volume import Archive
from tests.unit.controller.builders import Scene


def scores(count):
    return {f"case{number:04}": 0.5 for number in range(count - 2)} | {"f1": 0.8, "accuracy": 1}


async def moved(folder, count, size="1Gi"):
    result = StageResult(scores=scores(count))
    with closing(Archive(folder, ArchiveSettings(size=size))) as archive:
        await move_to_archive(archive, Scene().submission, 2, result)
    return result, [
        json.loads(path.read_text()) for path in folder.glob("submissions/s/*/scoring-2/scores.json")
    ]


async def test_up_to_500_stay_in_the_status(tmp_path):
    assert await moved(tmp_path, 500) == (StageResult(scores=scores(500)), [])


@pytest.mark.parametrize("times", [1, 2])
async def test_more_go_to_the_archive_and_the_status_keeps_the_likely_columns(tmp_path, times):
    for _ in range(times):
        result, archived = await moved(tmp_path, 501)
    assert (archived, result.score_count, len(result.scores)) == ([scores(501)], 501, 100)
    assert list(result.scores)[:2] == ["accuracy", "f1"]


async def test_a_full_archive_does_not_cost_the_likely_columns(tmp_path):
    result, archived = await moved(tmp_path, 5000, size="1Ki")
    assert (archived, result.score_count, len(result.scores), result.scores["f1"]) == ([], None, 500, 0.8)
    assert "no room" in result.notes[0].message
