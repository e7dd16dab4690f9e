"""The values that suit a cluster."""

from ipaddress import ip_network

from codabench_operator.api.base import Json
from codabench_operator.api.spec import Resources
from codabench_operator.client.doctor import site
from codabench_operator.client.doctor.findings import Verdict
from codabench_operator.client.install import placement, sizing
from codabench_operator.client.install.choices import Choices, Leaves, nested
from codabench_operator.client.install.survey import Survey
from codabench_operator.config.sections import Defaults, WorkspaceSettings
from codabench_operator.config.settings import Settings
from codabench_operator.config.values import Values

_METADATA_ADDRESS = "169.254.169.254"


def choose(survey: Survey, wanted_gpu: str | None, own: Leaves) -> Choices:
    """`own` has the values that the host has set, to which the others are fitted."""
    choices = Choices()
    defaults = Defaults.model_validate(nested(own).get("defaults", {}))
    nodes, gpu = placement.choose(choices, survey, wanted_gpu, defaults.placement)
    if nodes:
        is_set = "resources" in defaults.ingestion.model_fields_set
        sizing.choose(choices, survey, nodes, gpu, defaults.ingestion.resources if is_set else Resources())
    _storage(choices, survey, own)
    _users(choices, survey)
    _name_servers(choices, survey)
    _public_addresses(choices, survey)
    return choices


def _storage(choices: Choices, survey: Survey, own: Leaves) -> None:
    def verdict(name: str) -> Verdict:
        settings = Settings(workspace=WorkspaceSettings(storage_class_name=name))
        return site.workspaces(settings, survey.storage_classes).verdict

    names = sorted(
        it["metadata"]["name"]
        for it in survey.storage_classes
        if it.get("provisioner") != "kubernetes.io/no-provisioner"
    )
    workspace, archive = ("workspace", "storageClassName"), ("archive", "storageClassName")
    # The empty name is the cluster's default, which wins a tie.
    best = min(["", *names], key=lambda name: list(Verdict).index(verdict(name)))
    if verdict(best) is Verdict.FAIL:
        if workspace not in own:
            choices.obstacles.append("No StorageClass makes volumes. Install a volume provisioner.")
    elif not best:
        choices.notes.append("Workspaces and the archive use the cluster's default StorageClass.")
    elif verdict("") is Verdict.FAIL:
        for key in (workspace, archive):
            choices.add(key, best, "The cluster has no default StorageClass.")
    else:
        choices.add(workspace, best, "Unlike the default, it binds on first use and deletes its volumes.")


def _users(choices: Choices, survey: Survey) -> None:
    has_range = "openshift.io/sa.scc.uid-range" in survey.namespace.get("annotations", {})
    if has_range or "security.openshift.io" in survey.api_groups:
        choices.add(("assignedUids",), True, "OpenShift chooses each pod's uid.")
    elif survey.namespace.get("labels", {}).get("pod-security.kubernetes.io/enforce") == "restricted":
        choices.add(("runs", "restricted"), True, "The namespace enforces Pod Security `restricted`.")


def _name_servers(choices: Choices, survey: Survey) -> None:
    if not survey.name_servers:
        choices.notes.append("No kubelet told its name server, so programs may ask only the usual ones.")
        return
    if _METADATA_ADDRESS in survey.name_servers:
        choices.notes.append(
            f"The name server is at {_METADATA_ADDRESS}, which also serves the node's credentials, so it "
            "stays closed. If your network plugin can open port 53 alone, use networkPolicy.extraEgress."
        )
        return
    peers = [peer for address in survey.name_servers for peer in _peers(address, survey)]
    if all(map(_is_allowed_by_default, peers)):
        choices.notes.append("The chart's defaults let programs ask the cluster's name server.")
    else:
        choices.add(("networkPolicy", "dns"), peers, "The name server that the kubelet gives to pods.")


def _peers(address: str, survey: Survey) -> list[Json]:
    """Returns the NetworkPolicy peers that answer at a name server's address."""
    block = {"ipBlock": {"cidr": str(ip_network(address))}}
    service = next((it for it in survey.services if address in it["spec"].get("clusterIPs", ())), None)
    if not (service and service["spec"].get("selector")):
        return [block]
    pods = {
        "namespaceSelector": {
            "matchLabels": {"kubernetes.io/metadata.name": service["metadata"]["namespace"]}
        },
        "podSelector": {"matchLabels": service["spec"]["selector"]},
    }
    # NodeLocal DNSCache can take over the Service's address on each node.
    has_cache = any(
        pod["spec"].get("hostNetwork")
        and pod["metadata"].get("labels", {}).get("k8s-app") == "node-local-dns"
        for pod in survey.system_pods
    )
    return [pods, block] if has_cache else [pods]


def _is_allowed_by_default(peer: Json) -> bool:
    def labels(it: Json) -> Json:
        return dict(it.get("podSelector", {}).get("matchLabels", {}))

    return any(
        all(usual.get(part) == peer.get(part) for part in ("ipBlock", "namespaceSelector"))
        and labels(usual).items() <= labels(peer).items()
        for usual in Values().network_policy.dns
    )


def _public_addresses(choices: Choices, survey: Survey) -> None:
    """The `Internet` mode would take a node with a public address for a part of the internet."""
    networks = set()
    for node in survey.nodes:
        addresses = [it["address"] for it in node["status"].get("addresses", ()) if it["type"].endswith("IP")]
        networks |= {ip_network(it, strict=False) for it in addresses + node["spec"].get("podCIDRs", [])}
    if public := sorted(str(it) for it in networks if it.version == 4 and it.is_global):
        reason = "The nodes' public addresses. Add your site's other ranges."
        choices.add(("networkPolicy", "extraBlockedCidrs"), public, reason)
