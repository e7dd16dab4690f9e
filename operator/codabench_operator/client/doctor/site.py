"""The `doctor` checks that evaluate cluster objects and settings: services, storage, nodes and queues."""

from collections.abc import Iterator, Sequence

from codabench_operator.admin_api.history import Space
from codabench_operator.api.base import Json
from codabench_operator.api.names import ARCHITECTURE_LABEL
from codabench_operator.client.doctor import facts
from codabench_operator.client.doctor.findings import Finding, fail, ok, warn
from codabench_operator.client.kubectl import Kubectl, is_ready, selector
from codabench_operator.config.settings import Settings
from codabench_operator.reasons import size_text
from codabench_operator.rules.shared_queues import withholds_predictions

NEARLY_FULL = 0.85


def service(kubectl: Kubectl, component: str, pods: Sequence[Json]) -> Finding:
    if any(map(is_ready, pods)):
        return ok(component, "ready")
    if not pods:
        events = kubectl.hint("describe", "replicasets", f"--selector={selector(component)}")
        return fail(component, "has no pod", f"Check that its Deployment has one replica, then: {events}")
    name = pods[0]["metadata"]["name"]
    status = pods[0].get("status", {})
    unmet = [each for each in status.get("conditions", []) if each["status"] == "False"]
    cause: Json = next(iter(facts.container_waits(pods[0]) + unmet), {})
    reason = cause.get("reason", "")
    if "Image" in reason:
        fix = "Set image.repository and image.tag to what the nodes can pull, or add imagePullSecrets."
    elif reason in ("CrashLoopBackOff", "ContainersNotReady"):
        fix = f"Read its log: {kubectl.hint('logs', name)}"
    else:
        fix = f"Read its events: {kubectl.hint('describe', 'pod', name)}"
    return fail(component, f"pod {name} is not ready. {reason} {cause.get('message', '')}".strip(), fix)


def workspaces(settings: Settings, classes: Sequence[Json]) -> Finding:
    wanted = settings.workspace.storage_class_name
    default = "storageclass.kubernetes.io/is-default-class"
    if wanted:
        found = [each for each in classes if each["metadata"]["name"] == wanted]
    else:
        found = [each for each in classes if each["metadata"].get("annotations", {}).get(default) == "true"]
    if not found:
        known = ", ".join(each["metadata"]["name"] for each in classes)
        message = (
            f"there is no StorageClass {wanted}" if wanted else "the cluster has no default StorageClass"
        )
        if not known:
            return fail("workspaces", message, "Install a volume provisioner.")
        return fail("workspaces", message, f"Set workspace.storageClassName to one of: {known}.")
    chosen = max(found, key=lambda each: str(each["metadata"].get("creationTimestamp")))
    name = chosen["metadata"]["name"]
    if chosen.get("volumeBindingMode") != "WaitForFirstConsumer":
        return warn(
            "workspaces",
            f"StorageClass {name} binds at once, so a volume may land where the run cannot",
            "Set workspace.storageClassName to a class with volumeBindingMode: WaitForFirstConsumer.",
        )
    if chosen.get("reclaimPolicy") == "Retain":
        return warn(
            "workspaces",
            f"StorageClass {name} retains volumes, so every run leaves its data behind",
            "Set workspace.storageClassName to a class with reclaimPolicy: Delete.",
        )
    return ok("workspaces", f"StorageClass {name}")


def archive_claim(kubectl: Kubectl, claim: Json | None) -> Finding | None:
    if claim is None:
        fix = "Correct archive.existingClaim, or run helm upgrade."
        return fail("archive", "its claim does not exist", fix)
    name = claim["metadata"]["name"]
    phase = claim.get("status", {}).get("phase")
    if phase != "Bound":
        events = kubectl.hint("describe", "pvc", name)
        fix = f"Check archive.storageClassName against: {events}"
        return fail("archive", f"claim {name} is {phase}", fix)
    return None


def archive_space(space: Space) -> Finding:
    summary = (
        f"{size_text(space.free)} of {size_text(space.size)} free; "
        f"outputs use {size_text(space.output_bytes)} of {size_text(space.output_quota)}"
    )
    if space.size - space.free >= NEARLY_FULL * space.size:
        judge = warn if space.free >= 64 << 20 else fail
        return judge("archive", summary, "Enlarge the archive's claim, or set archive.retentionDays.")
    if space.output_bytes >= NEARLY_FULL * space.output_quota:
        return warn("archive", summary, "Raise archive.outputQuota, or set archive.retentionDays.")
    return ok("archive", summary)


def queues(settings: Settings, states: dict[str, Json]) -> Iterator[Finding]:
    for name, queue in settings.queues.items():
        check = f"queue {name}"
        state = states.get(name, {})
        if not state.get("connected"):
            where = f"queues.{name}.brokerUrl"
            if source := queue.broker_url_from:
                where = f"the key {source.secret_key_ref.key} of the Secret {source.secret_key_ref.name}"
            yield fail(
                check,
                f"not connected: {state.get('error') or 'the bridge is still trying'}",
                f"Compare {where} with the queue's page in Codabench, and let the bridge "
                "reach that host and port. For a private certificate authority, set caBundle.",
            )
            continue
        consumers = state.get("consumers") or 1
        summary = f"connected; messages waiting: {state.get('messages') or 0}, consumers: {consumers}"
        if consumers > 1 and withholds_predictions(settings, name):
            fix = "Stop the queue's other workers: they cannot score predictions that are not uploaded."
            yield warn(check, summary, fix)
        elif consumers > 1 and queue.datasets:
            fix = "Stop the queue's other workers: the stock worker would score entries on the placeholders."
            yield fail(check, summary, fix)
        else:
            yield ok(check, summary)


def architectures(settings: Settings, nodes: Sequence[Json]) -> Iterator[Finding]:
    placement = settings.defaults.placement
    labels = [node["metadata"].get("labels", {}) for node in facts.selected(nodes, placement)]
    found = sorted({it.get(ARCHITECTURE_LABEL, "unknown") for it in labels})
    if len(found) > 1 and not placement.affinity:
        yield warn(
            "nodes",
            f"runs may land on {' or '.join(found)}, and most competition images are built only for amd64",
            f"Add {ARCHITECTURE_LABEL}: amd64 to defaults.placement.nodeSelector.",
        )
