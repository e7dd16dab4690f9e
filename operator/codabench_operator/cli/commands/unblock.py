"""The `unblock` command."""

from codabench_operator.cli import options, orders
from codabench_operator.client.actions import Actions


def main(
    kubectl: options.Cluster, who: orders.QueueAndParticipant, output: options.OutputFlag = None
) -> None:
    queue, participant = who
    control = Actions(kubectl).unblock(queue, participant)
    orders.report(control, f"Participant {participant} of queue {queue} is not blocked.", output)
