"""The chart's values, their schema, and the install without Helm."""

import json
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml

from codabench_operator.api.base import Json
from codabench_operator.api.image_names import complete_image_name
from codabench_operator.config.services import SERVICE_NAME
from codabench_operator.config.values import Values
from codabench_operator.protocol import DATASET_NAME
from devcluster import tools
from generators import NOTICE, schemas

QUEUE_NAME = "^[a-z0-9]([-a-z0-9]{0,18}[a-z0-9])?$"
NAMESPACE = "codabench"


def values() -> str:
    return "\n".join([f"# {NOTICE}", *_lines(schemas.tree(Values), Values().dump(), "")]) + "\n"


def _lines(node: Json, defaults: Json, indent: str) -> Iterator[str]:
    for name, child in node["properties"].items():
        if not indent:
            yield ""
        yield from textwrap.wrap(
            child["description"], 110, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# "
        )
        value = defaults.get(name)
        if "properties" in child and value:
            yield f"{indent}{name}:"
            yield from _lines(child, value, indent + "  ")
        elif value is None:
            yield f"{indent}# {name}:"
        else:
            yield textwrap.indent(yaml.safe_dump({name: value}, sort_keys=False).rstrip(), indent)


def _strict(node: Json) -> Json:
    """Refuses unknown keys, so that a typo fails the install."""
    for key in ("default", "x-kubernetes-validations"):
        node.pop(key, None)
    if "properties" in node:
        node["additionalProperties"] = False
    for child in schemas.children(node):
        _strict(child)
    return node


def schema() -> str:
    root = _strict(schemas.tree(Values))
    properties = root["properties"]
    properties["queues"]["propertyNames"] = {"pattern": QUEUE_NAME}
    properties["datasets"]["propertyNames"] = {"pattern": f"^{DATASET_NAME}$"}
    for dataset_part in ("input", "reference"):
        path = properties["datasets"]["additionalProperties"]["properties"][dataset_part]["properties"][
            "path"
        ]
        path["not"] = {"pattern": "^/|(^|/)[.][.](/|$)"}
    # The schema lets these two pass, so that a template can refuse them with the way to upgrade.
    queue = properties["queues"]["additionalProperties"]["properties"]
    queue["ingestion"]["properties"]["inputData"] = queue["scoring"]["properties"]["referenceData"] = {
        "description": "The chart refuses this key. Use `datasets`."
    }
    queue["rehearsal"]["type"] = ["object", "boolean"]
    queue["services"]["propertyNames"] = {"pattern": SERVICE_NAME}
    properties["image"]["properties"]["tag"]["type"] = ["string", "integer"]
    properties["global"] = {"type": "object", "description": "Set by a parent chart."}
    return (
        json.dumps(
            {"$schema": "http://json-schema.org/draft-07/schema#", "$comment": NOTICE, **root}, indent=2
        )
        + "\n"
    )


def rendered(chart: Path) -> str:
    command = [str(tools.require("client") / "helm"), "template", "codabench", str(chart)]
    options = [f"--namespace={NAMESPACE}", "--no-hooks", "--set=crds.install=false", "--kube-version=1.34.0"]
    text = subprocess.run([*command, *options], check=True, stdout=subprocess.PIPE, text=True).stdout
    # The image stays the bare placeholder that the manual replaces.
    placeholder = Values().image.repository
    text = text.replace(complete_image_name(placeholder), placeholder)
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    header = f"# {NOTICE}\n# The chart with its default values. Apply crd.yaml first.\n"
    return f"{header}{yaml.safe_dump(namespace)}{text}"
