"""The changes that a host or a reviewer makes, each through the API server and in the user's own name."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from codabench_operator.admin_api.control import (
    ERASED,
    MAX_ERASURES,
    Control,
    Order,
    OrderKey,
    erasure_key,
    signature,
)
from codabench_operator.api.base import Json, now
from codabench_operator.api.spec import Approval, Cancellation, Review
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.identity import in_own_name
from codabench_operator.client.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.client.runs import require_live
from codabench_operator.client.settings import release_settings
from codabench_operator.errors import CliError, NotRunning
from codabench_operator.protocol import Stage
from codabench_operator.views import run_facts

KEYS_PER_CALL = 50  # A patch goes on kubectl's command line.


def check_cancellable(submission: Submission) -> None:
    if submission.status.phase in (Phase.SUCCEEDED, Phase.FAILED):
        raise CliError(f"{submission.name} has already ended: {run_facts.state(submission.status)}")


def check_decidable(submission: Submission) -> None:
    name = submission.name
    if submission.spec.approval:
        raise CliError(f"{name} was already {run_facts.decided(submission)}, and a verdict cannot change")
    if submission.has_held_files and not submission.is_reviewable:
        raise CliError(f"the logs of {name} are still being saved. Try again in a moment.")
    if not submission.is_reviewable:
        raise CliError(
            f"{name} is {submission.status.phase}, and holds nothing for a review. Only a Submission in "
            "AwaitingApproval takes a verdict, or a failed one whose logs were held."
        )


class Actions:
    """The actions of one user. Each is safe to repeat."""

    def __init__(self, kubectl: Kubectl) -> None:
        self._kubectl = kubectl

    def cancel(self, submission: Submission, message: str) -> None:
        check_cancellable(submission)
        if submission.status.phase is not Phase.CANCELLED and not submission.spec.cancelled:
            self._change(
                submission,
                lambda user: {
                    "cancelled": True,
                    "cancellation": Cancellation(by=user, message=message).dump(),
                },
            )
        has_destinations = any(submission.stage_spec(stage).destinations_from for stage in Stage)
        if has_destinations and submission.status.stages:
            # A gateway that is not running sends nothing, and sees the cancellation when it starts.
            with suppress(NotRunning), ArchiveClient(self._kubectl) as archive:
                archive.await_stop([submission.name])

    def has_decided(self, submission: Submission, verdict: Approval) -> bool:
        """Whether this user has given this verdict already, so that repeating it has nothing to do."""
        review = submission.spec.review
        return submission.spec.approval is verdict and (not review or review.reviewer == self._kubectl.user())

    def decide(
        self,
        submission: Submission,
        verdict: Approval,
        *,
        comment: str = "",
        message: str = "",
        withhold: Sequence[str] = (),
    ) -> None:
        check_decidable(submission)
        if message and submission.has_held_files:
            raise CliError(f"{submission.name} has been reported as failed, so no message can follow")
        review = partial(
            Review, comment=comment, message=message or None, withhold=sorted(set(withhold)) or None
        )
        try:
            self._change(
                submission, lambda user: {"approval": verdict, "review": review(reviewer=user).dump()}
            )
        except CliError:
            check_decidable(require_live(self._kubectl, submission.name))  # Someone may have been quicker.
            raise

    def pause(self, queue: str, message: str, *, intake: bool = False) -> Control:
        return self._order(OrderKey("intake" if intake else "pause", queue), message)

    def resume(self, queue: str) -> Control:
        return self._lift(OrderKey("pause", queue), OrderKey("intake", queue))

    def block(self, queue: str, participant: str, message: str) -> Control:
        return self._order(OrderKey("block", queue, participant), message)

    def unblock(self, queue: str, participant: str) -> Control:
        return self._lift(OrderKey("block", queue, participant))

    def note_erasures(self, paths: list[str]) -> None:
        """Marks runs as erased, so that neither a late message nor a restore brings them back."""
        self.carry_over({erasure_key(path): now().date().isoformat() for path in paths})

    def carry_over(self, data: dict[str, str]) -> None:
        """Adds blocks and erasures as they are, and forgets the oldest erasures if there are too many."""
        everything = self._control_map().get("data", {}) | data
        erasures = sorted((key for key in everything if key.startswith(ERASED)), key=everything.__getitem__)
        changes: dict[str, str | None] = {**data, **dict.fromkeys(erasures[:-MAX_ERASURES])}
        items = list(changes.items())
        for start in range(0, len(items), KEYS_PER_CALL):
            in_own_name(self._kubectl, partial(self._set, dict(items[start : start + KEYS_PER_CALL])))

    def _change(self, submission: Submission, spec_by: Callable[[str], Json]) -> None:
        def patch(user: str) -> None:
            # The uid makes the patch fail if another Submission has taken the name since.
            change = {"metadata": {"uid": submission.metadata.uid}, "spec": spec_by(user)}
            self._kubectl.patch(SUBMISSIONS, submission.name, change)

        in_own_name(self._kubectl, patch)

    def _order(self, key: OrderKey, message: str) -> Control:
        def give(user: str) -> Control:
            order = Order(by=user, time=now().replace(microsecond=0), message=message)
            return self._set({key.text: order.model_dump_json(by_alias=True)}, user)

        release_settings(self._kubectl, key.queue)
        return in_own_name(self._kubectl, give)

    def _lift(self, *keys: OrderKey) -> Control:
        data = self._control_map().get("data", {})
        changes = dict.fromkeys(key.text for key in keys if key.text in data)
        if not changes:  # An order can outlive its queue, so the name is checked only here.
            release_settings(self._kubectl, keys[0].queue)
            return Control.read(data)
        return in_own_name(self._kubectl, partial(self._set, changes))

    def _control_map(self) -> Json:
        return self._kubectl.release_object("configmaps", "control")

    def _set(self, changes: dict[str, str | None], user: str) -> Control:
        """Applies the changes, with the user's signature beside each one that gives or lifts an order."""
        orders = filter(None, map(OrderKey.parse, changes))
        signed = changes | {key.signature_key: signature(user, now()) for key in orders}
        name = self._control_map()["metadata"]["name"]
        return Control.read(self._kubectl.patch("configmap", name, {"data": signed}).get("data", {}))
