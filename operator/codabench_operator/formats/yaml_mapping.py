"""Listing the top-level keys of untrusted YAML. Only PyYAML's nodes are built, so no alias is expanded."""

import yaml

# libyaml recurses in C for each level, so deep nesting would crash the process.
MAX_NESTING = 32
# An alias counts as one value, so this bounds both time and memory.
MAX_VALUES = 10_000


class BadYaml(Exception):
    """An error in YAML text. `problem` completes a sentence that starts with the file's name."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.problem = problem
        self.line = line


def top_level(text: str) -> list[tuple[yaml.Node, yaml.Node]]:
    """Returns each key with its value, in the order written. A repeated key is listed each time."""
    try:
        _check_limits(text)
        documents = list(yaml.compose_all(text, yaml.CSafeLoader))
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or a missing colon is noticed further down than it was made.
        scanning = isinstance(error, yaml.scanner.ScannerError) and error.context_mark
        mark = error.context_mark if scanning else error.problem_mark
        raise BadYaml("is not valid YAML", mark.line + 1 if mark else 1) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise BadYaml("has a character that is not text", line) from None
    return [pair for node in documents if isinstance(node, yaml.MappingNode) for pair in node.value]


def _check_limits(text: str) -> None:
    depth = 0
    for count, event in enumerate(yaml.parse(text, yaml.CSafeLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        line = event.start_mark.line + 1 if event.start_mark else 1
        if depth > MAX_NESTING:
            raise BadYaml(f"is nested more than {MAX_NESTING} levels deep", line)
        if count > MAX_VALUES:
            raise BadYaml(f"passes the limit of {MAX_VALUES:,} values", line)
