"""The `block` command."""

from codabench_operator.cli import options, orders, terminal
from codabench_operator.client.actions import Actions


def main(
    kubectl: options.Cluster,
    who: orders.QueueAndParticipant,
    message: options.Message = "",
    output: options.OutputFlag = None,
) -> None:
    queue, participant = who
    control = Actions(kubectl).block(queue, participant, message)
    orders.report(control, f"Participant {participant} of queue {queue} is blocked.", output)
    command = kubectl.hint("codabench", "cancel", f"--queue={queue}", f"--participant={participant}")
    terminal.note(f"Runs that have started go on. To stop them too: {command}")
