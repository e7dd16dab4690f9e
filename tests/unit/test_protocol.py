"""The runner's plain types agree with the models that read them, and log paths parse."""

import pytest

from codabench_operator import protocol
from codabench_operator.api import reports
from codabench_operator.protocol import LogPath


@pytest.mark.parametrize(
    ("body", "model", "extra"),
    [
        (protocol.RemarkBody, reports.Remark, set()),
        (protocol.HintBody, reports.Hint, set()),
        (protocol.CauseBody, reports.Cause, set()),
        (protocol.ProgramRunBody, reports.ProgramRun, set()),
        # The runner sends two keys that go elsewhere, and it is the gateway that counts the scores.
        (protocol.StageResultBody, reports.StageResult, {"submissionMd5", "logsSaved", "scoreCount"}),
    ],
)
def test_a_runner_sends_the_keys_that_the_model_reads(body, model, extra):
    assert set(body.__annotations__) == {field.alias for field in model.model_fields.values()} ^ extra


@pytest.mark.parametrize(
    ("path", "parts"),
    [
        ("scoring-12/ingestion.stderr", ("scoring", 12, "ingestion", "stderr")),
        ("ingestion-1/runner.log", ("ingestion", 1, None, None)),
        ("ingestion-01/ingestion.stdout", None),
        ("ingestion-1/runnerxlog", None),
        ("outputs/predictions.zip", None),
        ("../ingestion-1/ingestion.stdout", None),
    ],
)
def test_log_paths(path, parts):
    assert LogPath.parse(path) == (parts and (path, *parts))
