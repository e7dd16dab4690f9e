"""Builds the scorer's `/app/input/res` from the predictions."""

from pathlib import Path

from codabench_operator import protocol
from codabench_operator.protocol import IngestionSummary, Plan
from codabench_operator.reasons import Failure, Fault, Note, Reason
from codabench_operator.runner.download import TransientFailure
from codabench_operator.runner.outputs import ingestion_folder, metadata_file
from codabench_operator.runner.sources import source_path
from codabench_operator.safefs import trees
from codabench_operator.safefs.mirror import mirror

DONE = "done"
_FINGERPRINT = "fingerprint"


def build_results(plan: Plan, folder: Path) -> list[Note]:
    """Fills the results folder with the predictions. Symlinks that could lead outside are left out."""
    earlier = plan["ingestion"]
    results = folder / protocol.RESULTS_FOLDER
    submission = submission_folder(plan, folder)
    made_elsewhere = earlier["made_elsewhere"] if earlier else "predictions" in plan["sources"]
    predictions = _from_ingestion(earlier) if earlier else source_path(plan, folder, "predictions")
    notes = []
    if not made_elsewhere:
        (results / "metadata").write_bytes(metadata_file(earlier))
    # An ingestion beside the scorer makes the predictions later.
    if made_elsewhere or (earlier and len(plan["programs"]) == 1):
        notes += mirror(predictions, results, mounted_at=protocol.APP_OUTPUT, link=True)
    is_result_submission = not (earlier or made_elsewhere) and len(plan["programs"]) == 1
    # The older worker adds nothing here. A submission that ingestion left no trace of is still scored.
    has_predictions = any(entry.name != "metadata" for entry in trees.top_level(results))
    adds_files = plan["submission_in_results"] and not (plan["submission_via_output"] and has_predictions)
    if is_result_submission or adds_files:
        notes += mirror(submission, results, mounted_at=protocol.APP_SUBMISSION, link=False)
    return notes


def _from_ingestion(earlier: IngestionSummary) -> Path:
    """Returns the folder of the predictions, once it has checked that they are as ingestion left them."""
    ingestion = ingestion_folder(earlier)
    if not (ingestion / DONE).exists():
        message = "The predictions are no longer in the workspace: its volume was emptied or replaced."
        raise Failure(Reason.PREDICTIONS_LOST, message, fault=Fault.CLUSTER)
    _check_untouched(ingestion)
    fetched = [protocol.FOLDERS[part] for part in protocol.SETUP_PARTS]
    for name in (protocol.FOLDERS["inputData"], protocol.submission_copy_folder("ingestion"), *fetched):
        trees.clear(ingestion / name)  # Nothing reads these again, and they would use up the allowance.
    return ingestion / "output"


def submission_folder(plan: Plan, folder: Path) -> Path:
    if not (earlier := plan["ingestion"]):
        return source_path(plan, folder, "submission")
    return Path(
        protocol.CLAIMS if earlier["submission_on_claim"] else ingestion_folder(earlier), "submission"
    )


def _check_untouched(ingestion: Path) -> None:
    """Fails if an earlier attempt's scorer has changed a prediction through its hard link."""
    record = ingestion / _FINGERPRINT
    current = trees.fingerprint(ingestion / "output")
    if not record.exists():
        record.write_text(current)
    elif record.read_text() != current:
        message = "An interrupted scorer had changed the predictions."
        raise TransientFailure(Reason.PREDICTIONS_LOST, message, fault=Fault.CLUSTER)
