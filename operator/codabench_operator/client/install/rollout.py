"""Applies a plan, and keeps a new queue's entries on its broker until the site is known to work."""

import time
from collections.abc import Callable
from contextlib import suppress

from codabench_operator.admin_api.control import Control
from codabench_operator.api.base import Json
from codabench_operator.client.actions import Actions
from codabench_operator.client.doctor import checks, facts
from codabench_operator.client.install import state as states
from codabench_operator.client.install.choices import Leaves, nested
from codabench_operator.client.install.helm import Helm
from codabench_operator.client.install.plan import Plan
from codabench_operator.client.kubectl import Kubectl, selector
from codabench_operator.errors import CliError

START_SECONDS = 300
POLL_SECONDS = 1
HOLD = "Held by `install` until the site passes its checks."

_RELEASE = "--selector=app.kubernetes.io/name=codabench-operator"
_STUCK = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CrashLoopBackOff")


def apply(kubectl: Kubectl, state: states.State, plan: Plan) -> None:
    helm = Helm(kubectl, state.release)
    if not kubectl.get("namespace", kubectl.namespace()):
        kubectl.run("create", "namespace", kubectl.namespace())
    # The bridge gets a new queue's URL only once that queue is held.
    secrets = {key: value for key, value in plan.secrets.items() if key != plan.new_broker}
    states.write(kubectl, secrets, state.record)
    plan.file.save()
    try:
        helm.upgrade(plan.file.path, plan.hidden)
    except CliError:
        # A failed upgrade may have stored its values, which must not pass for ones that were set with Helm.
        with suppress(CliError):
            if (values := helm.values()) != state.values:
                _record(kubectl, plan, secrets, values)
        raise
    if plan.new_broker:
        Actions(kubectl).pause(plan.queue, HOLD, intake=True)
    _record(kubectl, plan, plan.secrets, helm.values())

    changed = {key for key in state.secrets | plan.secrets if state.secrets.get(key) != plan.secrets.get(key)}
    if state.values is not None and (changed := changed - {plan.new_broker}):
        has_new_proxy = any(key.endswith("_proxy") for key in changed)
        for component in ("bridge", "gateway") if has_new_proxy else ("bridge",):
            kubectl.run("rollout", "restart", "deployments", f"--selector={selector(component)}")


def wait(kubectl: Kubectl, plan: Plan) -> None:
    """Waits until the services run or cannot start. `doctor` then says which it is."""
    _poll(lambda: _has_settled(kubectl), START_SECONDS)
    if plan.new_broker:  # The bridge may have tried to connect before it had the URL.
        with suppress(CliError):
            _poll(lambda: checks.queue_states(kubectl)[plan.queue]["connected"], checks.CONNECT_SECONDS)


def control(kubectl: Kubectl) -> Control:
    return Control.read(kubectl.release_object("configmaps", "control").get("data", {}))


def release_queues(kubectl: Kubectl) -> None:
    """Ends the holds of `install`. A queue that the host has paused as well is theirs to resume."""
    orders = control(kubectl)
    for queue, order in orders.intake_pauses.items():
        if order.message == HOLD and queue not in orders.pauses:
            Actions(kubectl).resume(queue)


def _record(kubectl: Kubectl, plan: Plan, secrets: dict[str, str], values: Leaves) -> None:
    in_file = plan.file.values()
    plan.record.release = nested({key: it for key, it in values.items() if key in in_file})
    states.write(kubectl, secrets, plan.record)


def _has_settled(kubectl: Kubectl) -> bool:
    deployments = kubectl.items("deployments", _RELEASE)
    if not all(_has_new_pods(it, "updatedReplicas") for it in deployments):
        return False
    if all(_has_new_pods(it, "readyReplicas") for it in deployments):
        return True
    pods = kubectl.items("pods", f"{_RELEASE},app.kubernetes.io/component in (controller,gateway,bridge)")
    return any(wait.get("reason") in _STUCK for pod in pods for wait in facts.container_waits(pod))


def _has_new_pods(deployment: Json, count: str) -> bool:
    status = deployment.get("status", {})
    is_current = status.get("observedGeneration") == deployment["metadata"]["generation"]
    wanted = deployment["spec"]["replicas"]
    return bool(is_current and status.get(count, 0) == status.get("replicas", 0) == wanted)


def _poll(condition: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
