"""Tells a program that broke its limits from one that a crowded node held back or killed.

Such a failure is the cluster's, and the stage is tried again with the node to itself.
"""

import re

from codabench_operator.api.reports import Cause
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.cluster_objects import Pod
from codabench_operator.controller.decide.decision import Decision
from codabench_operator.protocol import TITLES, Role, Stage, blame
from codabench_operator.reasons import Fault, Reason, duration_text
from codabench_operator.rules.resources import reserved, resources_of

REASONS = (Reason.TIME_LIMIT_EXCEEDED, Reason.OUT_OF_MEMORY)  # Only crowding gets these a retry.
# A program is held back if others cost it this share of its time limit, and at least a second.
NOTICEABLE_SHARE = 0.05
_OVER_ITS_REQUEST = re.compile(f"low on resource: memory.*Container ({'|'.join(TITLES)}) was using")


def needs_own_node(submission: Submission, stage: Stage, settings: Settings) -> bool:
    """Whether the stage's next pod is to have its node to itself."""
    was_crowded = any(it.stage is stage and it.reason in REASONS for it in submission.status.retries)
    return bool(submission.roles(stage)) and (
        was_crowded or (settings.exclusive(submission) and not stage.is_open)
    )


def starvation(decision: Decision, stage: Stage) -> Cause | None:
    """Returns the cause of a missed time limit, if a program of the stage had waited for CPU."""
    submission, settings = decision.submission, decision.settings
    result = decision.status.result(stage)
    for role in submission.roles(stage):
        run = result.programs.get(role) if result else None
        if not (run and run.cpu_wait_seconds):
            continue
        limit = settings.time_limit(submission, stage, role)
        share = float(reserved(resources_of(submission, role, settings), "cpu"))
        # With no other run on the node, it has had all that the site can give once it has had its share.
        had_its_share = (run.cpu_seconds or 0) >= 0.9 * share * run.seconds
        if decision.status.stages[stage].exclusive and had_its_share:
            continue
        if run.cpu_wait_seconds >= max(NOTICEABLE_SHARE * limit, 1):
            message = (
                f"{TITLES[role]} had to wait for a CPU that other work on its node was using, and its stage "
                f"ran past the time limit of {duration_text(limit)}."
            )
            return Cause(
                reason=Reason.TIME_LIMIT_EXCEEDED, message=message, fault=Fault.CLUSTER, transient=True
            )
    return None


def memory_eviction(decision: Decision, stage: Stage, pod: Pod) -> Cause | None:
    """Returns the cause of an eviction that a program drew by using more memory than it had reserved."""
    named = _OVER_ITS_REQUEST.search(pod.disruption)
    role = next((it for it in decision.submission.roles(stage) if named and it == named[1]), None)
    return node_out_of_memory(decision, stage, role) if role else None


def node_out_of_memory(decision: Decision, stage: Stage, role: Role) -> Cause:
    if not decision.status.stages[stage].exclusive:
        message = f"The node ran out of memory, and {TITLES[role].lower()} was killed within its own limit."
        return Cause(reason=Reason.OUT_OF_MEMORY, message=message, fault=Fault.CLUSTER, transient=True)
    message = f"{TITLES[role]} needed more memory than its node has to spare, with no other run on it."
    if limit := resources_of(decision.submission, role, decision.settings)["limits"].get("memory"):
        message += f" The node cannot give it the limit of {limit}."
    return Cause(reason=Reason.OUT_OF_MEMORY, message=message, fault=Fault.CLUSTER if limit else blame(role))
