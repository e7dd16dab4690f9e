"""Finding one top-level key in a stranger's YAML, without building or expanding anything else."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import yaml

# Metadata is flat in practice, and PyYAML recurses for each level.
MAX_NESTING = 32
# Aliases are never expanded, so the number of values written out bounds both time and memory.
MAX_VALUES = 10_000

# A comment, a blank, or `key: value` with a value that YAML is certain to read as it stands.
_PLAIN_LINE = re.compile(r"(?:#[ -~]*)?|([A-Za-z][\w-]{0,99}): +([A-Za-z./$][ -~]*)", re.ASCII)
_TAB_AFTER_KEY = re.compile(r"^([\w-]+ *:)[ \t]+", re.MULTILINE)
_NULL_TAG = "tag:yaml.org,2002:null"
_MERGE_TAG = "tag:yaml.org,2002:merge"


class Value(NamedTuple):
    line: int
    # None for a list or a mapping, and "" for null.
    text: str | None


class BadYaml(Exception):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.problem = problem
        self.line = line


def find(text: str, key: str) -> list[Value]:
    """Each value that the document gives `key`. In YAML the last one counts."""
    plain = find_in_plain_lines(text, key)
    if plain is not None:
        return plain
    try:
        return find_with_parser(text, key)
    except BadYaml:
        # PyYAML refuses tabs in places where people cannot tell them from spaces.
        lines = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
        return find_with_parser(_TAB_AFTER_KEY.sub(r"\1 ", lines), key)


def find_in_plain_lines(text: str, key: str) -> list[Value] | None:
    """Reads the usual file without the 30 ms that importing PyYAML adds to a run. None for any other file."""
    values = []
    for number, line in enumerate(text.split("\n"), 1):
        match = _PLAIN_LINE.fullmatch(line.rstrip(" "))
        value = match[2] if match and match[2] else ""
        if not match or ": " in value or " #" in value or value.endswith(":") or value.lower() == "null":
            return None
        if match[1] == key:
            values.append(Value(number, value))
    return values


def find_with_parser(text: str, key: str) -> list[Value]:
    import yaml

    try:
        _check_limits(text)
        documents = list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or a missing colon is noticed further down than it was made.
        scanning = isinstance(error, yaml.scanner.ScannerError) and error.context_mark
        mark = error.context_mark if scanning else error.problem_mark
        raise BadYaml("is not valid YAML", mark.line + 1 if mark else 1) from None
    except yaml.reader.ReaderError as error:
        raise BadYaml("has a character that is not text", text.count("\n", 0, error.position) + 1) from None
    except (ValueError, OverflowError):
        raise BadYaml(
            "has an escape sequence or a version that is not valid YAML", _escape_line(text)
        ) from None
    return [value for document in documents for value in _values(document, key)]


def _escape_line(text: str) -> int:
    return text.count("\n", 0, max(0, text.find("\\U"))) + 1


def _check_limits(text: str) -> None:
    import yaml

    depth = 0
    for count, event in enumerate(yaml.parse(text, yaml.SafeLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if depth > MAX_NESTING:
            raise BadYaml(f"is nested more than {MAX_NESTING} levels deep", line)
        if count > MAX_VALUES:
            raise BadYaml(f"passes the limit of {MAX_VALUES:,} values", line)


def _values(document: "yaml.Node", key: str) -> list[Value]:
    import yaml

    waiting, seen = [document], set()
    while waiting:
        node = waiting.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode) and node is not document:
            waiting += reversed(node.value)
        elif isinstance(node, yaml.MappingNode):
            found = [_value(name, value) for name, value in node.value if name.value == key]
            if found:
                return found
            waiting += [value for name, value in node.value if name.tag == _MERGE_TAG]
    return []


def _value(name: "yaml.Node", value: "yaml.Node") -> Value:
    text = value.value if isinstance(value.value, str) else None
    return Value(name.start_mark.line + 1, "" if value.tag == _NULL_TAG else text)
