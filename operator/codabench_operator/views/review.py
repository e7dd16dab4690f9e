"""The text that shows a reviewer what an approval would send."""

from codabench_operator.admin_api.preview import Preview
from codabench_operator.api.submission import Submission
from codabench_operator.reasons import size_text
from codabench_operator.views import escapes, tables


def subject(submission: Submission) -> str:
    """Says whose entry this is and what it ran on, such as `queue lab, participant 7, dataset scans`."""
    facts = {
        "queue": submission.queue,
        "participant": submission.participant,
        "Codabench phase": submission.codabench_phase,
        "dataset": submission.dataset,
    }
    return ", ".join(f"{label} {value}" for label, value in facts.items() if value)


def text(preview: Preview) -> str:
    scores = tables.table([[key, repr(value)] for key, value in preview.scores.items()], 4)
    leaves = []
    if preview.codabench:
        leaves.append(f"  To {preview.codabench}, the status Finished and these scores:\n{scores}")
    if preview.status_text:
        leaves.append(f"  With the status text: {escapes.hanging(preview.status_text, 4)}")
    if preview.leaves:
        rows = [[f"To {it.host}", it.name, size_text(it.bytes), it.sha256 or ""] for it in preview.leaves]
        leaves.append(tables.table(rows, 2))
    if preview.footer:
        leaves.append(f"  At the end of the last stderr:\n    {escapes.hanging(preview.footer.strip(), 4)}")
    if preview.live_log:
        leaves.append(f"  To {preview.codabench}, perhaps parts of the same logs for its live view.")
    stays = [] if preview.codabench else [f"  The scores:\n{scores}"]
    if preview.stays:
        stays.append(tables.table([[it.name, size_text(it.bytes), it.why or ""] for it in preview.stays], 2))
    return "\n".join(
        ["An approval sends:", *(leaves or ["  Nothing."]), "What stays:", *(stays or ["  Nothing."])]
    )
