from typing import Any

import pytest

from devcluster.native.policy_rules import ENFORCE_LABEL, NO_RULES, Endpoint, compile_rules, selects

NAMESPACES = {"runs": {ENFORCE_LABEL: "true"}, "tools": {"team": "ops"}, "off": {ENFORCE_LABEL: "false"}}
WEB = Endpoint("10.0.0.1", "runs", {"app": "web"}, [{"name": "http", "containerPort": 8000}])
JOB = Endpoint("10.0.0.2", "runs", {"app": "job"})
OTHER_WEB = Endpoint("10.0.0.3", "tools", {"app": "web"}, [{"name": "http", "containerPort": 9000}])
OTHER_JOB = Endpoint("10.0.0.4", "off", {"app": "job"})
PODS = [WEB, JOB, OTHER_WEB, OTHER_JOB]


def policy(*types: str, namespace: str = "runs", **spec: Any) -> dict[str, Any]:
    return {"metadata": {"namespace": namespace}, "spec": {"podSelector": {}, "policyTypes": types, **spec}}


def chain(name: str, *policies: dict[str, Any]) -> list[str]:
    body = compile_rules(NAMESPACES, PODS, policies).split(f"chain {name} {{\n")[1].split("\n  }")[0]
    return [" ".join(line.split()) for line in body.splitlines()]


def job_may_send(rule: dict[str, Any]) -> set[str]:
    *allowed, last = chain("egress_10_0_0_2", policy("Egress", egress=[rule]))
    assert last == "drop"
    return {line.removesuffix("return").strip() for line in allowed} - {"ip daddr 10.0.0.2"}


@pytest.mark.parametrize("namespace", ["tools", "off"])
def test_a_namespace_that_did_not_opt_in_is_left_open(namespace: str) -> None:
    assert compile_rules(NAMESPACES, PODS, [policy("Ingress", "Egress", namespace=namespace)]) == NO_RULES


def test_replies_pass_and_only_selected_pods_and_directions_are_isolated() -> None:
    assert chain("forward", policy("Ingress", podSelector={"matchLabels": {"app": "web"}}))[1:] == [
        "ct state established,related accept",
        "ip daddr 10.0.0.1 jump ingress_10_0_0_1",
    ]


def test_a_policy_without_rules_drops_all_but_the_pod_itself() -> None:
    assert chain("ingress_10_0_0_1", policy("Ingress")) == ["ip saddr 10.0.0.1 return", "drop"]


def test_policies_add_up() -> None:
    rules = chain("egress_10_0_0_2", policy("Egress"), policy("Egress", egress=[{"ports": [{"port": 53}]}]))
    assert "tcp dport 53 return" in rules


def test_rules_of_a_type_that_the_policy_does_not_list_are_ignored() -> None:
    assert "return" not in chain("egress_10_0_0_2", policy("Egress"), policy("Ingress", egress=[{}]))


@pytest.mark.parametrize(
    ("peer", "expected"),
    [
        ({"podSelector": {"matchLabels": {"app": "web"}}}, {"ip daddr { 10.0.0.1 }"}),
        ({"podSelector": {}}, {"ip daddr { 10.0.0.1, 10.0.0.2 }"}),
        ({"podSelector": {"matchLabels": {"app": "none"}}}, set()),
        ({"namespaceSelector": {"matchLabels": {"team": "ops"}}}, {"ip daddr { 10.0.0.3 }"}),
        (
            {"namespaceSelector": {}, "podSelector": {"matchLabels": {"app": "web"}}},
            {"ip daddr { 10.0.0.1, 10.0.0.3 }"},
        ),
        (
            {"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8", "192.168.1.1/16"]}},
            {"ip daddr 0.0.0.0/0 ip daddr != 10.0.0.0/8 ip daddr != 192.168.0.0/16"},
        ),
        ({"ipBlock": {"cidr": "::/0", "except": ["fc00::/7"]}}, set()),
    ],
)
def test_peers(peer: dict[str, Any], expected: set[str]) -> None:
    assert job_may_send({"to": [peer]}) == expected


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ([], {""}),
        ([{"port": 53, "protocol": "UDP"}, {"port": 80}], {"udp dport 53", "tcp dport 80"}),
        ([{"port": 80, "endPort": 90}], {"tcp dport 80-90"}),
        ([{"protocol": "UDP"}], {"meta l4proto udp"}),
        ([{"port": "http"}], {"ip daddr 10.0.0.1 tcp dport 8000", "ip daddr 10.0.0.3 tcp dport 9000"}),
        ([{"port": "http", "protocol": "UDP"}], set()),
    ],
)
def test_ports(ports: list[dict[str, Any]], expected: set[str]) -> None:
    assert job_may_send({"ports": ports}) == expected


def test_a_named_port_honours_an_ip_blocks_exceptions() -> None:
    peer = {"ipBlock": {"cidr": "10.0.0.0/24", "except": ["10.0.0.1/32"]}}
    assert job_may_send({"to": [peer], "ports": [{"port": "http"}]}) == {"ip daddr 10.0.0.3 tcp dport 9000"}


def test_a_named_ingress_port_is_the_receivers_own() -> None:
    named = policy("Ingress", ingress=[{"ports": [{"port": "http"}]}])
    assert "tcp dport 8000 return" in chain("ingress_10_0_0_1", named)
    assert chain("ingress_10_0_0_2", named) == ["ip saddr 10.0.0.2 return", "drop"]


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("In", [True, False, False]),
        ("NotIn", [False, True, True]),
        ("Exists", [True, True, False]),
        ("DoesNotExist", [False, False, True]),
    ],
)
def test_match_expressions(operator: str, expected: list[bool]) -> None:
    selector = {"matchExpressions": [{"key": "app", "operator": operator, "values": ["web"]}]}
    assert [selects(selector, labels) for labels in ({"app": "web"}, {"app": "job"}, {})] == expected


def test_the_script_does_not_depend_on_the_order_of_its_inputs() -> None:
    policies = [policy("Egress", egress=[{"to": [{"namespaceSelector": {}}]}]), policy("Egress", egress=[{}])]
    assert compile_rules(NAMESPACES, PODS, policies) == compile_rules(NAMESPACES, PODS[::-1], policies[::-1])
