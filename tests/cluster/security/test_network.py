"""What a program can reach in each mode, and who can reach it."""

import ipaddress

import pytest

from tests.cluster.security.conftest import PROXY
from tests.cluster.security.hostile import TOOLS, code, findings, gateway_address, pod_in_phase, start_pod
from tests.support.specs import spec
from tests.support.waiting import eventually

LISTEN = "import socket, threading; server = socket.create_server(('', 8000)); threading.Event().wait()"
EXPLORE = r"""
server = socket.create_server(('', 8000))
def asks_dns():
    query = b'\0\1\1\0\0\1' + bytes(6) + b''.join(bytes([len(it)]) + it.encode() for it in NAME.split('.'))
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(2)
        udp.sendto(query + b'\0\1\0\1', (DNS, 53))
        udp.recv(512)
until(lambda: reached({'gateway': TARGETS['gateway']}) and not reached({'probe': TARGETS['probe']}))
with ThreadPoolExecutor() as pool:
    dns, resolves = pool.submit(works, asks_dns), pool.submit(works, socket.gethostbyname, NAME)
    report(
        reached=reached(TARGETS),
        dns=[dns.result(), resolves.result()],
        proxies={name: value for name, value in os.environ.items() if name.lower().endswith('_proxy')},
    )
forever()
"""


@pytest.fixture(scope="module")
def targets(site, storage, cluster):
    start_pod(site, "bystander", LISTEN)
    port, gateway = int(storage.base.rpartition(":")[2]), gateway_address(site)
    return {
        "gateway": (gateway, 8080),
        "probe": (gateway, 8081),
        "metrics": (site.pod("gateway")["status"]["podIP"], 9090),
        "private": (cluster.host_address, port),
        "public": (cluster.public_address, port),
        "pod": (pod_in_phase(site, "bystander", "Running")["status"]["podIP"], 8000),
    }


@pytest.fixture(scope="module")
def runs(site, targets, cluster):
    name = f"codabench-gateway.{site.namespace}.svc.cluster.local."
    explore = code(EXPLORE, TARGETS=targets, DNS=cluster.dns_address, NAME=name)
    runs = {mode: site.submit(spec(explore, network={"mode": mode})) for mode in ("None", "Internet")}
    yield runs
    for run in runs.values():
        run.patch(cancelled=True)


def reached_from(site, pod, targets, *options):
    script = f"{TOOLS}\nprint(*reached({targets!r}))"
    return site.kubectl("exec", pod, *options, "--", "python", "-c", script).split()


def test_none_allows_only_the_gateway_and_no_dns(runs):
    assert findings(runs["None"], "ingestion") == {
        "reached": ["gateway"],
        "dns": [False, False],
        "proxies": {},
    }


def test_internet_allows_public_addresses_and_dns_but_nothing_private(runs):
    found = findings(runs["Internet"], "ingestion")
    assert (found["reached"], found["dns"]) == (["gateway", "public"], [True, True])


def test_a_pod_without_the_policy_reaches_what_programs_cannot(site, targets):
    assert reached_from(site, "bystander", targets) == sorted(targets.keys() - {"gateway"})


def test_internet_gives_programs_the_proxy_settings(runs):
    expected = {"http_proxy": PROXY["http"], "https_proxy": PROXY["https"], "no_proxy": PROXY["noProxy"]}
    expected["no_proxy"] += ",127.0.0.1"  # A program calls its services there.
    found = findings(runs["Internet"], "ingestion")["proxies"]
    assert found == expected | {name.upper(): value for name, value in expected.items()}


def test_nothing_may_connect_to_a_run_pod(runs, site):
    for run in runs.values():
        findings(run, "ingestion")
    pods = {mode: run.pod("ingestion") for mode, run in runs.items()}
    listeners = {
        mode: (eventually(lambda run=run: run.pod("ingestion")["status"].get("podIP")), 8000)
        for mode, run in runs.items()
    }
    assert reached_from(site, "bystander", listeners) == []
    # A pod reaches itself, so the listener is there, and does not reach the other.
    assert reached_from(site, pods["Internet"]["metadata"]["name"], listeners, "-c", "ingestion") == [
        "Internet"
    ]


@pytest.mark.parametrize(
    "address",
    [
        "10.1.2.3",
        "172.31.0.1",
        "192.168.1.1",
        "100.100.100.200",
        "169.254.169.254",
        "168.63.129.16",
        "192.0.0.192",
    ],
)
def test_the_internet_policy_leaves_out_private_and_metadata_addresses(site, address):
    """Only reads the policy: nothing is sent to these addresses."""
    rules = site.api.get("networkpolicies", "codabench-internet")["spec"]["egress"]
    every_port = [rule for rule in rules if {port["port"] for port in rule.get("ports", ())} != {53}]
    (block,) = [peer["ipBlock"] for rule in every_port for peer in rule["to"] if "ipBlock" in peer]
    assert any(ipaddress.ip_address(address) in ipaddress.ip_network(cidr) for cidr in block["except"])
