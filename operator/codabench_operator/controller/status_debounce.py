"""Debouncing of status writes that only report progress, which are most of the cost of a short run."""

import time

from codabench_operator.api.status import StageState, Status
from codabench_operator.controller.decide.decision import Decision
from codabench_operator.reasons import Wait

# A reason is written only after it has lasted this many seconds.
_DELAY_BY_REASON: dict[str | None, float] = {
    Wait.STARTING: 5,
    Wait.PREPARING: 5,
    Wait.SETTING_UP: 1,
    Wait.REHEARSING: 1,
    Wait.RUNNING: 1,
    Wait.COLLECTING: 5,
}
# Once the runner has reported, only the kubelet's exit codes are missing, and a busy node sends them late.
_DELAY_AFTER_RESULT = 15


class StatusDebouncer:
    """A timer that delays progress-only writes. The same decision is made again later, so none is lost."""

    def __init__(self) -> None:
        self._since: dict[str, tuple[str | None, float]] = {}

    def delay(self, old: Status, decision: Decision) -> float:
        """Returns the seconds for which this decision can still go unwritten."""
        name = decision.submission.name
        reason = decision.status.reason
        clock = time.monotonic()
        if _only_progress(old, decision):
            if name not in self._since or self._since[name][0] != reason:
                self._since[name] = reason, clock
            reported = all(map(decision.status.result, decision.status.stages))
            timeout = _DELAY_AFTER_RESULT if reported else _DELAY_BY_REASON[reason]
            left = self._since[name][1] + timeout - clock
            if left > 0:
                return left
        self.forget(name)
        return 0

    def forget(self, name: str) -> None:
        self._since.pop(name, None)


def _only_progress(old: Status, decision: Decision) -> bool:
    new = decision.status
    acts = decision.create or decision.delete or decision.force_delete
    within_a_stage = (
        old.reason in _DELAY_BY_REASON
        and new.reason in _DELAY_BY_REASON
        and _stage_states(old) == _stage_states(new)
    )
    return not acts and within_a_stage and old.policy == new.policy and old != new


def _stage_states(status: Status) -> list[tuple[int, bool, bool, bool]]:
    """Returns the parts of each stage's status that the gateway acts on."""
    stages = [*status.stages.values(), *filter(None, [status.scoring_ahead])]
    return [
        (it.attempt, it.state is StageState.RESOLVING, it.state is StageState.ENDED, it.blocked)
        for it in stages
    ]
