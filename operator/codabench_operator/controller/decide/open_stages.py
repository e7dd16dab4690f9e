"""What the controller does about the stages that come before private data, and about what they leave."""

from codabench_operator.api.open_stages import EntryDigest
from codabench_operator.api.reports import Cause, Remark
from codabench_operator.api.status import StageStatus
from codabench_operator.controller.cluster_objects import Pod
from codabench_operator.controller.decide.decision import GATEWAY_NOT_READY, Decision, StageOutcome
from codabench_operator.controller.decide.retries import restart_in_new_workspace, retry, withdraw
from codabench_operator.protocol import ENTRY_ROLES, OPEN_STAGES, Stage
from codabench_operator.reasons import Wait

NO_REHEARSAL = "There was no rehearsal, since the task has no samples in the placeholder of a site dataset."


def awaits_entry(decision: Decision) -> bool:
    """Takes over what the submission asks for. Returns whether the run must wait for that, or has failed."""
    submission, status, limit = decision.submission, decision.status, decision.timeouts.queue
    entry = status.gateway.entry
    if status.stages or not submission.reads_entry:
        return False
    if entry and entry.failure and not entry.failure.transient:
        decision.fail(entry.failure)
    elif not entry or entry.failure:
        why = entry.failure.message if entry and entry.failure else ""
        message = f"Reading what the submission asks for. {why}".strip()
        decision.wait_or_fail(
            Wait.PREPARING, message if decision.seen.gateway_ready else GATEWAY_NOT_READY, limit=limit
        )
    elif entry.cached is None:
        message = "Waiting for another run, which is fetching the same packages or models."
        decision.wait_or_fail(Wait.SETTING_UP, message, limit=limit)
    else:
        status.runs_command = entry.runs_command
        pinned = submission.spec.pinned
        if entry.image and pinned and pinned.image_digest:
            status.entry_digest = EntryDigest(value=pinned.image_digest)
        return False
    return True


def stages_to_run(decision: Decision) -> list[Stage]:
    submission = decision.submission
    is_wanted = {Stage.SETUP: bool(submission.roles(Stage.SETUP)), Stage.REHEARSAL: submission.rehearses}
    return [stage for stage in OPEN_STAGES if is_wanted[stage]]


def notes(decision: Decision) -> list[Remark]:
    """Returns what the participant should know of the open stages, once they are over."""
    submission, status = decision.submission, decision.status
    found = list(submission.entry.notes)
    for part, fetched in status.reused.items():
        if fetched.time and not submission.spec.pinned:
            message = (
                f"The {part} are those that the same request fetched on {fetched.time:%Y-%m-%d}. To get "
                "newer ones, name their versions."
            )
            found.append(Remark(message=message))
    is_asked = submission.spec.rehearsal and submission.spec.rehearsal.enabled
    has_code = submission.ingestion.program or status.runs_command
    if is_asked and has_code and status.dataset and not (submission.rehearses or submission.origin):
        beside = "There was no rehearsal, since the task's ingestion cannot run without its scorer."
        found.append(Remark(message=beside if submission.ingestion.during_scoring else NO_REHEARSAL))
    return found


def move_on(decision: Decision, current: StageStatus) -> StageOutcome:
    """Leaves an open stage's workspace behind, with all that it holds and the node that it is on."""
    current.passed = True
    restart_in_new_workspace(decision)
    return StageOutcome.CHANGED


def replace_if_stale(decision: Decision, stage: Stage, current: StageStatus, pod: Pod) -> StageOutcome | None:
    """Packages fit only the image that they were installed in, and its tag may have moved since."""
    packages = decision.status.reused.get("packages")
    role = next((it for it in decision.submission.roles(stage) if it in ENTRY_ROLES), None)
    digest = pod.container(role).image_digest if role else None
    if not (packages and packages.image_digest and digest) or digest == packages.image_digest:
        return None
    withdraw(decision, current, "The image has changed since the packages were installed")
    _forget_fetched(decision)
    restart_in_new_workspace(decision)
    return StageOutcome.CHANGED


def fetch_again(decision: Decision, stage: Stage, cause: Cause) -> StageOutcome:
    """Goes back to the setup, since the archive has lost what that had fetched."""
    outcome = retry(decision, stage, cause, new_workspace=True)
    if outcome is StageOutcome.CHANGED:
        _forget_fetched(decision)
    return outcome


def _forget_fetched(decision: Decision) -> None:
    decision.status.fetches_afresh = True
    for stage, current in decision.status.stages.items():
        if stage.is_open:
            current.passed, current.superseded = None, True
