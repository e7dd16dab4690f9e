"""What scripts and dashboards rely on. The same readers freeze a release and check later ones."""

import typer
from prometheus_client.parser import text_string_to_metric_families

from codabench_operator.cli.app import app

COMPONENTS = ("controller", "gateway", "bridge")
HEALTH_PORT = 9090

_JSON_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    type(None): "null",
}

_READ_METRICS = f"""
import http.client
connection = http.client.HTTPConnection("127.0.0.1", {HEALTH_PORT}, timeout=60)
connection.request("GET", "/metrics")
print(connection.getresponse().read().decode())
"""


def plugin():
    """Each command's parameters. They come from the parser, as the help would not show a hidden alias."""
    group = typer.main.get_group(app)
    commands = {"codabench": group, **group.commands}
    for name, command in group.commands.items():
        commands |= {f"{name} {each}": it for each, it in getattr(command, "commands", {}).items()}
    return {name: _parameters(command, group.context_settings) for name, command in commands.items()}


def _parameters(command, settings):
    found = {"arguments": [], "flags": {}, "required": []}
    for each in command.get_params(command.context_class(command, **settings)):
        repeats = ["repeats"] if each.multiple or each.nargs < 0 else []
        if not each.opts[0].startswith("-"):
            found["required"] += [f"argument {len(found['arguments']) + 1}"] * each.required
            found["arguments"].append(repeats)
            continue
        found["required"] += each.opts[:1] * each.required
        traits = ["switch" if each.is_flag else "takes a value", *repeats]
        # The metavar lists the choices, for the help and for completion.
        if "|" in (each.metavar or ""):
            traits += [f"takes {choice}" for choice in each.metavar.split("|")]
        for spellings in (each.opts, each.secondary_opts):
            for spelling in spellings:
                aliases = [f"means {other}" for other in spellings if other != spelling]
                found["flags"][spelling] = sorted(traits + aliases)
    return found


def json_shape(value, path=""):
    """Every key path with its JSON type, such as `.[].name string`."""
    found = {f"{path or '.'} {_JSON_TYPES[type(value)]}"}
    if isinstance(value, dict):
        found.update(*(json_shape(child, f"{path}.{key}") for key, child in value.items()))
    elif isinstance(value, list):
        found.update(*(json_shape(child, f"{path or '.'}[]") for child in value))
    return found


def metrics(release, component):
    """Each metric's type and label names, and the work queues' names, as one line for each fact."""
    pod = release.pod(component)["metadata"]["name"]
    text = release.kubectl("exec", pod, "--", "python", "-S", "-c", _READ_METRICS)
    found = set()
    for family in text_string_to_metric_families(text):
        # The client library adds metrics of its own. The dashboard shows some of those about the process.
        if not family.name.startswith(("codabench_", "process_")) or family.name.endswith("_created"):
            continue
        name = f"{family.name}_total" if family.type == "counter" else family.name
        found.add(f"{name} is a {family.type}")
        for sample in family.samples:
            found.update(f"{name} has the label {label}" for label in sample.labels)
            if name == "codabench_reconcile_errors_total":
                found.add(f"{name} has the work queue {sample.labels.get('queue')}")
    return found


def alerts(objects):
    (rules,) = (it for it in objects if it["kind"] == "PrometheusRule")
    return {rule["alert"] for group in rules["spec"]["groups"] for rule in group["rules"] if "alert" in rule}
