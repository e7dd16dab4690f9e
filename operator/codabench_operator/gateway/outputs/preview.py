"""Works out what an approval would send, from the same artifacts and policy that the uploads use."""

from collections.abc import Sequence

from codabench_operator.admin_api.preview import Preview, PreviewItem
from codabench_operator.api import names
from codabench_operator.api.policy import Output, Permission
from codabench_operator.api.spec import Approval, Review
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive.files import file_size
from codabench_operator.gateway.archive.many_scores import all_scores
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.outputs.uploads import Artifact, Artifacts
from codabench_operator.gateway.remote.egress import parse_url
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.messages import footer, status_text

MAX_HASHED = 256 << 20  # A reviewer should not wait for the digest of a larger file.


async def preview(context: Context, submission: Submission, withhold: Sequence[str] = ()) -> Preview:
    has_failed = submission.status.phase is Phase.FAILED
    approved = submission.model_copy(deep=True)
    approved.spec.approval = Approval.APPROVED
    approved.spec.review = Review(reviewer="", withhold=list(withhold))
    approved.status.phase = Phase.FAILED if has_failed else Phase.SUCCEEDED
    scores = await all_scores(context.archive, submission)
    outgoing = approved.outgoing_scores(scores, context.settings)
    codabench = submission.metadata.annotations.get(names.SITE_ANNOTATION)
    reports = codabench is not None and not has_failed
    sends_logs = approved.permission(Output.LIVE_LOG, context.settings) is Permission.SEND
    artifacts = await Artifacts.of(context, approved)
    items = [
        item
        for stage in approved.status.stages
        if not stage.is_open
        for artifact in artifacts.of_stage(stage)
        if (item := await _item(artifact))
    ]
    leaves = [item for item in items if item.host]
    return Preview(
        name=submission.name,
        uid=submission.metadata.uid,
        codabench=codabench,
        has_failed=has_failed,
        scores=outgoing,
        all_scores=None if outgoing == scores else scores,
        status_text=status_text.notes(approved, context.settings).words if reports else "",
        footer=footer.text(approved) if footer.log(approved)[1] in (it.name for it in leaves) else "",
        live_log=sends_logs and reports,
        leaves=leaves,
        stays=[item for item in items if not item.host],
    )


async def _item(artifact: Artifact) -> PreviewItem | None:
    """Returns None for an output that the run did not make, and for an empty log that stays."""
    is_log = artifact.output is Output.LOG
    host = None
    try:
        destination = await artifact.destination()
        artifact = await artifact.outgoing() if destination else artifact
        host = parse_url(destination).host if destination else None
        why = "It has no destination."
        if artifact.permission is Permission.WITHHOLD:
            why = artifact.submission.why_withheld(artifact.output, artifact.context.settings, artifact.name)
    except TransferError as error:
        why = f"It cannot be sent: {error}"
    size = file_size(artifact.path)
    if not artifact.path.exists() and not (is_log and host):
        if is_log or not artifact.latest:
            return None
        host = None
        size = artifact.latest.bytes
        why = artifact.latest.why or "It has been sent already."
    sha256 = None
    if host and size <= MAX_HASHED:
        size, sha256 = await artifact.measure()
    return PreviewItem(
        name=artifact.name,
        output=artifact.output,
        path=f"{artifact.path.parent.name}/{artifact.path.name}",
        bytes=size,
        sha256=sha256,
        host=host,
        why=None if host else why,
    )
