"""The `status` command, which shows the site on one screen."""

from codabench_operator.admin_api.control import Order
from codabench_operator.api.base import now
from codabench_operator.cli import terminal
from codabench_operator.cli.kubectl import Kubectl
from codabench_operator.cli.site.queries import QueueStatus, Site, SiteStatus
from codabench_operator.cli.tables import Cell, ResultFormat, print_table
from codabench_operator.reasons import size_text

NO_QUEUE = "(no queue)"


def show(kubectl: Kubectl, output: ResultFormat | None) -> bool:
    """Returns False if a service did not answer."""
    with Site(kubectl) as site:
        status = site.status()
    if output in (ResultFormat.JSON, ResultFormat.YAML):
        terminal.dump(status.dump(), terminal.Format(output))
    elif output:
        print_table(_rows(status, exact=True), as_csv=True)
    else:
        if status.queues:
            print_table(_rows(status, exact=False), as_csv=False)
            terminal.say()
        terminal.say(terminal.table(_facts(status)))
    for problem in status.problems:
        terminal.complain(problem)
    return not status.problems


def connection(queue: QueueStatus) -> str | None:
    if not queue.is_configured:
        return None
    return {True: "connected", False: "disconnected", None: "unknown"}[queue.connected]


def order_text(order: Order) -> str:
    since = f" since {terminal.moment(order.time)}" if order.time else ""
    return f"by {order.by or 'someone'}{since}. {order.message}".strip()


def remarks(status: SiteStatus, queue: QueueStatus) -> list[str]:
    """Returns a queue's connection error, its own pause and its blocks."""
    found = [queue.error] if queue.error else []
    if queue.pause and queue.pause != status.pause:
        found.append(f"paused {order_text(queue.pause)}")
    if queue.intake_pause:
        found.append(f"intake paused {order_text(queue.intake_pause)}")
    return found + [f"participant {who} blocked {order_text(order)}" for who, order in queue.blocked.items()]


def _rows(status: SiteStatus, *, exact: bool) -> list[list[Cell]]:
    wait_title = "OLDEST WAIT SECONDS" if exact else "OLDEST WAIT"
    rows: list[list[Cell]] = [
        ["QUEUE", "BROKER", "PAUSED", "ON BROKER", "WAITING", wait_title, "RUNNING", "LIMIT", "REVIEWS DUE"]
    ]
    for queue in status.queues:
        wait: Cell = None
        if queue.waiting_since:
            seconds = max(round((now() - queue.waiting_since).total_seconds()), 0)
            wait = seconds if exact else terminal.age(seconds)
        about = [queue.name or NO_QUEUE, connection(queue), "yes" if queue.pause else "no"]
        counts = [
            queue.on_broker,
            queue.waiting,
            wait,
            queue.running,
            queue.max_running or None,
            queue.reviews_due,
        ]
        rows.append([*about, *counts])
    return rows


def _facts(status: SiteStatus) -> list[list[str]]:
    facts = []
    if status.max_running is not None:
        running = sum(queue.running for queue in status.queues)
        limit = f" of at most {status.max_running}" if status.max_running else ""
        facts += [
            ["Site:", f"paused {order_text(status.pause)}" if status.pause else "not paused"],
            ["Runs:", f"{running} running{limit}, {sum(queue.waiting for queue in status.queues)} waiting"],
            ["GPUs:", f"{status.gpus_in_use} in use of {status.gpus}"],
            ["Reviews:", f"{status.reviews_due} due"],
        ]
    if space := status.archive:
        outputs = f"outputs take {size_text(space.output_bytes)} of {size_text(space.output_quota)}"
        facts.append(["Archive:", f"{size_text(space.free)} free of {size_text(space.size)}, {outputs}"])
    for queue in status.queues:
        facts += [[f"Queue {queue.name}:", remark] for remark in remarks(status, queue)]
    return facts
