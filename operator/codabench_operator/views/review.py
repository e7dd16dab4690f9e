"""The text that shows a reviewer what an approval would send."""

from codabench_operator.admin_api.preview import Preview
from codabench_operator.api.policy import Policy
from codabench_operator.api.submission import Submission
from codabench_operator.reasons import size_text
from codabench_operator.views import escapes, figures, tables
from codabench_operator.views.page_text import LONG_PART, PageText

SHOWN_PARTS = 12
PART_LENGTH = 1000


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
    if preview.codabench and not preview.has_failed:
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
    stays = [] if preview.codabench or preview.has_failed else [f"  The scores:\n{scores}"]
    if preview.all_scores:
        stays.append(
            f"  The other keys and digits of {escapes.one_line(figures.scores(preview.all_scores, 10))}"
        )
    if preview.stays:
        stays.append(tables.table([[it.name, size_text(it.bytes), it.why or ""] for it in preview.stays], 2))
    return "\n".join(
        ["An approval sends:", *(leaves or ["  Nothing."]), "What stays:", *(stays or ["  Nothing."])]
    )


def undrawn(pages: dict[str, PageText]) -> list[tuple[str, str]]:
    """Returns the place and the start of the first few parts that a picture of the pages does not show."""
    parts = [(f"{name}, {part.kind}", part.text) for name, page in pages.items() for part in page.parts]
    parts.sort(key=lambda part: len(part[1]) > LONG_PART)
    return [
        (where, text if len(text) <= PART_LENGTH else f"{text[:PART_LENGTH]}...")
        for where, text in parts[:SHOWN_PARTS]
    ]


def would_leave(policy: Policy, scores: dict[str, float]) -> str:
    """Says what a real entry with these scores would send under this policy."""
    outgoing = policy.scores.applied_to(scores) if policy.scores else scores
    shown = [f"{key}={value!r}" for key, value in list(outgoing.items())[:20]]
    shown += [f"{len(outgoing) - 20:,} more scores"] if len(outgoing) > 20 else []
    shown += [name for name, is_allowed in policy.upload.dump().items() if is_allowed]
    when = "After a review, an" if policy.require_approval else "An"
    staying = len(scores) - len(outgoing)
    rest = f" {staying:,} of its {len(scores):,} keys would stay." if staying else ""
    return (
        f"{when} entry from this queue would send its status, and {', '.join(shown) or 'nothing else'}.{rest}"
    )
