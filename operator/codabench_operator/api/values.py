"""All of the chart's values: the services' settings, and what only the templates read."""

from typing import Literal

from pydantic import Field

from codabench_operator.api.base import Json, Model
from codabench_operator.api.settings import Proxy, Settings
from codabench_operator.api.spec import Resources, Toleration


class Crds(Model):
    install: bool = True
    """Install and upgrade the CRD, unless another release owns it. It outlives `helm uninstall`."""


class ServicePriority(Model):
    create: bool = True
    """Make a PriorityClass for the services, so that they take a run pod's place when their node is full."""
    value: int = Field(1_000_000, ge=1, le=1_000_000_000)
    """Its priority, which should be above that of every run pod."""


class CaBundle(Model):
    pem: str = ""
    """Certificates in PEM form, for example from `--set-file`."""
    config_map_name: str = ""
    """The same from the key `ca.crt` of a ConfigMap of yours."""


class NetworkPolicy(Model):
    dns: list[Json] = [  # noqa: RUF012
        {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}},
            "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}},
        }
    ]
    """The peers that answer DNS for programs in the `Internet` mode."""
    extra_blocked_cidrs: list[str] = Field(default_factory=list)
    """IPv4 ranges to block besides the private ones, if the site or the cluster uses public addresses."""
    extra_egress: list[Json] = Field(default_factory=list)
    """Further egress rules for the `Internet` mode, such as one for a proxy."""


class Component(Model):
    resources: Resources = Resources(requests={"cpu": "50m", "memory": "128Mi"}, limits={"memory": "1Gi"})
    """As in a container."""
    node_selector: dict[str, str] = Field(default_factory=dict)
    """As in a pod."""
    affinity: Json = Field(default_factory=dict)
    """As in a pod."""
    tolerations: list[Toleration] = [  # noqa: RUF012
        Toleration(
            key=f"node.kubernetes.io/{state}", operator="Exists", effect="NoExecute", toleration_seconds=30
        )
        for state in ("not-ready", "unreachable")
    ]
    """As in a pod. The default leaves a dead node after 30 s, not after Kubernetes' five minutes."""
    priority_class_name: str = ""
    """As in a pod. Empty means the chart's own `priorityClass`."""
    pod_annotations: dict[str, str] = Field(default_factory=dict)
    """Extra annotations."""


class Switch(Model):
    enabled: bool = False
    """Create it."""


class Monitoring(Model):
    service_monitor: Switch = Field(default_factory=Switch)
    """A ServiceMonitor for the Prometheus operator."""
    rules: Switch = Field(default_factory=Switch)
    """A PrometheusRule with the alerts."""
    dashboard: Switch = Field(default_factory=Switch)
    """A ConfigMap with the dashboard, for Grafana's sidecar."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Labels by which Prometheus selects the first two."""


class Values(Settings):
    proxy: Proxy = Field(default_factory=Proxy)
    """For reaching Codabench and its storage. Programs have `runs.proxy`."""
    ca_bundle: CaBundle = Field(default_factory=CaBundle)
    """Authorities to trust besides the system's, for the broker, the API, the storage and the websocket."""
    network_policy: NetworkPolicy = Field(default_factory=NetworkPolicy)
    """What the `Internet` mode allows."""
    monitoring: Monitoring = Field(default_factory=Monitoring)
    """Objects for Prometheus and Grafana."""
    crds: Crds = Field(default_factory=Crds)
    """The Submission CRD."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """Of the three services."""
    extra_labels: dict[str, str] = Field(default_factory=dict)
    """For every object that the chart makes. Run pods have `runs.labels`."""
    priority_class: ServicePriority = Field(default_factory=ServicePriority)
    """For the controller, the gateway and the bridge."""
    controller: Component = Field(default_factory=Component)
    """The controller's pod."""
    gateway: Component = Field(default_factory=Component)
    """The gateway's pod."""
    bridge: Component = Field(default_factory=Component)
    """The bridge's pod, which exists only with a queue."""
