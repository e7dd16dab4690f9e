"""Listing the top-level keys of untrusted YAML. Only PyYAML's nodes are built, so no alias is expanded."""

from typing import Any

import yaml
from yaml.composer import Composer

MAX_NESTING = 100
_MERGE_TAG = "tag:yaml.org,2002:merge"

Member = tuple[yaml.Node, yaml.Node]


class BadYaml(Exception):
    """An error in YAML text. `problem` completes a sentence that starts with the file's name."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.problem = problem
        self.line = line


class _ShallowLoader(Composer, yaml.CSafeLoader):
    """A loader that keeps only two items of each collection that cannot give the top level a key.

    A node takes about 500 bytes, so a long list of results for each case would not fit in memory.
    """

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)
        self._keeps_all: list[bool] = []  # There is one for each node that is being composed.

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event: Any = self.peek_event()
        if len(self._keeps_all) > MAX_NESTING:
            raise BadYaml(f"is nested more than {MAX_NESTING} levels deep", event.start_mark.line + 1)
        if parent and not self._keeps_all[-1]:
            del parent.value[1:]
        is_merged = getattr(index, "tag", None) == _MERGE_TAG
        is_merged_item = isinstance(parent, yaml.SequenceNode) and self._keeps_all[-1]
        may_be_merged = isinstance(event, yaml.MappingStartEvent) and bool(event.anchor)
        self._keeps_all.append(parent is None or is_merged or is_merged_item or may_be_merged)
        node = super().compose_node(parent, index)
        self._keeps_all.pop()
        return node


def mappings(text: str) -> list[yaml.MappingNode | None]:
    """Returns the top level of each document, or None for one that is neither a mapping nor empty."""
    try:
        documents = [node for node in yaml.compose_all(text, _ShallowLoader) if node.value]
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or a missing colon is noticed further down than it was made.
        scanning = isinstance(error, yaml.scanner.ScannerError) and error.context_mark
        mark = error.context_mark if scanning else error.problem_mark
        raise BadYaml("is not valid YAML", mark.line + 1 if mark else 1) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise BadYaml("has a character that is not text", line) from None
    return [node if isinstance(node, yaml.MappingNode) else None for node in documents]


def top_level(text: str) -> list[Member]:
    return [member for mapping in mappings(text) if mapping for member in members(mapping)]


def members(mapping: yaml.MappingNode) -> list[Member]:
    """Returns each key with its value, as often as it is written, after those that `<<` merges in.

    PyYAML's own merging takes exponential time for mappings that merge each other more than once.
    """
    own = [(key, value) for key, value in mapping.value if key.tag != _MERGE_TAG]
    taken = {key.value for key, _ in own if isinstance(key, yaml.ScalarNode)}
    merged: list[Member] = []
    seen = {mapping}
    pending = _merged_by(mapping)
    while pending:
        source = pending.pop()
        if source in seen:
            continue
        seen.add(source)
        for key, value in reversed(source.value):
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE_TAG and key.value not in taken:
                taken.add(key.value)
                merged.append((key, value))
        pending += _merged_by(source)
    return merged[::-1] + own


def _merged_by(mapping: yaml.MappingNode) -> list[yaml.MappingNode]:
    """Returns the mappings that `<<` names, with the one that takes precedence last."""
    found: list[yaml.Node] = []
    for key, value in mapping.value:
        if key.tag == _MERGE_TAG:
            found += value.value[::-1] if isinstance(value, yaml.SequenceNode) else [value]
    return [node for node in found if isinstance(node, yaml.MappingNode)]
