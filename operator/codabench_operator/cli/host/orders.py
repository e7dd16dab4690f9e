"""The `pause`, `resume`, `block` and `unblock` commands."""

import time

from codabench_operator.admin_api.activity import Activity
from codabench_operator.admin_api.control import Control
from codabench_operator.cli import terminal
from codabench_operator.cli.errors import CliError
from codabench_operator.cli.kubectl import Kubectl, NotRunning
from codabench_operator.cli.site.actions import Actions, release_settings
from codabench_operator.cli.site.queries import Site
from codabench_operator.reasons import Wait

POLL_SECONDS = 1


def pause(kubectl: Kubectl, queue: str, message: str, *, wait: bool, output: terminal.Format | None) -> None:
    control, subject = Actions(kubectl).pause(queue, message), _subject(queue)
    if wait:
        terminal.note(f"{subject} is paused. Ctrl-C stops the waiting, and leaves it paused.")
        _drain(kubectl, queue)
    _report(control, f"{subject} is paused{', and has drained' if wait else ''}.", output)
    if wait:
        warn_of_stranding(kubectl, queue, is_paused=True)


def pause_intake(
    kubectl: Kubectl, queue: str, message: str, *, wait: bool, output: terminal.Format | None
) -> None:
    if not release_settings(kubectl, queue).queues:
        raise CliError("this release has no queue, so it has no intake to pause")
    control = Actions(kubectl).pause(queue, message, intake=True)
    text = f"{_subject(queue)} leaves new entries on the broker"
    if wait:
        terminal.note(f"{text}. Ctrl-C stops the waiting, and changes nothing.")
        _finish_entries(kubectl, queue)
    _report(control, f"{text}{', and has run those that it had' if wait else ''}.", output)
    if wait:
        warn_of_stranding(kubectl, queue)


def warn_of_stranding(kubectl: Kubectl, queue: str = "", *, is_paused: bool = False) -> None:
    """Says which entries only this cluster can finish, since their messages have left the broker."""
    with Site(kubectl) as site:
        entries = site.unreported(queue)
    if is_paused:
        command = kubectl.hint("codabench", "pause", "--intake", "--wait")
        terminal.note(
            f"New entries are still taken from the broker. To move the site, use instead: {command}"
        )
    if entries:
        reviews = sum(it.awaits_review for it in entries)
        terminal.note(
            f"Entries that are still open in Codabench: {len(entries)}, of which {reviews} await a review. "
            "No backup holds them, so they would stay open for good if this site were given up now."
        )


def resume(kubectl: Kubectl, queue: str, output: terminal.Format | None) -> None:
    control = Actions(kubectl).resume(queue)
    _report(control, f"{_subject(queue)} is resumed.", output)
    for other in control.pauses | control.intake_pauses:
        if not (queue and other):
            command = kubectl.hint("codabench", "resume", *([f"--queue={other}"] if other else []))
            terminal.note(f"{_subject(other)} is still paused. To resume it too: {command}")


def block(
    kubectl: Kubectl, queue: str, participant: str, message: str, output: terminal.Format | None
) -> None:
    control = Actions(kubectl).block(queue, participant, message)
    _report(control, f"Participant {participant} of queue {queue} is blocked.", output)
    command = kubectl.hint("codabench", "cancel", f"--queue={queue}", f"--participant={participant}")
    terminal.note(f"Runs that have started go on. To stop them too: {command}")


def unblock(kubectl: Kubectl, queue: str, participant: str, output: terminal.Format | None) -> None:
    control = Actions(kubectl).unblock(queue, participant)
    _report(control, f"Participant {participant} of queue {queue} is not blocked.", output)


def _subject(queue: str) -> str:
    return f"Queue {queue}" if queue else "The site"


def _report(control: Control, text: str, output: terminal.Format | None) -> None:
    if output:
        terminal.dump(control.dump(), output)
    else:
        terminal.say(text)


def _drain(kubectl: Kubectl, queue: str) -> None:
    """Waits until the controller has seen the pause, and no started Submission is left to finish."""
    shown, has_seen_pause = "", False
    with Site(kubectl) as site:
        while True:
            try:
                activity = site.activity()
            except NotRunning as error:
                state = f"Waiting, since {error}"
            else:
                if has_seen_pause and not activity.control.pause(queue):
                    raise CliError("someone has resumed it, so it will not drain")
                has_seen_pause = activity.control.pause(queue) is not None
                draining, reviews = _counts(activity, queue)
                if has_seen_pause and not draining:
                    break
                state = f"Waiting for started submissions to be scored and reported: {draining}"
            if state != shown:
                terminal.note(shown := state)
            time.sleep(POLL_SECONDS)
    if reviews:
        terminal.note(f"Results that await a review, and keep their workspaces until then: {reviews}")


def _finish_entries(kubectl: Kubectl, queue: str) -> None:
    """Waits until the bridge takes no more entries, and has reported all but those that await a review."""
    shown = ""
    with Site(kubectl) as site:
        while True:
            try:
                state = _unfinished(site, queue)
            except NotRunning as error:
                state = f"Waiting, since {error}"
            if not state:
                return
            if state != shown:
                terminal.note(shown := state)
            time.sleep(POLL_SECONDS)


def _unfinished(site: Site, queue: str) -> str:
    if any(it["takes_entries"] for name, it in site.connections().items() if queue in ("", name)):
        return "Waiting for the bridge to stop taking entries."
    entries = [it for it in site.unreported(queue) if not it.awaits_review]
    if any(it.status.reason == Wait.PAUSED for it in entries) and site.activity().control.pauses:
        raise CliError(
            "a pause holds back the entries that are here. Resume, and then pause only the intake."
        )
    return f"Waiting for entries to be scored and reported: {len(entries)}" if entries else ""


def _counts(activity: Activity, queue: str) -> tuple[int, int]:
    queues = [counts for name, counts in activity.queues.items() if queue in ("", name)]
    return sum(it.draining for it in queues), sum(it.reviews_due for it in queues)
