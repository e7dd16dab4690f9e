"""The `describe` command, which summarises one run."""

from codabench_operator.admin_api.history import Removal
from codabench_operator.api import names
from codabench_operator.api.base import now
from codabench_operator.api.datasets import PART_TITLES
from codabench_operator.api.policy import Policy
from codabench_operator.api.status import Phase, Status
from codabench_operator.api.submission import Submission
from codabench_operator.cli import outputs, review, runs, terminal, timeline
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.queries import Site
from codabench_operator.protocol import Stage

_LABEL_WIDTH = 12


def show(kubectl: Kubectl, name: str, run_id: str | None, output: terminal.Format | None) -> None:
    with ArchiveClient(kubectl) as archive:
        run = runs.find(kubectl, archive, name, run_id)
        if output and run.submission.status.score_count:
            try:
                run.submission.status.scores = runs.all_scores(archive, run.submission)
            except CliError as error:
                terminal.note(f"Only some of the scores are shown: {error}")
        removal = Removal() if run.live else archive.removal(run.path)
        preview = None
        if run.live and run.submission.awaits_review:
            try:
                preview = Site(kubectl, archive).preview(name)
            except CliError as error:
                terminal.note(f"What an approval would send cannot be shown: {error}")
    if output:
        intervals = [
            {"step": step.label, "start": step.start.isoformat(), "seconds": step.seconds}
            for step in steps(run)
        ]
        more = {
            "stoppedBy": stopped_by(run.submission),
            "removed": removal.dump(),
            "preview": preview and preview.dump(),
        }
        document = {**run.submission.dump(), "live": run.live, "timeline": intervals}
        terminal.dump(document | {key: value for key, value in more.items() if value}, output)
    else:
        terminal.say(
            "\n\n".join([text(run), *runs.losses(removal), *([review.text(preview)] if preview else [])])
        )


def stopped_by(submission: Submission) -> str | None:
    """Says who cancelled a run, if it was cancelled."""
    spec, annotations = submission.spec, submission.metadata.annotations
    if submission.status.phase is not Phase.CANCELLED:
        return None
    if spec.cancellation:
        return spec.cancellation.by
    if cause := annotations.get(names.STOPPED_ANNOTATION):
        return f"Codabench ({cause})"
    if names.REFUSAL_ANNOTATION in annotations:
        return "the bridge, which could not use Codabench's message"
    return f"an unnamed user, who {'patched' if spec.cancelled else 'deleted'} the Submission"


def verdict(submission: Submission) -> str | None:
    approval, given = submission.spec.approval, submission.spec.review
    if not approval:
        return None
    return f"{approval} by {given.reviewer}\n{given.comment}" if given else f"{approval} (unnamed)"


def facts(run: runs.Run) -> dict[str, str]:
    submission = run.submission
    metadata, status, workspace = submission.metadata, submission.status, submission.status.workspace
    fields = {
        "Name": metadata.name,
        "Namespace": metadata.namespace,
        "Run": runs.run_id(metadata.uid) + ("" if run.live else " (deleted; this is the archive's copy)"),
        "Labels": "\n".join(f"{key}={value}" for key, value in metadata.labels.items()),
        "Created": terminal.moment(metadata.creation_timestamp),
        "Codabench": submission.codabench_phase and f"phase {submission.codabench_phase}",
        "Dataset": _dataset(submission),
        "Image": submission.spec.image,
        "Digests": "\n".join(
            f"{stage}: {it.image_digest}" for stage, it in status.stages.items() if it.image_digest
        ),
        "Node": status.node,
        "Policy": status.policy and _policy(status.policy),
        "Workspace": workspace and f"{workspace.claim_name} ({workspace.state}) {workspace.message or ''}",
        "Archive": run.path,
        "Phase": runs.state(status),
        "Message": status.message,
        "Stopped by": stopped_by(submission),
        "Approval": verdict(submission),
        "URL expiry": _expiry(status) if status.awaits_approval else None,
    }
    return {label: value for label, value in fields.items() if value}


def _dataset(submission: Submission) -> str:
    used = submission.status.dataset
    folders = [f"{PART_TITLES[part]}: {folder.text}" for part, folder in used.parts().items()] if used else []
    return "\n".join([submission.dataset, *folders])


def text(run: runs.Run) -> str:
    status, found = run.submission.status, steps(run)
    lines = [
        f"{label}:".ljust(_LABEL_WIDTH) + terminal.hanging(value, _LABEL_WIDTH)
        for label, value in facts(run).items()
    ]
    sections = {
        "Scores": _scores(run),
        "Programs": terminal.table(programs(status), 2),
        "Notes": "\n".join(f"  {terminal.hanging(note.full, 4)}" for note in status.notes),
        "Retries": terminal.table(
            [[f"{retry.stage}-{retry.attempt}", retry.reason, retry.message] for retry in status.retries], 2
        ),
        "Timeline": timeline.table(found, 2) if found else "",
    }
    return "\n".join([*lines, *(f"\n{title}:\n{body}" for title, body in sections.items() if body)])


def _scores(run: runs.Run) -> str:
    status, scores = run.submission.status, run.submission.status.scores or {}
    table = terminal.table([[key, str(value)] for key, value in scores.items()], 2)
    if not status.score_count:
        return table
    older = "" if run.live else f" --run {runs.run_id(run.submission.metadata.uid)}"
    return (
        f"{table}\n  These are {len(scores):,} of {status.score_count:,} scores. "
        f"`kubectl codabench get {run.submission.name}{older}` saves them all as {outputs.SCORES}."
    )


def steps(run: runs.Run) -> list[timeline.Step]:
    submission = run.submission
    last_known = submission.metadata.deletion_timestamp or submission.status.since
    end = submission.status.completion_time or (now() if run.live else last_known)
    return timeline.steps(submission, end or submission.metadata.creation_timestamp)


def _expiry(status: Status) -> str | None:
    if not (expiry := status.gateway.urls_expire_time):
        return None
    left = (expiry - now()).total_seconds()
    when = f"in {terminal.age(left)}" if left > 0 else "expired"
    return f"{terminal.moment(expiry)} ({when})"


def _policy(policy: Policy) -> str:
    withheld = [name for name, allowed in policy.upload.dump().items() if not allowed]
    parts = [
        "confidential" if policy.confidential else "",
        f"network {policy.network.mode}",
        "needs approval" if policy.require_approval else "",
        f"withholds {', '.join(withheld)}" if withheld else "",
    ]
    return "; ".join(filter(None, parts))


def programs(status: Status) -> list[list[str]]:
    rows = []
    for stage in Stage:
        result = status.result(stage)
        for program, ran in result.programs.items() if result else ():
            code = status.stages[stage].exit_codes.get(program, ran.exit_code)
            ending = "stopped" if code is None or ran.stopped else f"exit code {code}"
            rows.append([program, ending, f"after {terminal.duration(ran.seconds)}"])
    return rows
