"""Checks that a run's workspace and the node that holds it can still be used."""

from codabench_operator.api.reports import Cause
from codabench_operator.api.status import Workspace
from codabench_operator.controller.cluster_objects import RUNNER, Pod
from codabench_operator.controller.decide import placement
from codabench_operator.controller.decide.decision import Decision, StageOutcome
from codabench_operator.controller.decide.retries import retry
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Reason, Wait


def check_workspace_and_node(decision: Decision, stage: Stage, pod: Pod | None) -> StageOutcome | None:
    """Returns None if the workspace and its node are usable. Otherwise the run waits, retries or fails."""
    status, seen, timeouts = decision.status, decision.seen, decision.timeouts
    workspace, scoring = status.workspace, has_predictions_to_lose(decision, stage)
    if not workspace:
        return None
    lost = Reason.PREDICTIONS_LOST if scoring else Reason.NODE_LOST
    loss = " The predictions were there." if scoring else ""

    # A claim outlives the pods that mount it.
    mounted = stage is Stage.SCORING and pod and pod.container(RUNNER).started
    if _claim_was_deleted(decision, workspace, is_mounted=bool(mounted)):
        decision.needs_live_read = True
        message = f"The workspace claim {workspace.claim_name} was deleted.{loss}"
        if scoring:
            decision.fail(Cause(reason=lost, message=message))
            return StageOutcome.WAITING
        cause = Cause(reason=Reason.STORAGE_UNAVAILABLE, message=message)
        return retry(decision, stage, cause, new_workspace=True)
    if not status.node:
        return None

    node = seen.nodes.get(status.node)
    if not node:
        decision.needs_live_read = True
        message = f"The node {status.node} was removed."
    elif node.not_ready_since:
        message = f"The node {status.node} is not ready."
        if not decision.elapsed_or_requeue(node.not_ready_since, timeouts.node):
            decision.set_reason(Wait.NODE_NOT_READY, message, warning=True)
            return StageOutcome.WAITING
    elif pod and pod.node:
        return None
    elif node.is_being_removed:
        message = f"The node {status.node} is being removed."
    elif node.cordoned or placement.has_new_taint(decision, node):
        message = f"The node {status.node} is {'cordoned' if node.cordoned else 'tainted'}."
        if scoring and not placement.other_node_fits(decision):
            message += f"{loss} No other node can take the Submission."
            decision.wait_or_fail(Wait.NODE_CORDONED, message, limit=timeouts.unschedulable, then=lost)
            return StageOutcome.WAITING
    else:
        return None
    # If no node is left, an autoscaler adds one only when it sees a pod that waits for it.
    cause = Cause(reason=lost, message=message + loss)
    return retry(decision, stage, cause, new_workspace=True, node_lost=True)


def has_predictions_to_lose(decision: Decision, stage: Stage) -> bool:
    return not decision.submission.takes_entry(stage)


def _claim_was_deleted(decision: Decision, workspace: Workspace, *, is_mounted: bool) -> bool:
    seen = decision.seen
    if claim := seen.claims.get(workspace.claim_name):
        return bool(workspace.uid and (claim.uid != workspace.uid or (claim.deleted and not is_mounted)))
    # A claim can go before the status has its uid. It is made before any Job, so a Job proves that it was.
    has_job = any(job in seen.jobs for job in decision.status.jobs_in_workspace)
    return bool(workspace.uid) or has_job
