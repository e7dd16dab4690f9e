from pathlib import Path

import pytest

from devcluster import ClusterError
from devcluster.images import content_tag, operator_context, write_context

INPUTS = ("Dockerfile", "pyproject.toml", "requirements/runtime.txt", "operator/package/module.py")
OTHERS = ("README.md", "operator/package/__pycache__/module.pyc")


@pytest.mark.parametrize("edited", INPUTS + OTHERS)
def test_the_tag_follows_the_images_inputs_alone(tmp_path: Path, edited: str) -> None:
    write_context(tmp_path, dict.fromkeys(INPUTS + OTHERS, b"before"))
    before = content_tag(operator_context(tmp_path))
    (tmp_path / edited).write_text("after")
    assert (content_tag(operator_context(tmp_path)) != before) == (edited in INPUTS)


def test_a_missing_input_is_named(tmp_path: Path) -> None:
    with pytest.raises(ClusterError, match="Dockerfile"):
        operator_context(tmp_path)


def test_scripts_become_executable(tmp_path: Path) -> None:
    write_context(tmp_path, {"start": b"#!/bin/sh\n", "data": b"1"})
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("start", "data")] == [0o755, 0o644]


def test_a_file_cannot_leave_the_context(tmp_path: Path) -> None:
    with pytest.raises(ClusterError, match="out of the build context"):
        write_context(tmp_path / "context", {"../outside": b""})
