"""The `status` command, which shows the site on one screen."""

from codabench_operator.api.base import now
from codabench_operator.cli import options, printing, terminal
from codabench_operator.cli.printing import print_table
from codabench_operator.client.queries import SiteClient
from codabench_operator.reasons import size_text
from codabench_operator.views import figures, tables
from codabench_operator.views.site_status import SiteStatus, connection, order_text, remarks
from codabench_operator.views.tables import Cell

NO_QUEUE = "(no queue)"


def main(kubectl: options.Cluster, output: options.ResultsFlag = None) -> None:
    with SiteClient(kubectl) as site:
        status = site.status()
    if printing.wants_document(output):
        printing.dump(status.dump(), output)
    elif output:
        print_table(_rows(status, exact=True), as_csv=True)
    else:
        if status.queues:
            print_table(_rows(status, exact=False))
            terminal.say()
        terminal.say(tables.table([["Release:", f"in {kubectl.whereabouts()}"], *_facts(status)]))
    for problem in status.problems:
        terminal.complain(problem)
    options.exit_unless(not status.problems)


def _rows(status: SiteStatus, *, exact: bool) -> list[list[Cell]]:
    wait_title = "OLDEST WAIT SECONDS" if exact else "OLDEST WAIT"
    rows: list[list[Cell]] = [
        ["QUEUE", "BROKER", "PAUSED", "ON BROKER", "WAITING", wait_title, "RUNNING", "LIMIT", "REVIEWS DUE"]
    ]
    for queue in status.queues:
        wait: Cell = None
        if queue.waiting_since:
            seconds = max(round((now() - queue.waiting_since).total_seconds()), 0)
            wait = seconds if exact else figures.age(seconds)
        about = [queue.name or NO_QUEUE, connection(queue), "yes" if queue.pause else "no"]
        load = [queue.on_broker, queue.waiting, wait, queue.running]
        counts = [*load, queue.max_running or None, queue.reviews_due]
        rows.append([*about, *(counts if status.has_counts else ["unknown"] * len(counts))])
    return rows


def _facts(status: SiteStatus) -> list[list[str]]:
    facts = [["Site:", f"paused {order_text(status.pause)}" if status.pause else "not paused"]]
    if status.max_running is not None:
        running = sum(queue.running for queue in status.queues)
        limit = f" of at most {status.max_running}" if status.max_running else ""
        facts += [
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
