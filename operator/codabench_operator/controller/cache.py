"""The controller's caches of Jobs, pods, claims and nodes, which watches, reads and writes keep current."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

from codabench_operator.api import names
from codabench_operator.api.base import Json, now
from codabench_operator.api.submission import Submission
from codabench_operator.controller.cluster_objects import (
    Deployment,
    Job,
    NetworkPolicy,
    Node,
    Object,
    Pod,
    PriorityClass,
    VolumeClaim,
    WarningEvent,
)
from codabench_operator.controller.decide.decision import Observed
from codabench_operator.kube import client
from codabench_operator.kube.cache import Cache
from codabench_operator.kube.client import Kube, Resource

View = TypeVar("View", bound=Object)
MAX_DATASETS = 1000
MAX_WARNINGS = 5000
NOT_THE_CHARTS = "app.kubernetes.io/name!=codabench-operator"
GATEWAY = "app.kubernetes.io/name=codabench-operator,app.kubernetes.io/component=gateway"


class ViewCache(Cache[View]):
    """A cache of views, which can also find the children of one Submission."""

    def __init__(
        self,
        resource: Resource,
        view: Callable[[Json], View],
        changed: Callable[[View], None],
        selector: str = names.SUBMISSION_LABEL,
    ) -> None:
        super().__init__(resource, selector)
        self._view, self._changed = view, changed
        self._by_submission: dict[str, set[str]] = {}

    def of(self, submission: Submission) -> dict[str, View]:
        """Returns the Submission's children, without those of an earlier Submission of the same name."""
        views = (self.by_name[name] for name in self._by_submission.get(submission.name, ()))
        return {view.name: view for view in views if view.submission_uid == submission.metadata.uid}

    async def reload_children(self, kube: Kube, submission: Submission) -> None:
        known = self._by_submission.get(submission.name, set())
        await self._list(kube, f"{names.SUBMISSION_LABEL}={submission.name}", known)

    def _convert(self, body: Json) -> View:
        return self._view(body)

    def _on_change(self, name: str, old: View | None, new: View | None) -> None:
        if old:
            self._by_submission[old.submission].discard(name)
            if not self._by_submission[old.submission]:
                del self._by_submission[old.submission]
        if new:
            self._by_submission.setdefault(new.submission, set()).add(name)
        if view := new or old:
            self._changed(view)


class _OwnClaims:
    """The names of the operator's own claims: the archive, the dataset cache and every workspace."""

    def __init__(self, fixed: Iterable[str], claims: ViewCache[VolumeClaim]) -> None:
        self._fixed, self._claims = set(fixed), claims

    def __contains__(self, name: object) -> bool:
        claim = self._claims.by_name.get(str(name))
        return name in self._fixed or bool(claim and claim.submission)


class ClusterCache:
    """Everything that the controller knows of the cluster. A change wakes the Submissions it affects."""

    def __init__(self, wake: Callable[[str], None], release_claims: Iterable[str]) -> None:
        def child_changed(view: Object) -> None:
            wake(view.submission)

        def node_changed(node: Node) -> None:
            for name in self._submissions_on.get(node.name, ()):
                wake(name)

        def claim_changed(claim: VolumeClaim) -> None:
            if claim.submission:
                return wake(claim.submission)
            for name, mounted in self._mounted_claims.items():
                if claim.name in mounted:
                    wake(name)

        self._mounted_claims: dict[str, Collection[str]] = {}
        self.jobs = ViewCache(client.JOBS, Job.of, child_changed)
        self.pods = ViewCache(client.PODS, Pod.of, child_changed)
        self.claims = ViewCache(client.CLAIMS, VolumeClaim.of, claim_changed, selector="")
        self.nodes = ViewCache(client.NODES, Node.of, node_changed, selector="")
        self._gateways = ViewCache(
            client.DEPLOYMENTS, Deployment.of, lambda _: self._wake_placed(), selector=GATEWAY
        )
        self._priority_classes = ViewCache(
            client.PRIORITY_CLASSES, PriorityClass.of, lambda _: None, selector=""
        )
        self._network_policies = ViewCache(
            client.NETWORK_POLICIES, NetworkPolicy.of, lambda _: self._wake_placed(), selector=NOT_THE_CHARTS
        )
        self.caches: list[ViewCache[Any]] = [
            self.jobs,
            self.pods,
            self.claims,
            self.nodes,
            self._gateways,
            self._priority_classes,
            self._network_policies,
        ]
        self._over_quota: set[str] = set()
        self._own_claims = _OwnClaims(release_claims, self.claims)
        self._wake = wake
        self._warnings: OrderedDict[str, WarningEvent] = OrderedDict()
        self._submissions_on: dict[str, set[str]] = {}
        self._node_of: dict[str, str] = {}
        self._datasets: OrderedDict[str, set[str]] = OrderedDict()

    def observe(self, submission: Submission) -> Observed:
        return Observed(
            now=now(),
            jobs=self.jobs.of(submission),
            pods=list(self.pods.of(submission).values()),
            claims=self.claims.of(submission),
            site_claims=self.claims.by_name,
            nodes=self.nodes.by_name,
            own_claims=self._own_claims,
            network_policies=self._network_policies.by_name,
            warnings=self._warnings,
            gateway_ready=all(gateway.ready for gateway in self._gateways.by_name.values()),
            quota_full=bool(self._over_quota),
        )

    def priority(self, class_name: str) -> int:
        """Returns the priority that this class gives a pod. An empty name means the default class."""
        for priority_class in self._priority_classes.by_name.values():
            if priority_class.name == class_name or (priority_class.is_default and not class_name):
                return priority_class.value
        return 0

    def note_quota(self, name: str, *, waiting: bool) -> None:
        """Records whether a Submission waits for quota. The first to wait has the others free their Jobs."""
        if waiting and not self._over_quota:
            self._wake_placed()
        if waiting:
            self._over_quota.add(name)
        else:
            self._over_quota.discard(name)

    def _wake_placed(self) -> None:
        for name in self._node_of:
            self._wake(name)

    def warn(self, event: Json) -> None:
        """Records a Warning Event about a child, and wakes the child's Submission."""
        about = event["involvedObject"]
        kinds: dict[str, ViewCache[Any]] = {
            "Job": self.jobs,
            "Pod": self.pods,
            "PersistentVolumeClaim": self.claims,
        }
        cache = kinds.get(about.get("kind"))
        if not cache or not WarningEvent.can_block(event.get("reason", "")):
            return
        warning = WarningEvent.of(event)
        known = self._warnings.get(about.get("uid"))
        if known and known.time > warning.time:  # A list of Events is not in the order of time.
            return
        self._warnings[about.get("uid")] = warning
        if len(self._warnings) > MAX_WARNINGS:
            self._warnings.popitem(last=False)
        if child := cache.by_name.get(about.get("name")):
            self._wake(child.submission)

    async def refresh(self, kube: Kube, submission: Submission) -> None:
        await asyncio.gather(
            *(cache.reload_children(kube, submission) for cache in (self.jobs, self.pods, self.claims))
        )
        for name in self._mounted_claims.get(submission.name, ()):
            await self.claims.reload(kube, name)
        node_names = {submission.status.node, *(pod.node for pod in self.pods.of(submission).values())}
        for name in filter(None, node_names):
            await self.nodes.reload(kube, name)

    def note_claims(self, name: str, claims: Collection[str]) -> None:
        """Records the site's claims that a Submission mounts, so that a change to one of them wakes it."""
        self._mounted_claims.pop(name, None)
        if claims:
            self._mounted_claims[name] = claims

    def note_node(self, name: str, node: str | None) -> None:
        """Records the Submission's node, so that a change to that node wakes it."""
        if old := self._node_of.pop(name, None):
            self._submissions_on[old].discard(name)
        if node:
            self._node_of[name] = node
            self._submissions_on.setdefault(node, set()).add(name)

    def note_datasets(self, submission: Submission) -> None:
        status = submission.status
        for stage in status.stages:
            report = status.report(stage)
            if not (status.node and report and report.start_time and report.datasets):
                continue
            for name, key in report.datasets.items():
                if name in submission.sources(stage):
                    self._datasets.setdefault(key, set()).add(status.node)
                    self._datasets.move_to_end(key)
        while len(self._datasets) > MAX_DATASETS:
            self._datasets.popitem(last=False)

    def warm_nodes(self, keys: Iterable[str]) -> set[str]:
        """Returns the hostname labels of the nodes that have cached these datasets. It may be out of date."""
        node_names = {name for key in keys for name in self._datasets.get(key, ())}
        nodes = filter(None, map(self.nodes.by_name.get, node_names))
        return {node.labels[names.HOSTNAME_LABEL] for node in nodes if names.HOSTNAME_LABEL in node.labels}
