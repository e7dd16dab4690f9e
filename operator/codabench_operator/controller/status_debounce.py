"""Holds back status writes that only tell of progress: they are most of what a short run costs."""

import time

from codabench_operator.api.status import StageState, Status
from codabench_operator.controller.decide.decision import Decision
from codabench_operator.reasons import Wait

# How long each must last to be written.
_PROGRESS: dict[str | None, float] = {
    Wait.STARTING: 5,
    Wait.PREPARING: 5,
    Wait.RUNNING: 1,
    Wait.COLLECTING: 5,
}
# With the runner's result in, only the kubelet's word is missing, which a busy node is slow to give.
_AFTER_A_RESULT = 15


class StatusDebouncer:
    """Nothing is lost by waiting: the same facts give the same decision later."""

    def __init__(self) -> None:
        self._since: dict[str, tuple[str | None, float]] = {}

    def delay(self, old: Status, decision: Decision) -> float:
        """The seconds for which this decision can still go unwritten."""
        name, reason, clock = decision.submission.name, decision.status.reason, time.monotonic()
        if _only_progress(old, decision):
            if name not in self._since or self._since[name][0] != reason:
                self._since[name] = reason, clock
            reported = all(map(decision.status.result, decision.status.stages))
            timeout = _AFTER_A_RESULT if reported else _PROGRESS[reason]
            if (left := self._since[name][1] + timeout - clock) > 0:
                return left
        self.forget(name)
        return 0

    def forget(self, name: str) -> None:
        self._since.pop(name, None)


def _only_progress(old: Status, decision: Decision) -> bool:
    new = decision.status
    acts = decision.create or decision.delete or decision.force_delete
    within_a_stage = old.reason in _PROGRESS and new.reason in _PROGRESS and _steps(old) == _steps(new)
    return not acts and within_a_stage and old.policy == new.policy and old != new


def _steps(status: Status) -> list[tuple[int, bool, bool, bool]]:
    """What the gateway acts on."""
    stages = status.stages.values()
    return [
        (it.attempt, it.state is StageState.RESOLVING, it.state is StageState.ENDED, it.blocked)
        for it in stages
    ]
