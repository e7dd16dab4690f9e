"""A runner's request, once it has been authenticated."""

from dataclasses import dataclass

from aiohttp import web

from codabench_operator.api.status import StageState
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.status_writer import AttemptSuperseded, report_of
from codabench_operator.protocol import Stage


@dataclass(frozen=True)
class Call:
    """An authenticated request, with the attempt that it is for."""

    request: web.Request
    submission: Submission
    stage: Stage
    attempt: int

    def require_current(self, *, running: bool = True) -> None:
        """Rejects a stale attempt or a second pod, so that no program runs twice in one attempt."""
        status = self.submission.status
        report = report_of(status, self.stage, self.attempt)
        if running and (status.phase.final or status.stages[self.stage].state is StageState.ENDED):
            raise AttemptSuperseded
        if running and report.pod_uid not in (None, self.request.headers.get("Pod-Uid")):
            raise AttemptSuperseded
