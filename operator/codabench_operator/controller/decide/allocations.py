"""The record of the resources that each attempt held, from which `usage` is computed."""

from codabench_operator.api.status import Allocation, StageState, Status
from codabench_operator.controller.cluster_objects import Pod
from codabench_operator.controller.decide.decision import Observed
from codabench_operator.protocol import Stage
from codabench_operator.quantities import gpu_counts


def open_for(status: Status, stage: Stage, pod: Pod) -> None:
    """Records what the pod of the stage's latest attempt holds, unless that is on record."""
    current = status.stages[stage]
    assert current.schedule_time
    if not any((it.stage, it.attempt) == (stage, current.attempt) for it in status.allocations):
        allocation = Allocation(
            stage=stage,
            attempt=current.attempt,
            cpu=float(pod.requests.get("cpu", 0)),
            memory=int(pod.requests.get("memory", 0)),
            gpus=sum(gpu_counts(pod.requests).values()),
            start_time=current.schedule_time,
        )
        status.allocations.append(allocation)


def close_ended(status: Status, seen: Observed) -> None:
    """A pod holds its resources until its runner has ended too, which may be after its stage has."""
    for allocation in status.allocations:
        current = status.stages[allocation.stage]
        pod = seen.pod_of(current.job)
        is_freed = current.state is StageState.ENDED and (not pod or pod.ended or status.settled)
        if current.attempt != allocation.attempt or is_freed:
            allocation.finish_time = allocation.finish_time or seen.now
