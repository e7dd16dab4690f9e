"""The model of all chart values: the services' settings, and those that only the templates read."""

from typing import Literal

from pydantic import Field

from codabench_operator.api.base import Json, Model
from codabench_operator.api.spec import Resources, Toleration
from codabench_operator.config.sections import Proxy, ProxyLogin
from codabench_operator.config.settings import Settings


def _pods(namespace: str, labels: dict[str, str]) -> Json:
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "podSelector": {"matchLabels": labels},
    }


_NAME_SERVERS: list[Json] = [
    _pods("kube-system", {"k8s-app": "kube-dns"}),
    _pods("kube-system", {"k8s-app": "node-local-dns"}),
    _pods("openshift-dns", {"dns.operator.openshift.io/daemonset-dns": "default"}),
    # The metadata address is left out, since some network plugins would then open its other ports too.
    {"ipBlock": {"cidr": "169.254.20.10/32"}},
]


class Crds(Model):
    """The settings for installing the CRD."""

    install: bool = True
    """If true, the chart installs and upgrades the CRD, unless another release owns it. The CRD outlives
    `helm uninstall`."""


class ServicePriority(Model):
    """The settings of the services' PriorityClass."""

    create: bool = True
    """If true, the chart creates a PriorityClass, so that the services preempt run pods on a full node."""
    value: int = Field(1_000_000, ge=1, le=1_000_000_000)
    """The class has this priority, which should be above that of every run pod."""


class CaBundle(Model):
    """The extra certificate authorities that the services trust."""

    pem: str = ""
    """This holds the certificates in PEM form, for example from `--set-file`."""
    config_map_name: str = ""
    """The certificates are read from the key `ca.crt` of this ConfigMap of yours."""


class ServiceProxy(ProxyLogin, Proxy):
    """The settings of the services' HTTP proxy."""


class NetworkPolicySettings(Model):
    """The settings of the NetworkPolicy for programs in the `Internet` mode."""

    dns: list[Json] = _NAME_SERVERS
    """Programs in the `Internet` mode may send DNS queries to these NetworkPolicy peers, on port 53, and to
    pods on port 5353 too. The defaults are CoreDNS, NodeLocal DNSCache and OpenShift's DNS."""
    extra_blocked_cidrs: list[str] = Field(default_factory=list)
    """These IPv4 ranges are blocked besides the private ones. List the site's and cluster's public ranges."""
    extra_egress: list[Json] = Field(default_factory=list)
    """These egress rules are added in the `Internet` mode, for example to reach a proxy."""


class Component(Model):
    """The pod settings of one service."""

    resources: Resources = Resources(requests={"cpu": "50m", "memory": "128Mi"}, limits={"memory": "1Gi"})
    """The service's container gets these requests and limits."""
    node_selector: dict[str, str] = Field(default_factory=dict)
    """The pod is scheduled only on nodes that have all of these labels."""
    affinity: Json = Field(default_factory=dict)
    """The pod gets this affinity."""
    tolerations: list[Toleration] = [  # noqa: RUF012
        Toleration(
            key=f"node.kubernetes.io/{state}", operator="Exists", effect="NoExecute", toleration_seconds=30
        )
        for state in ("not-ready", "unreachable")
    ]
    """The pod gets these tolerations. By default it leaves a dead node after 30 s, not after five minutes."""
    priority_class_name: str = ""
    """The pod gets this PriorityClass. Empty means the chart's own `priorityClass`."""
    pod_annotations: dict[str, str] = Field(default_factory=dict)
    """These annotations are added to the pod."""


class Evictor(Model):
    """The placement of the pods that keep each node's cache within its limits."""

    node_selector: dict[str, str] = Field(default_factory=dict)
    """An evictor runs only on nodes that have all of these labels. Other nodes never evict, but their cache
    stops growing at `cache.minFreePercent`."""
    affinity: Json = Field(default_factory=dict)
    """The pods get this affinity. Empty keeps them off Fargate and other virtual nodes."""
    tolerations: list[Toleration] = [Toleration(operator="Exists")]  # noqa: RUF012
    """The pods get these tolerations. By default they tolerate every taint, as a Submission may."""


class Reviews(Model):
    """The site's rules for reviews."""

    require_names: bool = False
    """If true, the API server refuses a `spec.approval` that comes without the reviewer's name."""


class PrePull(Model):
    """The images that nodes pull before any run needs them."""

    images: list[str] = Field(default_factory=list)
    """These images are pulled and kept on every node that `defaults.placement` or a queue's placement
    allows."""


class Switch(Model):
    """The switch for one optional object."""

    enabled: bool = False
    """If true, the chart creates this object."""


class Monitoring(Model):
    """The settings of the Prometheus and Grafana objects."""

    service_monitor: Switch = Field(default_factory=Switch)
    """The ServiceMonitor has the Prometheus operator scrape the services' metrics."""
    rules: Switch = Field(default_factory=Switch)
    """The PrometheusRule holds the alerts."""
    dashboard: Switch = Field(default_factory=Switch)
    """The dashboard is a ConfigMap that Grafana's sidecar loads."""
    labels: dict[str, str] = Field(default_factory=dict)
    """The ServiceMonitor and the PrometheusRule get these labels, by which Prometheus selects them."""


class Values(Settings):
    """The whole of the chart's `values.yaml`."""

    proxy: ServiceProxy = Field(default_factory=ServiceProxy)
    """The services reach Codabench and its storage through this proxy. Programs use `runs.proxy`."""
    ca_bundle: CaBundle = Field(default_factory=CaBundle)
    """These authorities are trusted besides the system's, for the broker, API, storage and websocket."""
    network_policy: NetworkPolicySettings = Field(default_factory=NetworkPolicySettings)
    """These settings adjust what programs can reach in the `Internet` mode."""
    reviews: Reviews = Field(default_factory=Reviews)
    """These rules apply when results are approved or rejected."""
    pre_pull: PrePull = Field(default_factory=PrePull)
    """Pulling a large image in advance spares the first run on each node the wait."""
    monitoring: Monitoring = Field(default_factory=Monitoring)
    """The chart can create these objects for Prometheus and Grafana."""
    crds: Crds = Field(default_factory=Crds)
    """This controls whether the chart manages the Submission CRD."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The controller, the gateway and the bridge log at this level."""
    extra_labels: dict[str, str] = Field(default_factory=dict)
    """These labels are added to every object that the chart creates. Run pods use `runs.labels`."""
    priority_class: ServicePriority = Field(default_factory=ServicePriority)
    """This PriorityClass is for the controller, the gateway and the bridge."""
    controller: Component = Field(default_factory=Component)
    """These settings apply to the controller, which turns Submissions into Jobs."""
    gateway: Component = Field(default_factory=Component)
    """These settings apply to the gateway, which handles downloads, uploads and the archive."""
    bridge: Component = Field(default_factory=Component)
    """These settings apply to the bridge, which talks to Codabench. It runs only if there is a queue."""
    evictor: Evictor = Field(default_factory=Evictor)
    """These settings place the evictors. Helm 4's `--wait` needs every one of them to be ready."""
