"""The `install` command, which goes from the stock worker's `.env` to a release that serves its queue."""

import dataclasses
import getpass
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from codabench_operator.cli import findings, options, terminal
from codabench_operator.client.doctor.checks import TRIAL_SECONDS, check_cluster
from codabench_operator.client.doctor.findings import Verdict
from codabench_operator.client.install import env_file, helm, host_data, rollout, state, survey, worker
from codabench_operator.client.install import plan as plans
from codabench_operator.client.install.choices import is_secret, key_text
from codabench_operator.client.install.values_file import ValuesFile
from codabench_operator.client.kubectl import Kubectl, selector
from codabench_operator.client.settings import release_settings
from codabench_operator.errors import CliError
from codabench_operator.views import escapes

NAMESPACE = "codabench"


def _image(image: str | None) -> str | None:
    if image is not None and not re.fullmatch(r"[a-z0-9][-\w.:/]*\w(@sha256:[0-9a-f]{64})?", image.strip()):
        raise typer.BadParameter("it must look like registry.example.org/codabench-operator:TAG")
    return image and image.strip()


def main(
    kubectl: options.Cluster,
    env_path: Annotated[
        Path | None,
        typer.Option(
            "--env-file", metavar="FILE", exists=True, dir_okay=False, help="The stock worker's .env."
        ),
    ] = None,
    broker_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="The queue's broker URL. With -, it is asked for or read from stdin."
        ),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(
            "--image",
            metavar="IMAGE",
            help="The operator's image. A released wheel knows it.",
            callback=_image,
        ),
    ] = None,
    values_path: Annotated[
        Path | None,
        typer.Option(
            "--values",
            "-f",
            metavar="FILE",
            dir_okay=False,
            help="The values file to write or update. The default is NAMESPACE-values.yaml.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the values, and change nothing.")] = False,
) -> None:
    request = _request(env_path, broker_url, image)
    if not dry_run:
        helm.require()
    kubectl = _in_namespace(kubectl)
    file = ValuesFile(values_path or Path(f"{kubectl.namespace()}-values.yaml"))
    before = state.read(kubectl)
    plan = plans.make(file, before, survey.take(kubectl), request)
    plan.notes += host_data.notes(kubectl, plan, (request.variables or {}).get("HOST_DIRECTORY", ""))
    _list(f"Changes to {file.path}", plan.changes)
    _list("Notes", plan.notes)
    if dry_run:
        _preview(plan)
        return
    if plan.obstacles:
        raise CliError("\n".join(["nothing was changed.", *plan.obstacles]))

    verb = "Installing" if before.values is None else "Upgrading"
    terminal.note(f"{verb} the release {before.release} in the namespace {kubectl.namespace()}.")
    rollout.apply(kubectl, before, plan)
    terminal.note("Waiting for its services, and then checking the site.")
    rollout.wait(kubectl, plan)
    lacks_data = host_data.is_missing(kubectl, plan)  # A trial run would only wait for it.
    is_sound = True
    for finding in check_cluster(kubectl, None, None if lacks_data else TRIAL_SECONDS):
        findings.show(finding)
        is_sound &= finding.verdict is not Verdict.FAIL
    if is_sound:
        rollout.release_queues(kubectl)
    copies = host_data.copies(kubectl, plan) if lacks_data else []
    terminal.say("\n".join(["", *_next_steps(kubectl, plan, copies, is_sound=is_sound)]))
    options.exit_unless(is_sound)


def _request(env_path: Path | None, broker_url: str | None, image: str | None) -> plans.Request:
    variables = env_file.read(env_path, os.environ, worker.VARIABLES) if env_path else None
    if broker_url == "-":
        broker_url = getpass.getpass("Broker URL: ") if sys.stdin.isatty() else sys.stdin.readline()
    if broker_url is not None:
        broker_url = worker.checked_broker_url(broker_url, "--broker-url")
    elif variables is not None:
        if not variables.get("BROKER_URL"):
            raise CliError(f"{env_path} has no BROKER_URL. Give the worker's file, or add --broker-url.")
        broker_url = worker.checked_broker_url(variables["BROKER_URL"], f"BROKER_URL in {env_path}")
    return plans.Request(variables, broker_url, image)


def _in_namespace(kubectl: Kubectl) -> Kubectl:
    """Keeps a new release out of `default`, unless that is asked for, since it can read its Secrets."""
    namespace = kubectl.namespace()
    is_unchosen = namespace == "default" and "namespace" not in kubectl.flags
    if is_unchosen and not kubectl.items("configmaps", f"--selector={selector('settings')}"):
        namespace = NAMESPACE
    return dataclasses.replace(kubectl, flags=kubectl.flags | {"namespace": namespace})


def _preview(plan: plans.Plan) -> None:
    _list("These would stop the install", plan.obstacles)
    for key, value in plan.file.values().items():
        if is_secret(key, value):
            plan.file.remove(key)
            terminal.note(f"{key_text(key)} has a password, and is not shown.")
    terminal.note(
        "A dry run starts no pod. So it cannot tell whether NetworkPolicy is enforced, the image can be "
        "pulled, programs get their GPU and name server, or the broker answers."
    )
    terminal.say(plan.file.text.rstrip())


def _list(title: str, lines: list[str]) -> None:
    if lines:
        terminal.note("\n".join([f"{title}:", *(f"  {escapes.one_line(line)}" for line in lines), ""]))


def _next_steps(kubectl: Kubectl, plan: plans.Plan, copies: list[str], *, is_sound: bool) -> list[str]:
    orders = rollout.control(kubectl)
    steps = []
    if copies:
        steps += ["Copy the worker's data, and run this command again:", *(f"  {it}" for it in copies)]
    elif not is_sound:
        steps.append(f"Fix what has failed, and run this command again. The values are in {plan.file.path}.")
    queues = release_settings(kubectl).queues
    for queue in queues:
        if orders.pause(queue) or orders.intake_pause(queue):
            resume = kubectl.hint("codabench", "resume", f"--queue={queue}")
            steps.append(f"The queue {queue} is paused, so its entries wait. To serve it as it is: {resume}")
        elif is_sound:
            steps.append(f"The queue {queue} is served. Stop any stock worker on it, once that is idle.")
    if is_sound:
        if not queues:
            steps.append("To serve a Codabench queue, run this again with --env-file or --broker-url.")
        steps.append(f"To change a value, edit {plan.file.path} and run this command again.")
        steps.append(f"To watch the runs: {kubectl.hint('codabench', 'ui')}")
    return steps
