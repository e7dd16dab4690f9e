"""Builds the scorer's `/app/input/res` from the predictions."""

from pathlib import Path

from codabench_operator.protocol import (
    APP_OUTPUT,
    APP_SUBMISSION,
    CLAIMS,
    FOLDERS,
    Plan,
    submission_copy_folder,
)
from codabench_operator.reasons import Failure, Fault, Note, Reason
from codabench_operator.runner.download import TransientFailure
from codabench_operator.runner.outputs import ingestion_folder, metadata_file
from codabench_operator.safefs import trees
from codabench_operator.safefs.mirror import mirror

DONE = "done"
_FINGERPRINT = "fingerprint"


def build_results(plan: Plan, results: Path) -> list[Note]:
    """Fills `results` with hard links to the predictions. Symlinks that could lead outside are left out."""
    earlier = plan["ingestion"]
    assert earlier
    ingestion = ingestion_folder(earlier)
    if not (ingestion / DONE).exists():
        message = "The predictions are no longer in the workspace: its volume was emptied or replaced."
        raise Failure(Reason.PREDICTIONS_LOST, message, fault=Fault.CLUSTER)
    _check_untouched(ingestion)
    for name in (FOLDERS["inputData"], submission_copy_folder("ingestion")):
        trees.clear(ingestion / name)  # Nothing reads these again, and they would use up the allowance.

    if not earlier["made_elsewhere"]:
        (results / "metadata").write_bytes(metadata_file(earlier))
    notes = []
    # If ingestion will run beside the scorer, the first stage's output is only a copy of the submission.
    if len(plan["programs"]) == 1 or earlier["made_elsewhere"]:
        notes += mirror(ingestion / "output", results, mounted_at=APP_OUTPUT, link=True)
    # The older worker adds nothing here. A submission that ingestion left no trace of is still scored.
    has_predictions = any(entry.name != "metadata" for entry in trees.top_level(results))
    if plan["submission_in_results"] and not (plan["submission_via_output"] and has_predictions):
        notes += mirror(submission_folder(plan), results, mounted_at=APP_SUBMISSION, link=False)
    return notes


def submission_folder(plan: Plan) -> Path:
    """Returns the folder in which the ingestion stage left the submission."""
    earlier = plan["ingestion"]
    assert earlier
    return Path(CLAIMS if earlier["submission_on_claim"] else ingestion_folder(earlier), "submission")


def _check_untouched(ingestion: Path) -> None:
    """Fails if an earlier attempt's scorer has changed a prediction through its hard link."""
    record, current = ingestion / _FINGERPRINT, trees.fingerprint(ingestion / "output")
    if not record.exists():
        record.write_text(current)
    elif record.read_text() != current:
        message = "An interrupted scorer had changed the predictions."
        raise TransientFailure(Reason.PREDICTIONS_LOST, message, fault=Fault.CLUSTER)
