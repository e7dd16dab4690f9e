"""The changes that a host or a reviewer makes, each through the API server and in the user's own name."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from codabench_operator.api.base import Json, now
from codabench_operator.api.control import Control, Order, block_key, grant_key, pause_key
from codabench_operator.api.settings import Settings
from codabench_operator.api.spec import Approval, Cancellation, Review
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.cli import runs
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import SUBMISSIONS, Kubectl


def check_cancellable(submission: Submission) -> None:
    if submission.status.phase in (Phase.SUCCEEDED, Phase.FAILED):
        raise CliError(f"{submission.name} has already ended: {runs.state(submission.status)}")


def check_decidable(submission: Submission, verdict: Approval) -> None:
    name, earlier = submission.name, submission.spec.approval
    if earlier and earlier is not verdict:
        raise CliError(f"{name} was already {earlier.lower()}, and a verdict cannot change")
    if not earlier and not submission.status.awaits_approval:
        raise CliError(
            f"{name} is {submission.status.phase}. Only a Submission in AwaitingApproval takes a verdict."
        )


def release_settings(kubectl: Kubectl, queue: str) -> Settings:
    """Returns the release's settings from their ConfigMap, which works while its services are down."""
    text = kubectl.release_object("configmaps", "settings")["data"]["settings.json"]
    return with_queue(Settings.model_validate_json(text), queue)


def with_queue(settings: Settings, queue: str) -> Settings:
    """Returns the settings, once it has checked that they have the queue, if one is named."""
    if queue and queue not in settings.queues:
        raise CliError(f"this release has no queue {queue}. It has: {', '.join(settings.queues) or 'none'}")
    return settings


class Actions:
    """The actions of one user. Each is safe to repeat."""

    def __init__(self, kubectl: Kubectl) -> None:
        self._kubectl = kubectl

    @cached_property
    def user(self) -> str:
        return self._kubectl.user()

    def cancel(self, submission: Submission, message: str) -> None:
        check_cancellable(submission)
        if submission.status.phase is not Phase.CANCELLED and not submission.spec.cancelled:
            cancellation = Cancellation(by=self.user, message=message)
            self._change(submission, {"cancelled": True, "cancellation": cancellation.dump()})

    def decide(self, submission: Submission, verdict: Approval, comment: str) -> None:
        check_decidable(submission, verdict)
        if not submission.spec.approval:
            review = Review(reviewer=self.user, comment=comment)
            self._change(submission, {"approval": verdict, "review": review.dump()})

    def pause(self, queue: str, message: str) -> Control:
        return self._order(queue, pause_key(queue), message)

    def resume(self, queue: str) -> Control:
        return self._lift(queue, pause_key(queue))

    def block(self, queue: str, participant: str, message: str) -> Control:
        return self._order(queue, block_key(queue, participant), message)

    def unblock(self, queue: str, participant: str) -> Control:
        return self._lift(queue, block_key(queue, participant))

    @contextmanager
    def grant(self) -> Iterator[str]:
        """Yields a token that proves the user's name and rights to the gateway, until the block ends."""
        token = secrets.token_urlsafe(32)
        self._set(grant_key(token), self.user)
        try:
            yield token
        finally:
            with suppress(CliError):  # A key that stays is harmless, since nobody has its token.
                self._set(grant_key(token), None)

    def _change(self, submission: Submission, spec: Json) -> None:
        # The uid makes the patch fail if another Submission has taken the name since.
        patch = {"metadata": {"uid": submission.metadata.uid}, "spec": spec}
        self._kubectl.patch(SUBMISSIONS, submission.name, patch)

    def _order(self, queue: str, key: str, message: str) -> Control:
        release_settings(self._kubectl, queue)
        order = Order(by=self.user, time=now().replace(microsecond=0), message=message)
        return self._set(key, order.model_dump_json(by_alias=True))

    def _lift(self, queue: str, key: str) -> Control:
        if key not in self._control_map().get("data", {}):  # An order can outlive its queue.
            release_settings(self._kubectl, queue)
        return self._set(key, None)

    def _control_map(self) -> Json:
        return self._kubectl.release_object("configmaps", "control")

    def _set(self, key: str, value: str | None) -> Control:
        name = self._control_map()["metadata"]["name"]
        return Control.read(self._kubectl.patch("configmap", name, {"data": {key: value}}).get("data", {}))
