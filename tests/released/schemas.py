"""Values that set every key of a schema, so that a sample cannot miss one."""

_TERM = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["north"]}]}
_RANGE = {"ipBlock": {"cidr": "192.0.2.0/24"}}

# These keys need a form that their schema does not spell out.
_BY_KEY = {
    "affinity": {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_TERM]}}
    },
    "tolerations": [
        {"key": "gpu", "operator": "Equal", "value": "big", "effect": "NoExecute", "tolerationSeconds": 7}
    ],
    "requests": {"cpu": 2, "memory": "3Gi"},
    "limits": {"memory": "5Gi", "nvidia.com/gpu": 1},
    "dns": [_RANGE],
    "extraEgress": [{"to": [_RANGE], "ports": [{"port": 3128}]}],
    "extraBlockedCidrs": ["198.51.100.0/24"],
    "extraLabels": {"team": "extra-labels"},
    "hostPath": "/srv/cache",
    "sha256": "ab" * 32,
    "brokerUrl": "pyamqp://user:password@broker.invalid/lab",
    "url": "https://storage.invalid/data.zip",
    "http": "http://proxy.invalid:3128",
    "https": "http://proxy.invalid:3129",
    "prefix": "http://storage.invalid:9000",
    "replacement": "https://storage.invalid",
}


def filled(schema, default=None, path=()):
    """Each value differs from its default, and each text names its own path."""
    default, kind = schema.get("default", default), schema.get("type")
    if "properties" in schema:
        return {
            key: filled(child, (default or {}).get(key), (*path, key))
            for key, child in schema["properties"].items()
        }
    if path[-1] in _BY_KEY:
        return _BY_KEY[path[-1]]
    if "enum" in schema:
        return next(choice for choice in schema["enum"] if choice != default)
    if "anyOf" in schema:
        return "7Gi"
    if kind == "object":
        entry = schema.get("additionalProperties")
        # Some maps take only the names of stages, and that suits the others too.
        return {"scoring": filled(entry, None, (*path, "scoring"))} if entry else {}
    if kind == "array":
        return [filled(schema["items"], None, path)]
    if kind == "boolean":
        return not default
    if kind in ("integer", "number"):
        return (default or 1) + (1 if kind == "integer" else 0.5)
    return "2030-01-01T00:00:00Z" if schema.get("format") == "date-time" else "-".join(path).lower()
