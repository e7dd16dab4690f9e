"""Chart values as single keys, each with the reason for which it was chosen."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from codabench_operator.api.base import Json

Key = tuple[str, ...]  # A tuple, since names such as `nvidia.com/gpu` have dots of their own.
Leaves = dict[Key, Any]


@dataclass
class Choices:
    """The values that one source asks for, and what the host should know about them."""

    values: Leaves = field(default_factory=dict)
    reasons: dict[Key, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)  # No run could work until these are removed.

    def add(self, key: Key, value: object, reason: str) -> None:
        self.values[key] = value
        self.reasons[key] = reason


def leaves(values: Mapping[str, Any], prefix: Key = ()) -> Leaves:
    """Flattens nested values. A list is one leaf, since Helm replaces it whole."""
    found: Leaves = {}
    for name, value in values.items():
        key = (*prefix, str(name))
        if isinstance(value, Mapping):
            found |= leaves(value, key)
        elif value is not None:
            found[key] = value
    return found


def nested(values: Leaves) -> Json:
    root: Json = {}
    for (*parents, name), value in values.items():
        mapping = root
        for parent in parents:
            mapping = mapping.setdefault(parent, {})
        mapping[name] = value
    return root


def is_secret(key: Key, value: object) -> bool:
    """Whether the value is a broker's URL, or another with a login. A proxy's may lack the scheme."""
    login = "@" if key[-2:] in (("proxy", "http"), ("proxy", "https")) else r"://[^/\s]*@"
    return bool(value) and (key[-1] == "brokerUrl" or bool(re.search(login, str(value))))


def key_text(key: Key) -> str:
    return ".".join(key)


def value_text(key: Key, value: object) -> str:
    if is_secret(key, value):
        return "a URL with a password"
    return "unset" if value is None else json.dumps(value, default=str)
