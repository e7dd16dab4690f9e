"""The Submission CRD."""

import yaml

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.spec import Spec
from codabench_operator.api.status import Status
from generators import NOTICE, schemas

COLUMNS = [
    ("Phase", "string", ".status.phase", 0),
    ("Reason", "string", ".status.reason", 0),
    ("Node", "string", ".status.node", 0),
    ("Scores", "string", ".status.summary", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
    ("Fault", "string", ".status.fault", 1),
    ("Message", "string", ".status.publicMessage", 1),
]

ROOT_RULES = [
    {
        "rule": f"self.metadata.name.size() <= {names.MAX_LENGTH}",
        "message": f"the name becomes a label, so it can have at most {names.MAX_LENGTH} characters",
    },
    {
        "rule": "!has(self.spec.approval) || self.spec.approval != 'Approved' || (oldSelf.hasValue() && ("
        "has(oldSelf.value().spec.approval) || (has(oldSelf.value().status)"
        " && oldSelf.value().status.phase in ['AwaitingApproval', 'Failed'])))",
        "message": "a Submission can be approved only in the phase AwaitingApproval, or once it has failed",
        "optionalOldSelf": True,
    },
]


def _structural(node: Json, *, defaults: bool) -> Json:
    if "anyOf" in node:  # a quantity
        node["x-kubernetes-int-or-string"] = True
    if node.get("additionalProperties") is True:
        del node["additionalProperties"]
        node["x-kubernetes-preserve-unknown-fields"] = True
    if not defaults:
        node.pop("default", None)
    for child in schemas.children(node):
        _structural(child, defaults=defaults)
    return node


def schema() -> Json:
    spec, status = (
        _structural(schemas.tree(Spec), defaults=True),
        _structural(schemas.tree(Status), defaults=False),
    )
    for name in ("upload", "network"):  # so that spelling a default out is no change
        spec["properties"][name]["default"] = {}
    for part in status["properties"].values():
        if part["type"] == "object":  # tracking an owner for each field inside is a fifth of a write's cost
            part["x-kubernetes-map-type"] = "atomic"
    status["properties"]["phase"]["default"] = "Pending"
    return {
        "type": "object",
        "description": "One participant's entry, run through ingestion and scoring.",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": status,
        },
        "x-kubernetes-validations": ROOT_RULES,
    }


def document() -> str:
    version = {
        "name": names.VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path, "priority": priority}
            for name, kind, path, priority in COLUMNS
        ],
        "schema": {"openAPIV3Schema": schema()},
    }
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{names.PLURAL}.{names.GROUP}",
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced",
            "names": {"kind": names.KIND, "plural": names.PLURAL, "singular": names.KIND.lower()},
            "versions": [version],
        },
    }
    return f"# {NOTICE}\n" + yaml.dump(definition, Dumper=_Dumper, sort_keys=False, width=110)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True
