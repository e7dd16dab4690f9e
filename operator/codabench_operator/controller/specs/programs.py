"""The container of one program: its image, its variables and its resources."""

from codabench_operator import protocol
from codabench_operator.api.base import Json
from codabench_operator.api.image_names import complete_image_name
from codabench_operator.api.policy import NetworkMode
from codabench_operator.api.spec import PullPolicy
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.specs.mounts import shim_folder
from codabench_operator.protocol import Role, Stage
from codabench_operator.rules import env
from codabench_operator.rules.resources import resources_of


def program_container(
    submission: Submission, stage: Stage, role: Role, settings: Settings, mounts: list[Json]
) -> Json:
    resources = resources_of(submission, role, settings)
    variables = {it["name"]: it for it in plain_env(_own_variables(submission, stage, settings))}
    for it in env.variables(submission, stage, role, settings):
        variables[it.name] = it.dump() if it.value_from else plain_env({it.name: it.value or ""})[0]
    if not any(name.startswith("nvidia.com/") for name in resources["limits"]):
        # CUDA images set `all`, which would take every GPU of the node.
        variables["NVIDIA_VISIBLE_DEVICES"] = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}
    else:  # The device plugin's own value must stand.
        variables.pop("NVIDIA_VISIBLE_DEVICES", None)

    image, pull_policy = _image(submission, stage, role, settings)
    shim = shim_folder(submission, stage, role)
    keeps_entrypoint = not (submission.spec.entrypoint or submission.has_own_image(role) or role == "models")
    return {
        "name": role,
        "image": complete_image_name(image),
        "imagePullPolicy": pull_policy,
        "args" if keeps_entrypoint else "command": [f"{shim}/busybox", "sh", f"{shim}/shim.sh"],
        "workingDir": protocol.APP_PROGRAM,
        "env": list(variables.values()),
        "resources": resources,
        "securityContext": unprivileged(),
        "volumeMounts": mounts,
    }


def _own_variables(submission: Submission, stage: Stage, settings: Settings) -> dict[str, str]:
    proxy = settings.runs.proxy
    values = {"PYTHONUNBUFFERED": "1"}
    if submission.spec.dialect:  # Codabench's own worker sets these even when it has no proxy.
        values |= {"http_proxy": "", "https_proxy": ""}
    if settings.network_mode(submission, stage) is not NetworkMode.NONE:
        proxies = {"http_proxy": proxy.http, "https_proxy": proxy.https, "no_proxy": proxy.no_proxy}
        for name, value in proxies.items():
            if value:
                values[name] = values[name.upper()] = value
    elif stage is not Stage.SETUP:
        values["PIP_RETRIES"] = "0"  # Without a network, pip should fail at once.
    if settings.restricted:
        values["HOME"] = "/tmp"  # The image has no home folder for this user.
    return values


def _image(
    submission: Submission, stage: Stage, role: Role, settings: Settings
) -> tuple[str, PullPolicy | None]:
    if role == "models":
        return settings.image.name, settings.image.pull_policy
    image, pins = submission.image(role), submission.pins
    if submission.has_own_image(role):
        if pins and pins.image_digest:
            image = f"{image.partition('@')[0]}@{pins.image_digest}"
        return image, "Always"  # The registry must vouch for it each time, whatever the node has.
    if submission.status.stages[stage].refreshes_image:
        return image, "Always"
    given = submission.spec.image_pull_policy or settings.defaults.image_pull_policy
    return image, given or ("IfNotPresent" if submission.spec.dialect else None)


def unprivileged() -> Json:
    return {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def plain_env(values: dict[str, str]) -> list[Json]:
    """Returns variables in whose values the kubelet expands nothing."""
    return [{"name": name, "value": value.replace("$", "$$")} for name, value in values.items()]
