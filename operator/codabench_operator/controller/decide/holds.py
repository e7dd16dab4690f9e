"""The waits that the gateway asks for: for room in the archive, and for a store that is down."""

from codabench_operator.api.reports import Cause, Outage
from codabench_operator.api.status import StageStatus
from codabench_operator.controller.decide.decision import GATEWAY_NOT_READY, Decision
from codabench_operator.reasons import Reason, Wait

# A store that keeps coming and going gets this many attempts before they begin to cost retries.
MAX_FREE_ATTEMPTS = 20
STORE_IS_DOWN = "The store that has the run's files is down"


def awaits_room(decision: Decision, current: StageStatus) -> bool:
    """Returns whether the attempt must wait for its Job. It keeps its turn, so the backlog waits too."""
    room, limit = decision.status.gateway.room, decision.timeouts.queue
    if room == "Reserved" or current.job_uid:
        return False
    if not decision.seen.gateway_ready:
        decision.wait_or_fail(Wait.GATEWAY_NOT_READY, GATEWAY_NOT_READY, limit=limit)
    elif room == "Lacking":
        message = (
            "The archive has no room for this run's logs. It starts once other runs have ended, or the host "
            "has made room."
        )
        decision.wait_or_fail(Wait.ARCHIVE_FULL, message, limit=limit)
    else:
        decision.wait_or_fail(Wait.STARTING, f"Starting the Job {current.job}.", limit=limit)
    return True


def present_outage(decision: Decision) -> Outage | None:
    outage = decision.status.gateway.outage
    return outage if outage and not outage.end_time else None


def awaits_store(decision: Decision) -> bool:
    """Returns whether the next attempt must wait. The run holds no turn meanwhile, so others go ahead."""
    if not (outage := present_outage(decision)):
        return False
    decision.wait_or_fail(
        Wait.STORE_UNAVAILABLE,
        f"Waiting for the store that has the run's files: {outage.message}",
        limit=decision.timeouts.outage,
        then=Reason.DOWNLOAD_FAILED,
    )
    return True


def is_outage(decision: Decision, current: StageStatus, cause: Cause) -> bool:
    """Whether the attempt ended only because the store was down."""
    outage = decision.status.gateway.outage
    if not outage or cause.reason != Reason.DOWNLOAD_FAILED or not cause.transient:
        return False
    was_during_attempt = not outage.end_time or outage.end_time > current.create_time
    return was_during_attempt and current.attempt <= MAX_FREE_ATTEMPTS
