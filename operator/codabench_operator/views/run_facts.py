"""The facts of one run, as `describe` and the console show them."""

import json
from collections.abc import Container
from dataclasses import dataclass

from codabench_operator.admin_api.history import Removal
from codabench_operator.api import names
from codabench_operator.api.base import now
from codabench_operator.api.datasets import PART_TITLES
from codabench_operator.api.open_stages import Pins
from codabench_operator.api.policy import Policy
from codabench_operator.api.receipt import Outcome
from codabench_operator.api.status import Phase, Status
from codabench_operator.api.submission import Submission
from codabench_operator.protocol import OUTPUT_FILES, Stage
from codabench_operator.reasons import size_text
from codabench_operator.views import figures, timeline


@dataclass(frozen=True)
class Run:
    """A run's Submission, read from the API server if `live` and otherwise from the archive."""

    submission: Submission
    live: bool

    @property
    def path(self) -> str:
        return self.submission.archive_path


def run_id(uid: str) -> str:
    """Returns the short ID that distinguishes runs of the same name."""
    return uid[:8]


def state(status: Status) -> str:
    """Formats a status, such as `Failed (OutOfMemory, fault: Participant)`."""
    parts = [status.reason] if status.reason and status.reason != status.phase else []
    if status.fault:
        parts.append(f"fault: {status.fault}")
    return f"{status.phase} ({', '.join(parts)})" if parts else status.phase.value


def losses(removal: Removal) -> list[str]:
    """Says what an erasure or a retention has taken from a run."""
    if removal.erased:
        return [f"{removal.erased_by} erased its logs and outputs on {figures.moment(removal.erased)}."]
    parts = {"logs": removal.logs, "outputs": removal.outputs, "receipt": removal.receipt}
    return [
        f"The retention of its {part} ended on {figures.moment(time)}."
        for part, time in parts.items()
        if time
    ]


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


def decided(submission: Submission) -> str:
    """Returns a phrase such as `rejected by ann` for a Submission that has its verdict."""
    review = submission.spec.review
    return f"{submission.spec.approval}".lower() + (f" by {review.reviewer}" if review else "")


def verdict(submission: Submission) -> str | None:
    approval, given = submission.spec.approval, submission.spec.review
    if not approval:
        return (
            "Its logs and outputs are held. An approval releases them." if submission.has_held_files else None
        )
    if not given:
        return f"{approval} (unnamed)"
    withheld = f", withholding {', '.join(given.withhold)}" if given.withhold else ""
    return f"{approval} by {given.reviewer}{withheld}\n{given.comment}"


def facts(run: Run) -> dict[str, str]:
    submission = run.submission
    metadata, status, workspace = submission.metadata, submission.status, submission.status.workspace
    pins = submission.pins or Pins()
    fields = {
        "Name": metadata.name,
        "Namespace": metadata.namespace,
        "Run": run_id(metadata.uid) + ("" if run.live else " (deleted; this is the archive's copy)"),
        "Labels": "\n".join(f"{key}={value}" for key, value in metadata.labels.items()),
        "Created": figures.moment(metadata.creation_timestamp),
        "Codabench": submission.codabench_phase and f"phase {submission.codabench_phase}",
        "Dataset": _dataset(submission),
        "Image": submission.spec.image,
        "Own image": submission.entry.image,
        "Packages": "\n".join(pins.packages or ()),
        "Models": "\n".join(pins.models or ()),
        "Digests": "\n".join(
            f"{stage}: {it.image_digest}"
            for stage in Stage
            if (it := status.stages.get(stage)) and it.image_digest
        ),
        "Node": _node(status),
        "Policy": status.policy and _policy(status.policy),
        "Workspace": workspace and f"{workspace.claim_name} ({workspace.state}) {workspace.message or ''}",
        "Archive": run.path,
        "Phase": state(status),
        "Message": status.message,
        "Stopped by": stopped_by(submission),
        "Approval": verdict(submission),
        "URL expiry": _expiry(status) if submission.is_reviewable else None,
    }
    return {label: value for label, value in fields.items() if value}


def _node(status: Status) -> str | None:
    alone = [stage for stage, current in status.stages.items() if current.exclusive]
    return f"{status.node} (exclusive for {' and '.join(alone)})" if status.node and alone else status.node


def _dataset(submission: Submission) -> str:
    used = submission.status.dataset
    folders = [f"{PART_TITLES[part]}: {folder.text}" for part, folder in used.parts().items()] if used else []
    return "\n".join([submission.dataset, *folders])


def steps(run: Run) -> list[timeline.TimelineStep]:
    submission = run.submission
    last_known = submission.metadata.deletion_timestamp or submission.status.since
    end = submission.status.completion_time or (now() if run.live else last_known)
    return timeline.steps(submission, end or submission.metadata.creation_timestamp)


def _expiry(status: Status) -> str | None:
    if not (expiry := status.gateway.urls_expire_time):
        return None
    left = (expiry - now()).total_seconds()
    when = f"in {figures.age(left)}" if left > 0 else "expired"
    return f"{figures.moment(expiry)} ({when})"


def _policy(policy: Policy) -> str:
    withheld = [name for name, allowed in policy.upload.dump().items() if not allowed]
    parts = [
        "confidential" if policy.confidential else "",
        f"network {policy.network.mode}",
        "needs approval" if policy.require_approval else "",
        f"withholds {', '.join(withheld)}" if withheld else "",
        f"limits the scores to {json.dumps(policy.scores.dump())}" if policy.scores else "",
    ]
    return "; ".join(filter(None, parts))


def programs(status: Status) -> list[list[str]]:
    rows = []
    for stage in Stage:
        result = status.result(stage)
        for program, ran in result.programs.items() if result else ():
            code = status.stages[stage].exit_codes.get(program, ran.exit_code)
            ending = "stopped" if code is None or ran.stopped else f"exit code {code}"
            use = status.use(stage).get(program, ran)
            measured = ""
            if use.cpu_seconds is not None and use.peak_memory_bytes is not None:
                measured = f"{use.cpu_seconds:.1f}s of CPU, peak memory {size_text(use.peak_memory_bytes)}"
            name = "rehearsal" if stage is Stage.REHEARSAL else program
            rows.append([name, ending, f"after {figures.duration(use.seconds)}", measured])
    return rows


def absences(status: Status, files: Container[str]) -> list[str]:
    """Returns the reasons why a run's files in the archive lack some of the outputs."""
    sent = {
        it.output: it.host
        for it in status.receipt
        if it.output in OUTPUT_FILES and it.outcome is Outcome.SENT
    }
    kept = [name for name, path in OUTPUT_FILES.items() if path in files]
    reasons = [
        f"Uploaded to {host} instead of kept: {name}." for name, host in sent.items() if name not in kept
    ]
    if status.gateway.outputs == "InWorkspace" and status.workspace:
        reasons.append(
            f"What did not fit the archive's quota was left in claim {status.workspace.claim_name}."
        )
    if not status.phase.final and status.phase is not Phase.AWAITING_APPROVAL:
        reasons.append(f"The run is {status.phase}, and outputs are archived when it ends.")
    return reasons
