"""The sequence of `doctor` checks, which queries the cluster for them."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.doctor import claims, facts, gpus, site, trials
from codabench_operator.client.doctor.findings import Finding, Verdict, fail, ok, skip
from codabench_operator.client.identity import KEEP_THE_NAME
from codabench_operator.client.kubectl import Kubectl, is_ready, selector
from codabench_operator.client.tunnel import Tunnel
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError, Forbidden

CONNECT_SECONDS = 20  # A bridge that has just started gets this long to try its first connection.
TRIAL_SECONDS = 180


def check_cluster(kubectl: Kubectl, image: str | None, timeout: int | None) -> Iterator[Finding]:
    """Yields each finding as soon as it is made. Without `timeout` there are no trial runs."""
    try:
        groups = facts.api_groups(kubectl)
    except CliError as error:
        yield fail("cluster", str(error), "Choose a cluster that answers, with --context or --kubeconfig.")
        return
    if not any(each["groupVersion"] == names.API_VERSION for group in groups for each in group["versions"]):
        yield fail("crd", f"{names.API_VERSION} is not served", "Install the chart with crds.install=true.")
        return
    yield ok("crd", f"{names.API_VERSION} is served")
    with ThreadPoolExecutor(1) as pool:
        login = pool.submit(_login, kubectl)
        yield from _run_check("release", lambda: _check_release(kubectl, image, timeout), needed=True)
        yield from _run_check("login", lambda: [login.result()])


def _check_release(kubectl: Kubectl, image: str | None, timeout: int | None) -> Iterator[Finding]:
    maps = kubectl.items("configmaps", f"--selector={selector('settings')}")
    if len(maps) != 1:
        message = f"namespace {kubectl.namespace()} has {len(maps) or 'no'} releases of codabench-operator"
        if maps:
            yield fail("release", message, "Keep one release per namespace.")
        else:
            yield fail("release", message, "Name its namespace with -n, or install the chart.")
        return
    settings = Settings.model_validate_json(maps[0]["data"]["settings.json"])

    ready = set()
    for component in ("controller", "gateway", *(["bridge"] if settings.queues else [])):
        pods = kubectl.items("pods", f"--selector={selector(component)}")
        if any(map(is_ready, pods)):
            ready.add(component)
        yield site.service(kubectl, component, pods)

    yield from _run_check("workspaces", lambda: [site.workspaces(settings, kubectl.items("storageclasses"))])
    yield from _run_check("archive", lambda: [_archive(kubectl, settings, reachable="gateway" in ready)])
    node_findings = list(_run_check("gpus", lambda: _nodes(kubectl, settings)))
    yield from node_findings
    unusable: list[set[str]] = []
    yield from _run_check("claims", lambda: _claims(kubectl, settings, unusable))
    if "bridge" in ready:
        yield from _run_check("queues", lambda: site.queues(settings, queue_states(kubectl)))
    else:
        yield skip("queues", "needs the bridge" if settings.queues else "none is configured")

    if timeout is None or not {"controller", "gateway"} <= ready:
        why = "needs the controller and the gateway" if timeout else "turned off"
        yield from (skip("trial run", why), skip("network", why))
        return
    trial_image = image or settings.image.name
    with_gpus = all(finding.verdict is not Verdict.FAIL for finding in node_findings)
    yield from _run_check(
        "trial run",
        lambda: trials.run(kubectl, settings, trial_image, timeout, with_gpus=with_gpus, unusable=unusable),
    )


def _run_check(
    check: str, findings: Callable[[], Iterable[Finding]], *, needed: bool = False
) -> Iterator[Finding]:
    """Turns an error in one check into a finding, so that the other checks still run."""
    try:
        yield from findings()
    except Forbidden as error:
        yield fail(check, str(error), "Run doctor as a user who may.") if needed else skip(check, str(error))
    except CliError as error:
        yield fail(check, str(error), "Remove the cause that this message names, then run doctor again.")


def _login(kubectl: Kubectl) -> Finding:
    first, second = kubectl.user(), kubectl.user(fresh=True)
    if first != second:
        return fail("login", f"your name changes with each call: {first}, then {second}", KEEP_THE_NAME)
    return ok("login", f"{first}, in {kubectl.whereabouts()}")


def _archive(kubectl: Kubectl, settings: Settings, *, reachable: bool) -> Finding:
    if reachable:
        with ArchiveClient(kubectl) as archive:
            return site.archive_space(archive.space())
    if name := settings.archive.existing_claim:
        claim = kubectl.get("pvc", name)
    else:
        claim = next(iter(kubectl.items("pvc", f"--selector={selector('archive')}")), None)
    if finding := site.archive_claim(kubectl, claim):
        return finding
    if events := kubectl.items("events", "--field-selector=reason=ArchiveUnwritable"):
        latest = max(events, key=lambda event: str(event["lastTimestamp"]))
        fix = "Make the volume writable. The gateway then goes on by itself."
        return fail("archive", latest["message"], fix)
    return skip("archive", "needs the gateway")


def _nodes(kubectl: Kubectl, settings: Settings) -> Iterator[Finding]:
    nodes = kubectl.items("nodes")
    yield from gpus.check(settings, nodes, autoscaled=facts.has_autoscaler(kubectl))
    yield from site.architectures(settings, nodes)


def _claims(kubectl: Kubectl, settings: Settings, unusable: list[set[str]]) -> Iterator[Finding]:
    """Adds to `unusable` each set of claims with which a trial would only wait."""
    configured = claims.configured(settings)
    volumes = {}
    nodes = kubectl.items("nodes") if configured else []
    for name in configured:
        claim = kubectl.get("pvc", name)
        if not claim:
            unusable.append({name})
        elif (bound_to := claim["spec"].get("volumeName")) and (volume := kubectl.get("pv", bound_to)):
            volumes[name] = volume
        yield claims.access_modes(name, claim, volumes.get(name), len(nodes))
    for group, finding in claims.apart(settings, volumes, nodes):
        unusable.append(group)
        yield finding


def queue_states(kubectl: Kubectl) -> dict[str, Json]:
    with Tunnel(kubectl, "bridge") as bridge:
        deadline = time.monotonic() + CONNECT_SECONDS
        while True:
            states = dict(bridge.json("/v1/queues"))
            has_tried = all(state["connected"] or state["error"] for state in states.values())
            if has_tried or time.monotonic() > deadline:
                return states
            time.sleep(0.5)
