"""Parsing one score as Python, NumPy, PyTorch, TensorFlow or R prints it."""

import re
from enum import Enum

# Codabench stores a score as decimal(20, 10).
MAX_MAGNITUDE = 1e10
# No single number is printed longer than this, so longer values are not looked at.
MAX_VALUE_LENGTH = 500


class Unusable(Enum):
    """The reason why a score is dropped. Each value completes "A key was left out because ..."."""

    NOT_FINITE = "its value is NaN, infinite, NA, null or missing; write a finite number"
    TOO_LARGE = "its value is too large for Codabench; keep it between -1e10 and 1e10"
    COMMA = (
        "its number has a comma, which could be a decimal mark or separate thousands; "
        "write it like 0.91 or 1234.5"
    )
    PERCENT = "its number has a percent sign, so its scale is unclear; write it like 0.91 or 91"
    NOT_A_NUMBER = "it holds text, a list or a nested object, not one number"
    BAD_KEY = "it is empty or is not printable text in UTF-8"


_NUMBER = re.compile(r"[-+]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.ASCII)
_WITH_COMMA = re.compile(r"[-+]?[\d. '\xa0\u202f]*,\d[\d.,]*(?:e[-+]?\d+)?", re.ASCII)
_BOOLEANS = dict.fromkeys(("true", "yes", "np.true_"), 1.0) | dict.fromkeys(("false", "no", "np.false_"), 0.0)
_NOT_FINITE = re.compile(r"[-+]?\.?(?:nan|inf|infinity|\u221e)|na|n/a|#n/a|<na>|null|none|nil|~|")
_WRAPPERS = tuple(
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r'"(.*)"',
        r"'(.*)'",
        r"\[(.*)\]",
        r"\((.*)\)",
        r"(.*),",
        # Only calls that keep their argument's value are unwrapped: `log(2)` is not 2.
        r"(?:\w+\.)*(?:(?:b?float|u?int)\d*|bool_?|double|longdouble|decimal|(?:device|nd)?array|\w*tensor)"
        r"\((.*?)(?:,\s*[a-z_]+=.*)?\)",
        r"<tf\.tensor:[^>]*numpy=(.*)>",
        r"(?:\[1\]|!!float|!!int) +(.*)",
    )
)


def read_number(text: str) -> float | Unusable:
    if len(text) > MAX_VALUE_LENGTH:
        return Unusable.NOT_A_NUMBER
    text = text.strip().lower().replace("\u2212", "-")
    in_list = False
    while not _NUMBER.fullmatch(text):
        match = next(filter(None, (wrapper.fullmatch(text) for wrapper in _WRAPPERS)), None)
        if match is None:
            found = _read_non_numeric(text)
            # `[1,2]` and `[]` are lists, and not a decimal comma or a missing value.
            is_list = in_list and (not text or found is Unusable.COMMA)
            return Unusable.NOT_A_NUMBER if is_list else found
        in_list = text[0] in "[(" or (in_list and text[0] not in "'\"")
        text = match[1].strip()
    value = float(text)
    return value if abs(value) < MAX_MAGNITUDE else Unusable.TOO_LARGE


def is_plain(text: str) -> bool:
    """Whether Codabench can store the value as it is written."""
    return text in ("True", "False") or bool(_NUMBER.fullmatch(text.strip().lower()))


def _read_non_numeric(text: str) -> float | Unusable:
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _NOT_FINITE.fullmatch(text):
        return Unusable.NOT_FINITE
    if _WITH_COMMA.fullmatch(text):
        return Unusable.COMMA
    if text.endswith("%") and _NUMBER.fullmatch(text[:-1].rstrip()):
        return Unusable.PERCENT
    return Unusable.NOT_A_NUMBER
