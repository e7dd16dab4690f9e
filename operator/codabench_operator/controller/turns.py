"""Keeps the fair queue in step with the Submissions' statuses, and with the host's pauses and limits."""

import asyncio
import logging
from collections.abc import Callable

from codabench_operator.admin_api.activity import LINE_KEY, MAX_PLACE, Activity, QueueActivity
from codabench_operator.admin_api.control import Control
from codabench_operator.api.status import StageState
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.cache import ClusterCache
from codabench_operator.controller.decide import crowding, placement
from codabench_operator.controller.fair_queue import FairQueue, Line, Owner
from codabench_operator.controller.node_waits import NodeNeed, NodeWaits
from codabench_operator.controller.tally import Tally
from codabench_operator.kube.client import CONFIG_MAPS, Kube
from codabench_operator.kube.control import ControlWatch
from codabench_operator.protocol import Stage
from codabench_operator.quantities import gpu_counts
from codabench_operator.reasons import Wait

log = logging.getLogger(__name__)

# A pause or a block takes effect at once. The statuses of a long backlog follow at this rate, so that
# rewriting them does not delay the runs that have started.
STATUSES_PER_SECOND = 25
NODE_CHECK_SECONDS = 0.25


class Turns:
    """The controller's view of who runs and who waits."""

    def __init__(self, settings: Settings, cluster: ClusterCache, wake: Callable[[str], None]) -> None:
        self._settings, self._cluster, self._wake = settings, cluster, wake
        self._tally = Tally()
        self._changed = asyncio.Event()
        self._line_changed = asyncio.Event()
        self.watch = ControlWatch(settings, self._control_changed)
        self._node_waits = NodeWaits(self._placed_runs)
        self._needs: dict[str, NodeNeed] = {}  # The runs with the same demands share one, for a moment.
        self.queue = FairQueue(settings, self._is_paused, wake, self._node_waits)
        # Setups have turns of their own, so that no GPU stands idle for one. A run keeps such a turn until it
        # gets the other kind, so only as many runs as may run at once have their packages fetched ahead.
        self.setups = FairQueue(settings, self._is_paused, wake, NodeWaits(self._placed_runs))

    def _is_paused(self, queue: str) -> bool:
        return self.control.pause(queue) is not None

    def open(self, served: list[Owner]) -> None:
        for queue in (self.queue, self.setups):
            queue.open(served)

    def has_turn(self, name: str, stage: Stage) -> bool:
        return name in (self.setups if stage is Stage.SETUP else self.queue)

    @property
    def control(self) -> Control:
        return self.watch.control

    def ask(self, submission: Submission, stage: Stage) -> None:
        if stage is Stage.SETUP:
            self.queue.leave(submission.name)
        queue = self.setups if stage is Stage.SETUP else self.queue
        queue.ask(submission.name, self._line(submission, stage), submission.metadata.creation_timestamp)

    def note(self, submission: Submission, *, keep_place: bool) -> None:
        """Records a status that has been written."""
        name, status = submission.name, submission.status
        self._tally.note(submission)
        self._line_changed.set()
        stage = next((stage for stage, it in status.stages.items() if it.state is not StageState.ENDED), None)
        if stage is Stage.SETUP:
            self.setups.hold(name, owner(submission))
            stage, keep_place = None, False
        elif stage or not keep_place:
            self.setups.leave(name)
        if stage and _awaits_node(submission, stage):
            self._node_waits.add(name, self._line(submission, stage).need)
        else:
            self._node_waits.discard(name)
        if stage and not status.stages[stage].blocked:
            self.queue.hold(name, owner(submission))
        elif stage and not keep_place:
            self.queue.block(name, self._line(submission, stage))
        elif not keep_place:
            self.queue.leave(name)

    def forget(self, name: str) -> None:
        self._node_waits.discard(name)
        self.queue.leave(name)
        self.setups.leave(name)
        self._tally.forget(name)
        self._line_changed.set()

    def activity(self) -> Activity:
        queues = self._tally.queues(self._settings)
        for name in self._tally.unstarted():
            # The run's start may be on its way to the API server, so a drain must wait.
            for queue in (self.queue, self.setups):
                if name in queue:
                    queues.setdefault(queue.owner(name).queue, QueueActivity()).draining += 1
        nodes = [node for node in self._cluster.nodes.by_name.values() if not node.not_ready_since]
        return Activity(
            control=self.control,
            max_running=self._settings.limits.max_running,
            queues=queues,
            gpus_in_use=self._tally.gpus_in_use(),
            gpus=sum(sum(gpu_counts(node.allocatable).values()) for node in nodes),
            line=self._order(),
        )

    async def update_waiting_statuses(self) -> None:
        """Reconciles the Submissions that have not started, whenever a pause, block or limit changes."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            for name in self._tally.unstarted():
                self._wake(name)
                await asyncio.sleep(1 / STATUSES_PER_SECOND)

    async def follow_nodes(self) -> None:
        """Gives out the turns that waited for a pod to get its node."""
        while True:
            await asyncio.sleep(NODE_CHECK_SECONDS)
            self._needs.clear()
            if self.queue.waits_for_nodes:
                self.queue.grant()

    async def publish_line(self, kube: Kube, config_map: str) -> None:
        """Writes the head of the line to a ConfigMap, from which the bridge tells participants their places.

        A place in each status would cost a write for every waiting run whenever one of them starts.
        """
        published = None
        while True:
            await self._line_changed.wait()
            self._line_changed.clear()
            order = self._order()
            names = "\n".join(order[:MAX_PLACE])
            if names != published:
                try:
                    await kube.patch(CONFIG_MAPS, config_map, {"data": {LINE_KEY: names}})
                    published = names
                except Exception as error:
                    log.warning("The line could not be published: %s", error)
                    self._line_changed.set()
            await asyncio.sleep(1 + len(order) / 100)  # Ordering a long line takes a while.

    def _order(self) -> list[str]:
        return [*self.queue.order(), *self.setups.order()]

    def _control_changed(self) -> None:
        self.queue.grant()
        self.setups.grant()
        self._changed.set()

    def _placed_runs(self) -> dict[str, str]:
        pods = self._cluster.pods.by_name.values()
        return {pod.submission: pod.node for pod in pods if pod.node and not pod.finished}

    def _line(self, submission: Submission, stage: Stage) -> Line:
        settings, current = self._settings, submission.status.stages.get(stage)
        demands = placement.demands(submission, stage, settings)
        if demands not in self._needs:
            nodes = placement.nodes_for(submission, stage, settings, self._cluster.nodes.by_name.values())
            self._needs[demands] = NodeNeed(nodes, crowding.needs_own_node(submission, stage, settings))
        return Line(
            owner(submission),
            demands=demands,
            priority=self._cluster.priority(settings.priority_class_name(submission)),
            scoring=stage is Stage.SCORING and submission.status.start_time is not None,
            unblocked=current is not None and current.state is not StageState.ENDED,
            started=submission.status.start_time is not None,
            after_setup=list(submission.status.stages) == [Stage.SETUP],
            need=self._needs[demands],
        )


def _awaits_node(submission: Submission, stage: Stage) -> bool:
    """A pod that is held up by a quota, a volume or Kueue gains nothing from an emptier node."""
    current = submission.status.stages[stage]
    return not current.schedule_time and (not current.blocked or submission.status.reason == Wait.NODES_BUSY)


def owner(submission: Submission) -> Owner:
    return Owner(submission.queue, submission.participant)
