"""The `pause` command, which can also wait until the site has drained."""

import time
from collections.abc import Callable
from typing import Annotated

import typer

from codabench_operator.cli import filters, options, orders, terminal
from codabench_operator.client.actions import Actions
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.queries import SiteClient
from codabench_operator.client.settings import release_settings
from codabench_operator.errors import CliError, NotRunning
from codabench_operator.reasons import Wait

POLL_SECONDS = 1


def main(
    kubectl: options.Cluster,
    queue: filters.QueueFlag = None,
    message: options.Message = "",
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once started runs are scored and reported.")
    ] = False,
    intake: Annotated[
        bool, typer.Option("--intake", help="Leave new entries on the broker instead, and run those here.")
    ] = False,
    output: options.OutputFlag = None,
) -> None:
    queue = queue or ""
    if intake and not release_settings(kubectl, queue).queues:
        raise CliError("this release has no queue, so it has no intake to pause")
    control = Actions(kubectl).pause(queue, message, intake=intake)
    text = f"{orders.subject(queue)} {'leaves new entries on the broker' if intake else 'is paused'}"
    if wait and intake:
        terminal.note(f"{text}. Ctrl-C stops the waiting, and changes nothing.")
        with SiteClient(kubectl) as site:
            _wait_while(lambda: _unfinished(site, queue))
        text += ", and has run those that it had"
    elif wait:
        terminal.note(f"{text}. Ctrl-C stops the waiting, and leaves it paused.")
        _drain(kubectl, queue)
        text += ", and has drained"
    orders.report(control, f"{text}.", output)
    if wait:
        orders.warn_of_stranding(kubectl, queue, is_paused=not intake)


def _wait_while(obstacle: Callable[[], str]) -> None:
    """Waits until `obstacle` returns no text, and prints each text that is new."""
    shown = ""
    while True:
        try:
            state = obstacle()
        except NotRunning as error:
            state = f"Waiting, since {error}"
        if not state:
            return
        if state != shown:
            shown = state
            terminal.note(state)
        time.sleep(POLL_SECONDS)


def _drain(kubectl: Kubectl, queue: str) -> None:
    """Waits until the controller has seen the pause, and no started Submission is left to finish."""
    has_seen_pause = False
    reviews = 0

    def obstacle() -> str:
        nonlocal has_seen_pause, reviews
        activity = site.activity()
        if has_seen_pause and not activity.control.pause(queue):
            raise CliError("someone has resumed it, so it will not drain")
        has_seen_pause = activity.control.pause(queue) is not None
        queues = [counts for name, counts in activity.queues.items() if queue in ("", name)]
        draining = sum(it.draining for it in queues)
        reviews = sum(it.reviews_due for it in queues)
        if has_seen_pause and not draining:
            return ""
        return f"Waiting for started submissions to be scored and reported: {draining}"

    with SiteClient(kubectl) as site:
        _wait_while(obstacle)
    if reviews:
        terminal.note(f"Results that await a review, and keep their workspaces until then: {reviews}")


def _unfinished(site: SiteClient, queue: str) -> str:
    """Says what keeps the bridge from having reported all entries but those that await a review."""
    if any(it["takes_entries"] for name, it in site.connections().items() if queue in ("", name)):
        return "Waiting for the bridge to stop taking entries."
    entries = [it for it in site.unreported(queue) if not it.awaits_review]
    if any(it.status.reason == Wait.PAUSED for it in entries) and site.activity().control.pauses:
        message = "a pause holds back the entries that are here. Resume, and then pause only the intake."
        raise CliError(message)
    return f"Waiting for entries to be scored and reported: {len(entries)}" if entries else ""
