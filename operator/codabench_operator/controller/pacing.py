"""Holds back status writes that only tell of progress: they are most of what a short run costs."""

import time

from codabench_operator.api.status import StageState, Status
from codabench_operator.controller.decision import Decision
from codabench_operator.reasons import Wait

PATIENCE = 2.0
_PROGRESS = (Wait.STARTING, Wait.PREPARING, Wait.RUNNING, Wait.COLLECTING)


class Pacing:
    """Nothing is lost by waiting: the same facts give the same decision later."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}

    def delay(self, old: Status, decision: Decision) -> float:
        """The seconds for which this decision can still go unwritten."""
        name, clock = decision.submission.name, time.monotonic()
        if (
            _only_progress(old, decision)
            and (left := self._since.setdefault(name, clock) + PATIENCE - clock) > 0
        ):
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


def _steps(status: Status) -> list[tuple[int, bool, bool]]:
    """What the gateway acts on."""
    stages = status.stages.values()
    return [(it.attempt, it.state is StageState.RESOLVING, it.state is StageState.ENDED) for it in stages]
