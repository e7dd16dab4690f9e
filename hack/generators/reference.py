"""The references for the API and for the chart's values."""

import json
from collections.abc import Iterator

from codabench_operator.api.base import Json
from codabench_operator.api.sources import Source
from codabench_operator.api.spec import Spec
from codabench_operator.api.status import Status
from codabench_operator.config.values import Values
from generators import markdown, schemas

HEADER = ["| Field | Type | Default | Meaning |", "|---|---|---|---|"]


def _is_source(node: Json) -> bool:
    return "urlFrom" in node.get("properties", {})


def _type(node: Json) -> str:
    if _is_source(node):
        return "[source](#source)"
    if "enum" in node:
        return ", ".join(f"`{choice}`" for choice in node["enum"] if choice)
    return "quantity" if "anyOf" in node else str(node.get("format", node["type"]))


def _rows(node: Json, prefix: str, defaults: Json | None = None) -> Iterator[str]:
    for name, child in node.get("properties", {}).items():
        default = defaults.get(name) if defaults is not None else child.get("default")
        nested = "properties" in child
        shown = "" if nested or default in (None, "", [], {}) else f"`{json.dumps(default)}`"
        shown = "required" if name in node.get("required", ()) and not prefix.startswith("status") else shown
        yield f"| `{prefix}{name}` | {_type(child)} | {shown} | {child['description']} |"
        if nested and not _is_source(child) and name != "affinity":  # Kubernetes documents that one
            yield from _rows(child, f"{prefix}{name}.", default if defaults is not None else None)
        for key, step in (("items", "[]."), ("additionalProperties", ".*.")):
            if isinstance(child.get(key), dict):
                yield from _rows(child[key], f"{prefix}{name}{step}")


def api() -> str:
    return markdown.page(
        "Submission",
        "`codabench.org/v1alpha1`. Once it is made, only `scoring`, `approval`, `review` and `cancellation` "
        "can be added, and only `cancelled` and `requireApproval` turned on.",
        ["## Spec", "", *HEADER, *_rows(schemas.tree(Spec), "spec.")],
        [
            "## Source",
            "",
            "Exactly one of `files`, `url`, `urlFrom`, `claim` and `stored`.",
            "",
            *HEADER,
            *_rows(schemas.tree(Source), ""),
        ],
        ["## Status", "", *HEADER, *_rows(schemas.tree(Status), "status.")],
    )


def values() -> str:
    rows = _rows(schemas.tree(Values), "", Values().dump())
    return markdown.page("Chart values", "An unknown key fails the install.", [*HEADER, *rows])
