"""The `cancel`, `approve` and `reject` commands, which patch a Submission's spec."""

from codabench_operator.api.base import Json
from codabench_operator.api.spec import Approval
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.cli import runs, terminal
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import SUBMISSIONS, Kubectl


def cancel(kubectl: Kubectl, name: str) -> None:
    submission = runs.require_live(kubectl, name)
    phase = submission.status.phase
    if phase in (Phase.SUCCEEDED, Phase.FAILED):
        raise CliError(f"{name} has already ended: {runs.state(submission.status)}")
    if phase is not Phase.CANCELLED:
        _change(kubectl, submission, {"cancelled": True})
    terminal.say(f"{name} cancelled")


def decide(kubectl: Kubectl, name: str, verdict: Approval) -> None:
    submission = runs.require_live(kubectl, name)
    earlier, phase = submission.spec.approval, submission.status.phase
    if earlier and earlier is not verdict:
        raise CliError(f"{name} was already {earlier.lower()}, and a verdict cannot change")
    if not earlier:
        if not submission.status.awaits_approval:
            raise CliError(
                f"{name} is {phase}. Only a Submission in {Phase.AWAITING_APPROVAL} takes a verdict."
            )
        _change(kubectl, submission, {"approval": verdict})
    terminal.say(f"{name} {verdict.lower()}")


def _change(kubectl: Kubectl, submission: Submission, spec: Json) -> None:
    # The uid makes the patch fail if another Submission has taken the name since.
    kubectl.patch(SUBMISSIONS, submission.name, {"metadata": {"uid": submission.metadata.uid}, "spec": spec})
