"""Where each generation of Codabench's own worker puts the submission's files, and who is blamed when."""

import pytest

from tests.support.specs import spec
from tests.unit.inputs.podless import Script

FILES = {"weights": "1", "answer": "submitted"}
PREDICTS = Script({"answer": "predicted"})
READ_ONLY = "OSError: [Errno 30] Read-only file system: "


def results(podless):
    return {
        name: data for name, data in podless.files["scoring"]["/app/input/res"].items() if name != "metadata"
    }


@pytest.mark.parametrize(
    ("changes", "extra", "output_at_start", "scored"),
    [
        ({"dialect": "older"}, {}, ["answer", "weights"], ["answer", "weights"]),
        ({"dialect": "older"}, {"metadata": "description: x"}, [], ["answer"]),
        ({"dialect": "older"}, {"metadata.yaml": ""}, [], ["answer"]),
        ({"dialect": "older", "scoring": {"submissionInResults": False}}, {}, [], ["answer"]),
        ({"dialect": "newer"}, {}, [], ["answer", "weights"]),
        ({"dialect": "newer"}, {"metadata": "description: x"}, [], ["answer", "weights"]),
        ({}, {}, [], ["answer", "weights"]),
    ],
)
def test_the_submissions_files_go_where_the_dialect_puts_them(
    podless, changes, extra, output_at_start, scored
):
    podless.run(spec(submission={"files": FILES | extra}, **changes), ingestion=PREDICTS)
    assert sorted(podless.files["ingestion"]["/app/output"]) == output_at_start
    assert sorted(results(podless)) == scored
    assert results(podless)["answer"] == b"predicted"
    for role in ("ingestion", "scoring"):
        assert podless.files[role]["/app/ingested_program"]["answer"] == b"submitted"


def test_results_with_an_old_metadata_file_are_scored_when_ingestion_makes_nothing(podless):
    submission = {"files": FILES | {"metadata": "exitCode: 0"}}
    podless.run(spec(submission=submission, dialect="older"), ingestion=Script(exit_code=1))
    assert results(podless) == {"answer": b"submitted", "weights": b"1"}


def test_an_ingestion_that_adds_nothing_to_the_submissions_files_is_pointed_out(podless):
    podless.run(spec(submission={"files": FILES}, dialect="older"), scoring=Script(exit_code=1))
    podless.fails("ScoringFailed", None, "wrote no predictions")


def test_a_writable_copy_is_not_held_against_the_allowance(podless):
    submission = podless.source({"metadata": "description: x", "weights": bytes(range(256)) * 2800})
    podless.run(spec(submission=submission, dialect="older", workspaceSize="1Mi"), ingestion=PREDICTS)
    assert podless.scores()


@pytest.mark.parametrize(
    ("changes", "line", "words"),
    [
        ({}, f"{READ_ONLY}'/app/input_data/cache.npy'", "/app/input_data with writable: true"),
        (
            {"dialect": "older", "writableDatasets": "Never"},
            f"{READ_ONLY}'cache'",
            "writableDatasets: Always",
        ),
        (
            {"dialect": "newer"},
            "mkdir: /app/ingested_program/a: Read-only file system",
            "/app/ingested_program with",
        ),
        ({"dialect": "older"}, f"{READ_ONLY}'/app/data/a'", "volumes.data"),
        ({}, "sqlite3.OperationalError: unable to open database file", "/app/input_data with"),
    ],
)
@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_read_only_folder_is_not_the_participants_fault(podless, changes, line, words, exit_code):
    ingestion = Script(exit_code=exit_code, stderr=line)
    data = {"inputData": {"files": {"x": "1"}}}
    podless.run(spec(ingestion=data, **changes), ingestion=ingestion, scoring=Script(exit_code=1))
    podless.fails("IngestionFailed" if exit_code else "ScoringFailed", "Organizer", words)


@pytest.mark.parametrize("path", ["/proc/sys/vm/drop_caches", "/.codabench/command"])
def test_a_system_folder_does_not_move_the_blame(podless, path):
    ingestion = Script(exit_code=1, stderr=f"{READ_ONLY}'{path}'")
    podless.run(spec(dialect="newer"), ingestion=ingestion, scoring=Script(exit_code=1))
    podless.fails("IngestionFailed", None, "exited with code 1")


def test_a_folder_that_is_none_of_ours_does_not_move_the_blame(podless):
    ingestion = Script(exit_code=1, stderr=f"{READ_ONLY}'relative'")
    podless.run(spec(dialect="older"), ingestion=ingestion, scoring=Script(exit_code=1))
    podless.fails("IngestionFailed", None, "exited with code 1")
