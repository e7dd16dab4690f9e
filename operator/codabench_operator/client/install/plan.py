"""Brings the values file up to date with the release, the worker's variables, the flags and the cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from codabench_operator.api.names import INSTALL_SECRET
from codabench_operator.client.install import cluster, helm, worker
from codabench_operator.client.install.choices import (
    Choices,
    Key,
    Leaves,
    is_secret,
    key_text,
    leaves,
    nested,
    value_text,
)
from codabench_operator.client.install.state import Record, State
from codabench_operator.client.install.survey import Survey
from codabench_operator.client.install.values_file import ValuesFile
from codabench_operator.config.sections import Image
from codabench_operator.errors import CliError
from codabench_operator.quantities import gpu_counts

DEFAULT_QUEUE = "main"


@dataclass(frozen=True)
class Request:
    """What the command line says. Each part that is None stays as it is."""

    variables: Mapping[str, str] | None = None
    broker_url: str | None = None
    image: str | None = None


@dataclass
class Plan:
    """The updated file, which is not saved yet, and all else that is needed to apply it."""

    file: ValuesFile
    record: Record
    secrets: dict[str, str]
    hidden: Leaves = field(default_factory=dict)  # These values of the release must not go in the file.
    queue: str = DEFAULT_QUEUE  # The request is for this queue.
    new_broker: str = ""  # This key of `secrets` has the URL of a queue that was not served before.
    folders: list[Path] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)


def make(file: ValuesFile, state: State, survey: Survey, request: Request) -> Plan:
    is_first = state.values is None and not file.is_from_install
    plan = Plan(file, (state.record or Record()).model_copy(), dict(state.secrets))
    file.validated()
    _keep_release(plan, state)
    _move_passwords(plan)
    had_gpu = _uses_gpu(file.values()) if plan.record.gpu is None else bool(plan.record.gpu)
    if request.broker_url:
        _attach(plan, state, request.broker_url)
    if request.variables is not None:
        _follow_variables(plan, request.variables)
    if request.image:
        _set_image(plan, request.image)
    else:
        _check_image(plan)
    has_switched = request.variables is not None and bool(plan.record.gpu) != had_gpu
    _follow_cluster(plan, survey, chooses=is_first or has_switched)
    return plan


def _keep_release(plan: Plan, state: State) -> None:
    """Copies to the file what was set with Helm, which an upgrade from the file alone would undo."""
    before = leaves(plan.record.release) if plan.file.values() else {}
    release = Choices()
    for key, value in (state.values or {}).items():
        if is_secret(key, value) and not _secret_key(key) and key not in before:
            plan.hidden[key] = value
            plan.notes.append(f"{key_text(key)} has a password, so it stays in the release alone.")
        else:
            release.add(key, value, "")
    # A key that the release has lost stays in the file, since a careless `helm upgrade` drops them all.
    _follow(plan, {key: it for key, it in before.items() if key in release.values}, release, "the release")


def _move_passwords(plan: Plan) -> None:
    for key, value in plan.file.values().items():
        if is_secret(key, value) and (name := _secret_key(key)):
            plan.secrets[name] = value
            for pointer, target in _reference(key, name).items():
                plan.file.set(pointer, target, "")
            plan.file.remove(key)
            plan.changes.append(f"{key_text(key)} moves to the Secret {INSTALL_SECRET}.")


def _secret_key(key: Key) -> str:
    """Returns the key in the Secret from which the chart can read this value, if it can."""
    match key:
        case "queues", queue, "brokerUrl":
            return f"broker-{queue}"
        case "proxy", "http" | "https" as scheme:
            return f"{scheme}_proxy"
    return ""


def _reference(key: Key, name: str) -> Leaves:
    if key[0] == "proxy":
        return {("proxy", "secretName"): INSTALL_SECRET}
    return leaves({"name": INSTALL_SECRET, "key": name}, (*key[:-1], "brokerUrlFrom", "secretKeyRef"))


def _attach(plan: Plan, state: State, url: str) -> None:
    sources = {
        name: queue.broker_url_from and queue.broker_url_from.secret_key_ref
        for name, queue in plan.file.validated().queues.items()
    }
    stored = {
        name: plan.secrets.get(it.key) if it and it.name == INSTALL_SECRET else None
        for name, it in sources.items()
    }
    plan.queue = _queue_for(url, stored)
    key, source = ("queues", plan.queue, "brokerUrl"), sources.get(plan.queue)
    if source and source.name != INSTALL_SECRET:
        plan.notes.append(
            f"The broker URL is not used, since the queue {plan.queue} has a Secret of its own."
        )
        return
    name = source.key if source else _secret_key(key)
    if not source:
        for pointer, target in _reference(key, name).items():
            plan.file.set(pointer, target, "This Secret has the broker URL." if pointer[-1] == "name" else "")
    if state.values is None or name not in plan.secrets:
        plan.new_broker = name
    if plan.secrets.get(name) != url:
        plan.changes.append(f"The Secret {INSTALL_SECRET} gets a new broker URL for the queue {plan.queue}.")
    plan.secrets[name] = url


def _queue_for(url: str, known: Mapping[str, str | None]) -> str:
    """Picks the queue that has this broker, or the only one if its broker is not known, or else the default.

    No other queue is pointed at a new broker, whose participants would then be scored on that queue's data.
    """
    for name, other in known.items():
        is_same = other and other.rpartition("@")[2] == url.rpartition("@")[2]
        if is_same or (not other and len(known) == 1):
            return name
    return DEFAULT_QUEUE


def _follow_variables(plan: Plan, variables: Mapping[str, str]) -> None:
    asked = worker.translate(variables, plan.queue)
    recorded = leaves(plan.record.env_file)
    before = {key: it for key, it in recorded.items() if key[0] != "queues" or key[1] == plan.queue}
    for key in (("proxy", "http"), ("proxy", "https")):
        name, url = _secret_key(key), asked.values.get(key)
        if is_secret(key, url):
            if plan.secrets.get(name) != url:
                plan.changes.append(f"The Secret {INSTALL_SECRET} gets a new {name}.")
            plan.secrets[name] = asked.values.pop(key)
            asked.add(
                ("proxy", "secretName"), INSTALL_SECRET, "This Secret has the proxy's URL, with its password."
            )
        elif ("proxy", "secretName") in before:
            plan.secrets.pop(name, None)
    # The folders may be gone once they are copied, or be on another machine.
    asked.values |= {key: value for key, value in before.items() if key[2:3] == ("volumes",)}
    _follow(plan, before, asked, "the .env file")
    plan.notes += asked.notes
    plan.folders = asked.folders
    plan.record.env_file, plan.record.gpu = nested(asked.values), asked.gpu


def _set_image(plan: Plan, image: str) -> None:
    repository, colon, tag = image.rpartition(":")
    if not colon or "/" in tag:  # A colon before a slash is that of the registry's port.
        repository, tag = image, ""
    for name, value in (("repository", repository), ("tag", tag or None)):
        _change(plan, ("image", name), value, "From --image.")


def _check_image(plan: Plan) -> None:
    image = nested(plan.file.values()).get("image", {})
    version = helm.chart_file("Chart.yaml")["appVersion"]
    published = helm.chart_file("values.yaml")["image"]["repository"]
    if published != Image().repository and "repository" not in image:
        # A checkout's chart does not know it, and the manual's Helm commands use that one.
        _change(plan, ("image", "repository"), published, "The image that was released with the plugin.")
        image["repository"] = published
    if not image.keys() & {"repository", "tag"}:
        plan.obstacles.append("This plugin is not from a release, so name the operator's image with --image.")
    elif (tag := image.get("tag") or version) != version:
        plan.notes.append(f"image.tag stays {tag}, and this chart is for {version}. --image changes it.")


def _follow_cluster(plan: Plan, survey: Survey, *, chooses: bool) -> None:
    """Later runs only name what has changed, so that no upgrade changes what a challenge's entries get."""
    before, values = leaves(plan.record.cluster), plan.file.values()
    own = {key: value for key, value in values.items() if before.get(key) != value}
    try:
        suited = cluster.choose(survey, plan.record.gpu, own)
    except ValueError as error:
        raise CliError(f"{plan.file.path}: {error}") from None
    if chooses:
        _follow(plan, before, suited, "the cluster")
        plan.notes += suited.notes
        plan.obstacles += suited.obstacles
    else:
        for key, value in suited.values.items():
            if value != values.get(key) == before.get(key):
                _name_difference(plan, key, value, "the cluster")
    if chooses or not before:
        plan.record.cluster = nested(suited.values)


def _follow(plan: Plan, before: Leaves, source: Choices, name: str) -> None:
    """Applies what has changed in a source since `before`, except where the host has edited the file."""
    values = plan.file.values()
    for key in source.values | before:
        old, new, present = before.get(key), source.values.get(key), values.get(key)
        if new in (old, present):
            continue
        if present == old:
            _change(plan, key, new, source.reasons.get(key, ""), source=name)
        else:
            _name_difference(plan, key, new, name)


def _change(plan: Plan, key: Key, value: object, reason: str, source: str = "") -> None:
    if plan.file.values().get(key) == value:
        return
    if value is None:
        plan.file.remove(key)
    else:
        plan.file.set(key, value, reason)
    plan.changes.append(f"{key_text(key)} is {value_text(key, value)}. {reason or f'From {source}.'}")


def _name_difference(plan: Plan, key: Key, value: object, source: str) -> None:
    kept = value_text(key, plan.file.values().get(key))
    plan.notes.append(
        f"{key_text(key)} stays {kept}, as in {plan.file.path}. Going by {source}, it would be "
        f"{value_text(key, value)}."
    )


def _uses_gpu(values: Leaves) -> bool:
    return any(gpu_counts({key[-1]: 1}) for key in values if key[-3:-1] == ("resources", "limits"))
