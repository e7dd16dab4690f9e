"""A strategy for YAML files in which one value is replaced or removed."""

import copy

import yaml
from hypothesis import strategies as st

REMOVED = object()
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.dates()
    | st.binary(max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["index", "key", 1]), inner),
    max_leaves=4,
)


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [found for key, child in children for found in [(*path, key), *places(child, (*path, key))]]


def with_any_value(*texts):
    documents = map(yaml.safe_load, texts)
    anywhere = st.sampled_from([(each, path) for each in documents for path in places(each)])
    return st.builds(_changed, anywhere, st.just(REMOVED) | values)


def _changed(place, value):
    node = document = copy.deepcopy(place[0])
    *parents, last = place[1]
    for key in parents:
        node = node[key]
    if value is REMOVED:
        del node[last]
    else:
        node[last] = value
    return yaml.safe_dump(document, sort_keys=False)
