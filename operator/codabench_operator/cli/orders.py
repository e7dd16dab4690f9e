"""What the commands for pauses and blocks share."""

import re
from typing import Annotated

import typer

from codabench_operator.admin_api.control import Control
from codabench_operator.cli import filters, printing, terminal
from codabench_operator.cli.flags import From
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.queries import SiteClient


def warn_of_stranding(kubectl: Kubectl, queue: str = "", *, is_paused: bool = False) -> None:
    """Says which entries only this cluster can finish, since their messages have left the broker."""
    with SiteClient(kubectl) as site:
        entries = site.unreported(queue)
    if is_paused:
        command = kubectl.hint("codabench", "pause", "--intake", "--wait")
        message = f"New entries are still taken from the broker. To move the site, use instead: {command}"
        terminal.note(message)
    if entries:
        reviews = sum(it.awaits_review for it in entries)
        terminal.note(
            f"Entries that are still open in Codabench: {len(entries)}, of which {reviews} await a review. "
            "No backup holds them, so they would stay open for good if this site were given up now."
        )


def subject(queue: str) -> str:
    return f"Queue {queue}" if queue else "The site"


def report(control: Control, text: str, output: printing.Format | None) -> None:
    if output:
        printing.dump(control.dump(), output)
    else:
        terminal.say(text)


def _participant(
    user_id: Annotated[str | None, typer.Argument(metavar="ID", help="The same as --participant.")] = None,
    participant: filters.ParticipantFlag = None,
    queue: filters.QueueFlag = None,
) -> tuple[str, str]:
    if not queue or (participant is None) == (user_id is None):
        raise typer.BadParameter("give one --participant and its --queue", param_hint="--participant")
    number = (participant or user_id or "").strip()
    if not re.fullmatch("[0-9]{1,18}", number):
        message = "give Codabench's number for the user, which `list -o wide` shows, and not a name"
        raise typer.BadParameter(message, param_hint="--participant")
    return queue, str(int(number))


QueueAndParticipant = Annotated[tuple[str, str], From(_participant)]
