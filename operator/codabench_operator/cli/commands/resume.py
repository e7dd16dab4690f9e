"""The `resume` command."""

from codabench_operator.cli import filters, options, orders, terminal
from codabench_operator.client.actions import Actions


def main(
    kubectl: options.Cluster, queue: filters.QueueFlag = None, output: options.OutputFlag = None
) -> None:
    control = Actions(kubectl).resume(queue or "")
    orders.report(control, f"{orders.subject(queue or '')} is resumed.", output)
    for other in control.pauses | control.intake_pauses:
        if not (queue and other):
            command = kubectl.hint("codabench", "resume", *([f"--queue={other}"] if other else []))
            terminal.note(f"{orders.subject(other)} is still paused. To resume it too: {command}")
