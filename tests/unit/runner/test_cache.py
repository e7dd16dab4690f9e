"""The node's cache on a disk that is short of space."""

import os
from types import SimpleNamespace

import pytest

from codabench_operator.runner import cache
from codabench_operator.runner.evictor import sweep


@pytest.mark.parametrize(("others", "evicted"), [(40, []), (50, ["old"]), (60, ["old", "middle"])])
def test_the_oldest_entries_go_until_a_quarter_more_than_the_minimum_is_free(
    tmp_path, monkeypatch, others, evicted
):
    """The disk holds 100 bytes, of which each entry takes 10."""

    def disk_usage(_):
        used = others + 10 * len(list(tmp_path.glob("*/ready")))
        return SimpleNamespace(used=used, free=100 - used)

    for age, name in enumerate(("old", "middle", "new")):
        (tmp_path / name / "data").mkdir(parents=True)
        (tmp_path / name / "ready").write_text(f'{{"size": 10, "boot": "{cache._boot_id()}"}}')
        os.utime(tmp_path / name, (age, age))
    monkeypatch.setattr(cache.shutil, "disk_usage", disk_usage)
    assert sweep(tmp_path, cap=1000, min_free_percent=20) == evicted
