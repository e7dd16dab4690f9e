"""A model's JSON schema as one tree, without references or nulls: the form that a CRD needs."""

from typing import Any

from codabench_operator.api.base import Json, Model


def tree(model: type[Model]) -> Json:
    schema = model.model_json_schema(by_alias=True)
    return _inline(schema, schema.get("$defs", {}))


def _inline(node: Json, definitions: Json) -> Json:
    node = {key: value for key, value in node.items() if key not in ("title", "$defs", "propertyNames")}
    if reference := node.pop("$ref", None):
        return _over(_inline(definitions[reference.rpartition("/")[2]], definitions), node)
    if "anyOf" in node:
        options = [
            _inline(option, definitions) for option in node.pop("anyOf") if option.get("type") != "null"
        ]
        if len(options) == 1:
            return _over(options[0], node)
        if all(option["type"] == "string" for option in options):
            choices = [choice for option in options for choice in option.get("enum") or [option["const"]]]
            return _over({"type": "string", "enum": choices}, node)
        node["anyOf"] = options
    if "properties" in node:
        node["properties"] = {name: _inline(child, definitions) for name, child in node["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = _inline(node[key], definitions)
    return _over({}, node)


def _over(base: Json, node: Json) -> Json:
    merged: dict[str, Any] = {key: value for key, value in (base | node).items() if value is not None}
    if "description" in merged:
        merged["description"] = " ".join(merged["description"].split())
    return merged


def children(node: Json) -> list[Json]:
    nested = [node.get("items"), node.get("additionalProperties"), *node.get("properties", {}).values()]
    return [child for child in nested if isinstance(child, dict)]
