"""Clean-up, which stops unwanted Jobs, saves what the archive lacks, and then deletes the workspace."""

from codabench_operator.api import names
from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import Outcome
from codabench_operator.api.status import Phase, StageState, Workspace, WorkspaceState
from codabench_operator.controller.cluster_objects import RUNNER, Job, Pod
from codabench_operator.controller.decide.decision import Decision, Event
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason

LINGER_SECONDS = 5  # The kubelet gets this long to report the exit of a program that the runner stopped.
STUCK_SECONDS = 30  # A pod that is still terminating after this long is force-deleted.
MIN_KEPT_SECONDS = 20
URL_SECONDS = 5 * 24 * 3600  # Codabench's upload URLs last this long.
REPORT_SECONDS = 6 * 24 * 3600  # The bridge stops trying a day earlier.


def clean_up(decision: Decision) -> None:
    submission, status, seen = decision.submission, decision.status, decision.seen
    if status.phase.final:
        jobs = status.jobs_in_workspace
        status.node = status.node or next((pod.node for pod in seen.pods if pod.job in jobs), None)
        for current in status.stages.values():
            current.state, current.finish_time = StageState.ENDED, current.finish_time or seen.now
        if status.workspace:
            _save(decision, status.workspace)
            _free(decision, status.workspace)
        _expire(decision)
    _remove_unneeded(decision)

    deleted = submission.metadata.deletion_timestamp
    out_of_time = deleted and decision.elapsed_or_requeue(deleted, decision.timeouts.deletion)
    unsaved = bool(status.workspace) and not status.gateway.archived and not out_of_time
    decision.finalizer = unsaved or _awaits_report(decision)


def _awaits_report(decision: Decision) -> bool:
    """Whether a bridge has yet to report the end, for which it needs the Submission and its Secret."""
    ended = decision.status.completion_time
    if not decision.submission.unreported or not decision.settings.queues:
        return False
    return not ended or not decision.elapsed_or_requeue(ended, REPORT_SECONDS)


def _remove_unneeded(decision: Decision) -> None:
    seen, workspace = decision.seen, decision.status.workspace
    freed = not workspace or workspace.state is WorkspaceState.DELETED
    unneeded = [job for job in seen.jobs.values() if freed or not _job_needed(decision, job)]
    decision.delete += [job for job in unneeded if not job.deleted]
    for claim in seen.claims.values():
        replaced = workspace and claim.name != workspace.claim_name
        if not claim.deleted and (freed or (replaced and _old_pods_ended(decision))):
            decision.delete.append(claim)
    for pod in seen.pods:
        node = seen.nodes.get(pod.node or "")
        orphaned = not pod.job and not pod.deleted
        dead_node = pod.node and (not node or node.not_ready_since)
        stuck = pod.deleted and (dead_node or decision.elapsed_or_requeue(pod.deleted, STUCK_SECONDS))
        if orphaned or stuck:
            decision.force_delete.append(pod)


def _old_pods_ended(decision: Decision) -> bool:
    """Whether the pods of replaced attempts have had their chance to ship their logs."""
    current = decision.status.jobs_in_workspace
    return all(pod.ended for pod in decision.seen.pods if pod.job not in current)


def _job_needed(decision: Decision, job: Job) -> bool:
    status, seen, workspace = decision.status, decision.seen, decision.status.workspace
    assert workspace
    if job.name == names.saver(decision.submission.name):
        return workspace.state is WorkspaceState.SAVING
    pod = seen.pod_of(job.name)
    begun = status.with_scoring_begun()
    if not (stage := begun.jobs_in_workspace.get(job.name)):
        # The Job of a stage that has passed would count as failed if its runner were stopped.
        has_passed = any(it.passed and it.job == job.name for it in status.stages.values())
        return has_passed and pod is not None and not (pod.ended or status.phase.final)
    current = begun.stages[stage]
    if current.state is not StageState.ENDED:
        return True
    if pod and pod.ended:  # A finished pod stays, so that `kubectl logs` works.
        return not _blocks_resources(decision, workspace, pod)
    if not pod or not status.result(stage) or status.phase is Phase.CANCELLED:
        return False
    assert current.finish_time
    if pod.programs_ended and decision.submission.delivery_due(stage, decision.settings):
        return True  # An output that the archive has no room for is uploaded from this pod.
    # After the programs have ended, the runner may still be saving outputs.
    timeout = decision.timeouts.preparation if pod.programs_ended else LINGER_SECONDS
    return not decision.elapsed_or_requeue(current.finish_time, timeout)


def _blocks_resources(decision: Decision, workspace: Workspace, pod: Pod) -> bool:
    """Whether a pod whose runner and programs have ended holds something that is needed elsewhere."""
    status, seen = decision.status, decision.seen
    claim = seen.claims.get(workspace.claim_name)
    if (claim and claim.deleted) or pod.has_running_sidecar:
        return True
    if status.phase.final and not decision.settings.cleanup.enabled:
        return False
    # A finished Job and its pod still count towards a quota on the number of objects.
    if seen.quota_full or status.reason == Reason.QUOTA_EXCEEDED:
        return True
    return workspace.state is WorkspaceState.KEPT and _cleanup_due(decision)


def _save(decision: Decision, workspace: Workspace) -> None:
    """Runs a saver Job if the workspace holds logs or outputs that the archive lacks."""
    status, seen, timeouts = decision.status, decision.seen, decision.timeouts
    assert status.completion_time
    if workspace.state in (WorkspaceState.SAVED, WorkspaceState.DELETED):
        return None
    claim = seen.claims.get(workspace.claim_name)
    node = seen.nodes.get(status.node or "")
    saver = names.saver(decision.submission.name)
    node_down = (
        node and node.not_ready_since and decision.elapsed_or_requeue(node.not_ready_since, timeouts.node)
    )
    if node and not node_down and any(not pod.ended for pod in seen.pods if pod.job != saver):
        return None  # A runner is still sending the last of its logs.
    unsaved = _unsaved(decision)
    if not unsaved or not status.node:
        return _set_state(decision, WorkspaceState.SAVED)
    decision.needs_live_read = True
    if not claim or claim.deleted or not node:
        return _set_state(decision, WorkspaceState.SAVED, f"{unsaved} were lost with the workspace.")

    kept = f"{unsaved} are only in the claim {workspace.claim_name}, which is kept: "
    if workspace.state is WorkspaceState.KEPT:
        assert workspace.since
        pause = max((workspace.since - status.completion_time).total_seconds(), MIN_KEPT_SECONDS)
        if node_down or not decision.elapsed_or_requeue(workspace.since, pause):
            decision.needs_live_read = False
            return None
    elif node_down:
        return _set_state(decision, WorkspaceState.KEPT, f"{kept}its node is not ready.")
    elif workspace.state is WorkspaceState.IN_USE and status.gateway.outputs == "InWorkspace":
        return _set_state(decision, WorkspaceState.KEPT, f"{kept}the archive has no room for them.")
    _set_state(decision, WorkspaceState.SAVING)

    assert workspace.since
    pod = seen.pod_of(saver)
    timeout = timeouts.preparation if pod and pod.container(RUNNER).started else timeouts.unschedulable
    if seen.create_error:
        _set_state(decision, WorkspaceState.KEPT, f"{kept}{seen.create_error.message}")
    elif (pod and pod.ended) or decision.elapsed_or_requeue(workspace.since, timeout):
        ran = pod and pod.container(RUNNER).exit_code == 0
        why = "the archive has no room for them." if ran else f"the Job {saver} could not save them."
        _set_state(decision, WorkspaceState.KEPT, kept + why)
    elif saver not in seen.jobs:
        decision.create = "saver"
    return None


def _unsaved(decision: Decision) -> str:
    """Returns a phrase for what the archive lacks, which is empty if it lacks nothing."""
    status, stages = decision.status, decision.submission.stages_with_outputs()
    uploaded = any(row.output is Output.PREDICTIONS and row.outcome is Outcome.SENT for row in status.receipt)
    outputs = status.gateway.outputs != "Saved" and (Stage.SCORING in stages or (stages and not uploaded))
    logs = not all(map(status.logs_saved, status.stages))
    if logs and outputs:
        return "Some logs and outputs"
    if logs:
        return "Some logs"
    return "Some outputs" if outputs else ""


def _set_state(decision: Decision, state: WorkspaceState, message: str | None = None) -> None:
    workspace = decision.status.workspace
    assert workspace
    if workspace.state is not state:
        workspace.state, workspace.since, workspace.message = state, decision.seen.now, message
        if message:
            decision.events.append(Event(f"Workspace{state}", message, warning=True))


def _cleanup_due(decision: Decision) -> bool:
    status, cleanup = decision.status, decision.settings.cleanup
    assert status.completion_time
    delay = 0 if status.phase is Phase.CANCELLED else cleanup.after_seconds
    return cleanup.enabled and decision.elapsed_or_requeue(status.completion_time, delay)


def _free(decision: Decision, workspace: Workspace) -> None:
    is_safe = workspace.state is WorkspaceState.SAVED and decision.status.gateway.archived
    if is_safe and _cleanup_due(decision):
        workspace.state, workspace.since = WorkspaceState.DELETED, decision.seen.now
        decision.events.append(Event("CleanedUp", "Deleted the Jobs and the workspace.", warning=False))
    # The delete is repeated while any child is left, so that a crash cannot leave the Secret behind.
    left = decision.seen.jobs or decision.seen.claims or decision.events
    decision.delete_tokens = workspace.state is WorkspaceState.DELETED and bool(left)


def _expire(decision: Decision) -> None:
    submission, status, cleanup = decision.submission, decision.status, decision.settings.cleanup
    assert status.completion_time
    freed = not status.workspace or status.workspace.state is WorkspaceState.DELETED
    if cleanup.enabled and cleanup.expire_after_seconds and freed and status.gateway.archived:
        age = cleanup.expire_after_seconds
        if submission.unreported:
            age += decision.timeouts.queue
        is_releasing = any(submission.delivery_due(stage, decision.settings) for stage in Stage)
        if submission.has_held_files or is_releasing:  # Releasing them needs the Submission's URLs.
            expiry = status.gateway.urls_expire_time
            age = max(age, int((expiry - status.completion_time).total_seconds()) if expiry else URL_SECONDS)
        decision.expire = decision.elapsed_or_requeue(status.completion_time, age)
