"""Splitting a scores file into keys and the text of their values."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import yaml

from codabench_operator.formats.score_values import MAX_VALUE_LENGTH, Unusable, read_number
from codabench_operator.formats.yaml_mapping import BadYaml, mappings, members, top_level

_OBJECT_START = re.compile(r"(?:\s++|#.*+|//.*+|---)*+\{")
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+')"""
# The group is a quoted key, in which a `#` starts no comment.
_COMMENT = re.compile(rf"^({_QUOTED})|(?<!\S)#.*")
_QUOTED_KEY_LINE = re.compile(rf"({_QUOTED})\s*[:=\uff1a\t](.*)")
# Of the other forms of a line, the first that matches gives the key and the value.
_LINE_FORMS = (
    re.compile(r"(.*?):(\s.*|)"),
    # An equals sign in parentheses belongs to the value, as in `accuracy:tensor(0.9, device='cuda:0')`.
    re.compile(r"((?:[^=(]|\([^()]*\))++)=(.*)"),
    re.compile(r"(.*?)[:\uff1a](.*)"),
    # Without a letter before it, a tab is more likely part of a row of numbers.
    re.compile(r"(?=[^\t]*[^\W\d])(.*?)\t(.*)"),
)

_NUMBER_TAGS = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("int", "float", "bool"))
# A list can contain itself through an alias, so lists of one item are unwrapped only this deep.
MAX_WRAPPING_LISTS = 10

_CUT_SHORT = "is cut short: a bracket or a quote is never closed. Make sure that the program closes the file."
_NOT_AN_OBJECT = 'is not a JSON object. Write one object of names and numbers, like {"accuracy": 0.91}.'
_MALFORMED = 'is not valid JSON. Check its commas, colons and brackets against {"accuracy": 0.91, "f1": 0.8}.'

# The value is None for a line that has no key.
Pair = tuple[str, str | None]
# This is called wherever Codabench's own worker would give up. Its text follows the file's name.
Forgive = Callable[[str], None]


class BadSyntax(Exception):
    """A syntax error in a scores file. `problem` completes a sentence that starts with the file's name."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.problem = problem
        self.line = line


def text_pairs(text: str, forgive: Forgive) -> Iterable[Pair]:
    """Reads the text as YAML, as Codabench's worker does. What is not YAML is read line by line."""
    if _OBJECT_START.match(text):
        return object_pairs(text, lambda _: None)  # YAML has that form too.
    with suppress(BadYaml):
        documents = mappings(text)
        if all(documents):
            if len(documents) > 1:
                forgive("has several YAML documents")
            found = (member for mapping in filter(None, documents) for member in members(mapping))
            return ((_key_text(key), _value_text(value)) for key, value in found)
    forgive("is not YAML. Write each line like 'accuracy: 0.91', with a space after the colon")
    return _line_pairs(text)


def object_pairs(text: str, forgive: Forgive) -> list[Pair]:
    """Returns the members of one object, written as JSON, as a Python dict or in YAML's flow style."""
    if not _OBJECT_START.match(text):
        raise BadSyntax(_NOT_AN_OBJECT, 1)
    try:
        found = json.loads(text, object_pairs_hook=list, parse_int=str, parse_float=str)
        return [(key, str(value)) for key, value in found]
    except RecursionError:
        raise BadSyntax("is nested too deeply. Write flat scores.", 1) from None
    except json.JSONDecodeError as error:
        with suppress(BadYaml):
            pairs = _flow_pairs(text)
            forgive("is not valid JSON. Write it with json.dump")
            return pairs
        if error.msg == "Extra data":
            message = "goes on after its closing brace. Write one object, once."
            raise BadSyntax(message, error.lineno) from None
        raise BadSyntax(_MALFORMED if text.rstrip().endswith("}") else _CUT_SHORT, error.lineno) from None


def _flow_pairs(text: str) -> list[Pair]:
    pairs: list[Pair] = []
    start = 0
    for key, value in top_level(text):
        if pairs and value.value == "" and not text.startswith(":", key.end_mark.index):
            # YAML ends a value at any comma, so the rest of `0,91` or `tensor(1, dtype=int)` is a bare key.
            end = min(key.end_mark.index, start + MAX_VALUE_LENGTH + 1)
            pairs[-1] = pairs[-1][0], text[start:end]
        else:
            start = value.start_mark.index
            pairs.append((_key_text(key), _value_text(value)))
    return pairs


def _key_text(node: yaml.Node) -> str:
    return node.value if isinstance(node, yaml.ScalarNode) else ""


def _value_text(node: yaml.Node, depth: int = 0) -> str:
    """Returns a value as text, in which a number that YAML spells its own way, such as 0x10, is decimal."""
    if isinstance(node, yaml.SequenceNode) and len(node.value) == 1 and depth < MAX_WRAPPING_LISTS:
        return f"[{_value_text(node.value[0], depth + 1)}]"
    if not isinstance(node, yaml.ScalarNode):
        return "{}"
    if node.tag in _NUMBER_TAGS and len(node.value) <= MAX_VALUE_LENGTH:
        with suppress(ValueError, LookupError, OverflowError):  # An explicit tag can be wrong.
            return str(yaml.constructor.SafeConstructor().construct_object(node))
    return str(node.value)


def _line_pairs(text: str) -> Iterator[Pair]:
    """Yields one pair per line. Continuation lines, as in YAML, join the value of the key above them."""
    key, value = "", None
    key_indent = key_line = unclosed = 0
    takes_more = False
    for number, written in enumerate(text.split("\n"), 1):
        indent = len(written) - len(written.lstrip())
        line = _COMMENT.sub(r"\1", written.strip()).rstrip()
        if line in ("", "---", "..."):
            continue
        if unclosed > 0 or (takes_more and (indent > key_indent or line.startswith("- "))):
            if unclosed > 0:
                unclosed += _bracket_balance(line)
            part = f"[{line[2:]}]" if line.startswith("- ") else line
            value = f"{value} {part}"[: MAX_VALUE_LENGTH + 1]
            continue
        if key_line:
            yield key, value
        key, value = _split(line.removeprefix("- "))
        key_indent, key_line = indent, number
        unclosed = (
            _bracket_balance(value) if value and value.startswith(("[", "{", "array(", "tensor(")) else 0
        )
        # A stray indent after a number starts a new key; it cannot be the rest of that number.
        takes_more = value is not None and (not value or read_number(value) is Unusable.NOT_A_NUMBER)
    if unclosed > 0:
        raise BadSyntax(_CUT_SHORT, key_line)
    if key_line:
        yield key, value


def _bracket_balance(text: str) -> int:
    return sum(map(text.count, "[{(")) - sum(map(text.count, "]})"))


def _split(line: str) -> Pair:
    if quoted := _QUOTED_KEY_LINE.fullmatch(line):
        try:
            return yaml.load(quoted[1], yaml.CSafeLoader), quoted[2].strip()
        except yaml.YAMLError:
            return line, None
    for form in _LINE_FORMS:
        if match := form.fullmatch(line):
            return match[1].strip(), match[2].strip()
    return line, None
