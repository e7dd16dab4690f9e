"""Splitting a scores file into keys and the text of their values.

Neither `json` nor PyYAML is used for the whole file. They would build every nested list only for it to be
dropped, at up to 25 times the file's size; they keep the last of two equal keys without a word; and they
refuse what scorers really write, such as `accuracy=0.9` or a printed dict with `np.float64(0.9)` in it.
"""

import re
from collections.abc import Iterator

from codabench_operator.formats.scorevalues import MAX_VALUE_LENGTH, Unusable, read_number

# Scores are flat. This leaves room for any report that is stored beside them.
MAX_NESTING = 100
# A longer line holds no key with one number, so only this much of it is searched for the key.
MAX_LINE_LENGTH = 4096

_STRING = r""""[^"\\]*+(?:\\.[^"\\]*+)*+"|(?<!\w)'[^'\\]*+(?:(?:\\.|'')[^'\\]*+)*+'"""
_TOKEN = re.compile(_STRING + r"""|[\[\](){},:"]|(?<!\w)'|(?<!\S)(?:\#|//)[^\n]*""", re.DOTALL)
_QUOTED_KEY = re.compile(rf"({_STRING})\s*[:=\uff1a,;\s]")
_PREAMBLE = re.compile(r"(?:\s++|(?:#|//)[^\n]*+|---)*+")
_LINE = re.compile(r"[^\n]+")
_COMMENT = re.compile(r"(?<!\S)#(?!N/A)")
_AFTER_COMMA = re.compile(r"\d[\d.]*(?:[eE][-+]?\d+)?\s*")
_YAML_SEPARATOR = re.compile(r":(?:\s|$)")
_OTHER_SEPARATORS = ("=", ":", "\uff1a", "\t", ";", ",", " ")
# Those of JSON and of YAML, whose writers both escape every letter that is not ASCII.
_ESCAPE = re.compile(r"""\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U000[\da-fA-F]{5}|[bfnrt"\\/])""", re.ASCII)
_CONTROLS = dict(zip("bfnrt", "\b\f\n\r\t", strict=True))
_CLOSERS = {"{": "}", "[": "]", "(": ")"}

_CUT_SHORT = "is cut short: a bracket or a quote is never closed. Make sure that the program closes the file."
_NOT_AN_OBJECT = 'is not a JSON object. Write one object of names and numbers, like {"accuracy": 0.91}.'
_MALFORMED = 'is not valid JSON. Check its commas, colons and brackets against {"accuracy": 0.91, "f1": 0.8}.'

# The value is None for a line that has no key.
Pair = tuple[str, str | None]


class BadSyntax(Exception):
    """`problem` goes on from the file's name."""

    def __init__(self, problem: str, position: int) -> None:
        super().__init__(problem)
        self.problem = problem
        self.position = position


def _skip_preamble(text: str, start: int = 0) -> int:
    match = _PREAMBLE.match(text, start)
    return match.end() if match else start


def text_pairs(text: str) -> Iterator[Pair]:
    return object_pairs(text) if text.startswith("{", _skip_preamble(text)) else _line_pairs(text)


def object_pairs(text: str) -> Iterator[Pair]:
    """The members of one object, written as JSON, as a Python dict or in YAML's flow style."""
    start = _skip_preamble(text)
    if not text.startswith("{", start):
        raise BadSyntax(_NOT_AN_OBJECT, start)
    expected: list[str] = []
    key: str | None = None
    comment = None
    for token in _TOKEN.finditer(text, start):
        at, end = token.span()
        mark = text[at]
        if mark in "\"'":
            if end - at == 1:
                raise BadSyntax(_CUT_SHORT, at)
        elif mark in _CLOSERS:
            expected.append(_CLOSERS[mark])
            if len(expected) == 1:
                start = end
            elif len(expected) > MAX_NESTING:
                raise BadSyntax(f"is nested more than {MAX_NESTING} levels deep. Write flat scores.", at)
        elif mark in "}])" and expected.pop() != mark:
            raise BadSyntax(_MALFORMED, at)
        elif len(expected) > (mark in ",:#/"):
            continue
        elif mark in "#/":
            if comment is None and text[start:at].strip():
                comment = at
            elif comment is None:
                start = end
        elif mark == ":":
            if key is not None:
                raise BadSyntax(_MALFORMED, at)
            key, start, comment = _unquote(text[start:at].strip()), end, None
        elif not (mark == "," and key is not None and _is_decimal_comma(text, at)):
            stop = at if comment is None else comment
            if key is not None:
                yield key, text[start : min(stop, start + MAX_VALUE_LENGTH + 1)]
            elif text[start:stop].strip():
                raise BadSyntax(_MALFORMED, at)
            key, start, comment = None, end, None
            if not expected:
                if (rest := _skip_preamble(text, end)) < len(text):
                    raise BadSyntax("goes on after its closing brace. Write one object, once.", rest)
                return
    raise BadSyntax(_CUT_SHORT, len(text))


def _is_decimal_comma(text: str, at: int) -> bool:
    digits = _AFTER_COMMA.match(text, at + 1) if text[at - 1].isdigit() else None
    return digits is not None and text.startswith((",", "}"), digits.end())


def _unquote(key: str) -> str:
    if len(key) < 2 or key[0] not in "\"'" or key[-1] != key[0]:
        return key
    if key[0] == "'":
        # YAML doubles a quote, and Python escapes it.
        return re.sub(r"['\\]'", "'", key[1:-1])
    text = _ESCAPE.sub(_unescape, key[1:-1])
    # JSON writes a character beyond the first 65,536 as two escapes.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if code[1:] else _CONTROLS.get(code, code)


def _line_pairs(text: str) -> Iterator[Pair]:
    """One pair to a line. Lines that belong to the key above them, as in YAML, become part of its value."""
    key: str | None = None
    value = ""
    key_indent = key_position = unclosed = 0
    takes_more = False
    for match in _LINE.finditer(text):
        cut = min(match.end(), match.start() + MAX_LINE_LENGTH)
        line = text[match.start() : cut]
        indent = len(line) - len(line.lstrip())
        line = _without_comment(line.strip())
        if line in ("", "---", "..."):
            continue
        is_item = line.startswith("- ") and not _YAML_SEPARATOR.search(line)
        if unclosed > 0 or (takes_more and (indent > key_indent or line.startswith("- "))):
            if unclosed > 0:
                unclosed += _balance(line) + _balance(text, cut, match.end())
            if len(value) <= MAX_VALUE_LENGTH:
                value += f" [{line[2:]}]" if is_item else f" {line}"
            continue
        if key is not None:
            yield key, value
        key, value = _split(line.removeprefix("- "))
        if key is None:
            yield line, None
        key_indent, key_position = indent, match.start()
        is_bracketed = value.startswith(("[", "{", "array(", "tensor("))
        unclosed = _balance(value) + _balance(text, cut, match.end()) if is_bracketed else 0
        # A stray indent after a number starts a new key; it cannot be the rest of that number.
        takes_more = key is not None and (not value or read_number(value) is Unusable.NOT_A_NUMBER)
    if unclosed > 0:
        raise BadSyntax(_CUT_SHORT, key_position)
    if key is not None:
        yield key, value


def _without_comment(line: str) -> str:
    key = _QUOTED_KEY.match(line)
    comment = _COMMENT.search(line, key.end() if key else 0)
    return line[: comment.start()].rstrip() if comment else line


def _balance(text: str, start: int = 0, end: int | None = None) -> int:
    return sum(
        text.count(left, start, end) - text.count(right, start, end) for left, right in _CLOSERS.items()
    )


def _split(line: str) -> tuple[str | None, str]:
    if match := _QUOTED_KEY.match(line):
        return _unquote(match[1]), line[match.end() :].strip()
    if match := _YAML_SEPARATOR.search(line):
        return line[: match.start()].strip(), line[match.end() :].strip()
    splits = [line.partition(separator) for separator in _OTHER_SEPARATORS if separator in line]
    # Without a letter before it, a comma or a space is more likely part of a row of numbers.
    splits = [
        split for split in splits if any(map(str.isalnum if split[1] in "=:" else str.isalpha, split[0]))
    ]
    # The value may hold separators too, as in `accuracy:tensor(0.9, device='cuda:0')`.
    for key, separator, value in splits:
        is_part_of_value = separator in "\t;, " and any(mark in key for mark in "=:\uff1a\t;,")
        if not is_part_of_value and read_number(value) is not Unusable.NOT_A_NUMBER:
            return key.strip(), value.strip()
    if splits and splits[0][1] != " ":
        return splits[0][0].strip(), splits[0][2].strip()
    return None, ""
