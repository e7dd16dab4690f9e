"""What a release has stored opens, whole, in every later one. Each folder is an archive that one wrote."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from codabench_operator.api import settings
from codabench_operator.api.receipt import ReceiptEntry
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive import Archive

SAMPLES = sorted(Path(__file__).parent.glob("format-*"))


def holds(read, stored):
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_an_archive_opens_whole(sample, tmp_path):
    archive = Archive(shutil.copytree(sample, tmp_path / "archive"), settings.ArchiveSettings())
    (run,) = archive.runs()
    record = archive.read_record(run)
    submission = Submission.model_validate(record)
    assert holds(submission.dump(), record)
    assert archive.folder(submission) == run
    assert (run / "ingestion-1/ingestion.stdout").read_bytes() == b"hi\n"
    assert "scores.json" in zipfile.ZipFile(archive.output(submission, "scoringOutput")).namelist()
    for line in (run / "receipt.jsonl").read_text().splitlines():
        assert holds(ReceiptEntry.model_validate_json(line).dump(), json.loads(line))


def test_a_later_format_is_refused_untouched(tmp_path):
    (tmp_path / "FORMAT").write_text("99\n")
    with pytest.raises(SystemExit, match="format '99'"):
        Archive(tmp_path, settings.ArchiveSettings())
    assert [path.name for path in tmp_path.iterdir()] == ["FORMAT"]
