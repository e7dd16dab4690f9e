"""Compiles NetworkPolicies to an nftables script. Pure, and IPv4 only like the cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import Any

ENFORCE_LABEL = "codabench.org/enforce-network-policy"

Object = Mapping[str, Any]
Labels = Mapping[str, str]

# Declaring the table first lets the deletion succeed when there is none. nft applies a script atomically.
NO_RULES = "table ip network_policy\ndelete table ip network_policy\n"


@dataclass(frozen=True)
class Endpoint:
    """A pod that has an address."""

    address: str
    namespace: str
    labels: Labels = field(default_factory=dict)
    # As in a container's `ports`.
    ports: Sequence[Object] = ()


@dataclass(frozen=True)
class _Direction:
    policy_type: str
    rules_key: str
    peers_key: str
    own_address: str
    peer_address: str


_EGRESS = _Direction("Egress", "egress", "to", own_address="ip saddr", peer_address="ip daddr")
_INGRESS = _Direction("Ingress", "ingress", "from", own_address="ip daddr", peer_address="ip saddr")


def is_enforced(namespace_labels: Labels) -> bool:
    return namespace_labels.get(ENFORCE_LABEL) == "true"


def selects(selector: Object, labels: Labels) -> bool:
    return all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items()) and all(
        _holds(expression, labels) for expression in selector.get("matchExpressions", ())
    )


def compile_rules(
    namespaces: Mapping[str, Labels], endpoints: Sequence[Endpoint], policies: Sequence[Object]
) -> str:
    """A script that replaces a node's rules. Policies are as the API server returns them.

    The forward hook runs after kube-proxy's address translation, so it sees the pod behind a Service.
    What a node itself sends, such as a probe, does not pass that hook.
    """
    endpoints = sorted(endpoints, key=lambda endpoint: endpoint.address)
    jumps: list[str] = []
    chains: list[str] = []
    for pod in endpoints:
        if not is_enforced(namespaces.get(pod.namespace, {})):
            continue
        specs = [
            policy["spec"]
            for policy in policies
            if policy["metadata"]["namespace"] == pod.namespace
            and selects(policy["spec"].get("podSelector", {}), pod.labels)
        ]
        for direction in (_EGRESS, _INGRESS):
            isolating = [spec for spec in specs if direction.policy_type in spec["policyTypes"]]
            if not isolating:
                continue
            # A pod may always reach itself, which through a Service means passing the hook.
            allowed = {f"{direction.peer_address} {pod.address}"}
            for spec in isolating:
                for rule in spec.get(direction.rules_key, ()):
                    allowed.update(_matches(rule, direction, pod, namespaces, endpoints))
            name = f"{direction.rules_key}_{pod.address.replace('.', '_')}"
            jumps.append(f"{direction.own_address} {pod.address} jump {name}")
            # `return` rather than `accept`: the other end's policies have their say too.
            chains.append(_chain(name, [*(f"{match} return".strip() for match in sorted(allowed)), "drop"]))
    if not jumps:
        return NO_RULES
    hook = ["type filter hook forward priority -10; policy accept;", "ct state established,related accept"]
    return f"{NO_RULES}table ip network_policy {{\n{''.join(chains)}{_chain('forward', hook + jumps)}}}\n"


def _holds(expression: Object, labels: Labels) -> bool:
    value = labels.get(expression["key"])
    match expression["operator"]:
        case "In":
            return value in expression["values"]
        case "NotIn":
            return value not in expression["values"]
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case operator:
            raise ValueError(f"unknown selector operator {operator!r}")


def _matches(
    rule: Object,
    direction: _Direction,
    pod: Endpoint,
    namespaces: Mapping[str, Labels],
    endpoints: Sequence[Endpoint],
) -> Iterator[str]:
    """One nftables match for each pairing of a rule's peers and ports."""
    peers: list[Object | None] = rule.get(direction.peers_key) or [None]
    for peer in peers:
        members = [other for other in endpoints if _includes(peer, other, pod.namespace, namespaces)]
        addresses = _address_match(peer, members, direction.peer_address)
        if addresses is None:
            continue
        if not rule.get("ports"):
            yield addresses
        for port in rule.get("ports", ()):
            protocol, number = port.get("protocol", "TCP"), port.get("port")
            if number is None:
                yield f"{addresses} meta l4proto {protocol.lower()}"
            elif isinstance(number, int):
                span = f"{number}-{port['endPort']}" if port.get("endPort", number) > number else number
                yield f"{addresses} {protocol.lower()} dport {span}"
            elif direction is _INGRESS:
                yield from (f"{addresses} {match}" for match in _named_port(pod, number, protocol))
            else:
                # A name means whatever number each receiving pod gives it.
                for other in members:
                    for match in _named_port(other, number, protocol):
                        yield f"ip daddr {other.address} {match}"


def _includes(peer: Object | None, other: Endpoint, namespace: str, namespaces: Mapping[str, Labels]) -> bool:
    if peer is None:
        return True
    if block := peer.get("ipBlock"):
        return _within(other, block["cidr"]) and not any(
            _within(other, cidr) for cidr in block.get("except", ())
        )
    if "namespaceSelector" in peer:
        in_scope = selects(peer["namespaceSelector"], namespaces.get(other.namespace, {}))
    else:
        in_scope = other.namespace == namespace
    return in_scope and selects(peer.get("podSelector", {}), other.labels)


def _within(endpoint: Endpoint, cidr: str) -> bool:
    return ip_network(endpoint.address).overlaps(ip_network(cidr, strict=False))


def _address_match(peer: Object | None, members: Sequence[Endpoint], address: str) -> str | None:
    """Empty where every address matches, and None where none does."""
    if peer is None:
        return ""
    if block := peer.get("ipBlock"):
        network = ip_network(block["cidr"], strict=False)
        holes = [f"{address} != {ip_network(cidr, strict=False)}" for cidr in block.get("except", ())]
        return " ".join([f"{address} {network}", *holes]) if network.version == 4 else None
    return f"{address} {{ {', '.join(member.address for member in members)} }}" if members else None


def _named_port(pod: Endpoint, name: str, protocol: str) -> list[str]:
    return [
        f"{protocol.lower()} dport {port['containerPort']}"
        for port in pod.ports
        if (port.get("name"), port.get("protocol", "TCP")) == (name, protocol)
    ]


def _chain(name: str, rules: Sequence[str]) -> str:
    return f"  chain {name} {{\n" + "".join(f"    {rule}\n" for rule in rules) + "  }\n"
