"""Reading the scores that a scoring program wrote."""

import codecs
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from codabench_operator.formats.score_pairs import BadSyntax, Pair, object_pairs, text_pairs
from codabench_operator.formats.score_values import Unusable, is_plain, read_number
from codabench_operator.formats.text import UNDECODED, decode, is_utf8
from codabench_operator.notes import Names, Remarks
from codabench_operator.protocol import APP_OUTPUT, MAX_SCORE_KEY, MAX_SCORES, SCORE_FILES, key_matches
from codabench_operator.reasons import (
    OUT_OF_MEMORY,
    Failure,
    Fault,
    Forgiven,
    Note,
    Reason,
    quoted,
    size_text,
)
from codabench_operator.safefs.trees import open_inside
from codabench_operator.safefs.walk import walk

_EXAMPLES = dict(zip(SCORE_FILES, ('{"accuracy": 0.91}', "accuracy: 0.91"), strict=True))
# Scores take a few hundred bytes. This leaves room for lists of per-sample results beside them.
MAX_SCORES_BYTES = 32 * 1024 * 1024
MAX_FORGIVEN = 30
# The search for a misnamed or misplaced scores file gives up after this many entries.
MAX_ENTRIES_SEARCHED = 5000

_REPEATED = "In {}, a key is given more than once. As on Codabench, its last value counts."
_SIMILAR_NAME = re.compile(r"scor|^(?:results?|metrics?)\.(?:json|txt)$", re.IGNORECASE)


class Scores(NamedTuple):
    """The usable scores of a file, with notes about what was left out."""

    values: dict[str, float]
    notes: list[Note]
    forgiven: list[Forgiven]


def read_scores(
    folder: Path, *, max_keys: int, max_key_length: int, patterns: list[list[str]] | None = None
) -> Scores:
    """Reads the scorer's /app/output from `folder`. Fails unless Codabench can store at least one score.

    Only the keys that match `patterns` may leave. The limits are theirs, and no note names another.
    """
    for name in SCORE_FILES:
        if (data := _read(folder, name)) is None:
            continue
        text, problems = _text(name, data), list[str]()
        if not is_utf8(data) or (name.endswith(".json") and data.startswith(codecs.BOM_UTF8)):
            problems.append("is not saved as plain UTF-8")
        try:
            pairs = (object_pairs if name.endswith(".json") else text_pairs)(text, problems.append)
            scores = _usable_scores(name, pairs, max_keys, max_key_length, patterns or [])
        except BadSyntax as bad:
            line = text.split("\n")[bad.line - 1]
            detail = f"See line {bad.line}." if patterns else f"Line {bad.line} reads {quoted(line)}."
            raise _failure(name, bad.problem, detail) from None
        except OUT_OF_MEMORY:
            message = "takes too much memory to read. Put everything but scores in other files."
            raise _failure(name, message) from None
        scores.forgiven.extend(Forgiven(f"The scoring program's {name} {it}.") for it in problems)
        return scores
    raise _missing_file_failure(folder)


def _failure(name: str, problem: str, detail: str = "", *, fault: Fault | None = Fault.ORGANIZER) -> Failure:
    return Failure(Reason.INVALID_SCORES, f"The scoring program's {name} {problem}", detail, fault=fault)


def _read(folder: Path, name: str) -> bytes | None:
    file = open_inside(folder, name, mounted_at=APP_OUTPUT)
    if file is None:
        return None
    with file:
        data = file.read(MAX_SCORES_BYTES + 1)
    if len(data) > MAX_SCORES_BYTES:
        limit = size_text(MAX_SCORES_BYTES)
        message = f"is larger than the limit of {limit}. Put everything but scores in other files."
        raise _failure(name, message)
    return data


def _text(name: str, data: bytes) -> str:
    text = decode(data)
    if not text or text.isspace():
        raise _failure(name, f"is empty. Write scores like {_EXAMPLES[name]} and close the file.", fault=None)
    if "\0" in text:
        raise _failure(name, f"holds binary data. Write it as text, like {_EXAMPLES[name]}.")
    return text


def _usable_scores(
    name: str, pairs: Iterable[Pair], max_keys: int, max_key_length: int, patterns: list[list[str]]
) -> Scores:
    found: dict[str, float | Unusable] = {}
    staying: dict[str, float] = {}
    left_out, repeated = Remarks(), Remarks()
    forgiven: list[Forgiven] = []
    for count, (key, text) in enumerate(pairs, 1):
        if count > MAX_SCORES:  # All top-level keys and lines count here, usable or not.
            raise _failure(name, f"has more than {MAX_SCORES:,} entries. Write at most {max_keys:,} scores.")
        is_text = key.strip() and key.isprintable() and UNDECODED not in key
        value = read_number(text or "") if is_text else Unusable.BAD_KEY
        if not key_matches(key, patterns):
            if isinstance(value, float) and len(key) <= MAX_SCORE_KEY:
                staying[key] = value
        elif text is None:
            left_out.add("a line was left out because it is not of the form 'name: 0.91'", key)
        elif len(key) > max_key_length:
            left_out.add(f"a key was left out because it is longer than {max_key_length} characters", key)
        else:
            if key in found:
                repeated.add(_REPEATED.format(name), key)
            if len(forgiven) < MAX_FORGIVEN:
                forgiven += _forgiven_value(name, key, text, value)
            found[key] = value

    values = {}
    for key, value in found.items():
        if isinstance(value, Unusable):
            left_out.add(f"a key was left out because {value.value}", key)
        else:
            values[key] = value
    if len(values) > max_keys:
        problem = (
            f"has more than the limit of {max_keys:,} scores. Write only those that the leaderboard shows, "
            "or have the host list those in policy.scores.keys."
        )
        raise _failure(name, problem, f"It has {len(values)}.")
    if not values and (not staying or any(left_out)):
        causes = "".join(f" In it, {cause}." for cause, _ in left_out)
        detail = " ".join(f"Left out: {names}." for _, names in left_out)
        # Bad predictions can make an honest scorer write NaN, a text or nothing at all.
        fault = Fault.ORGANIZER if {Unusable.COMMA, Unusable.PERCENT} & set(found.values()) else None
        raise _failure(name, f"has no usable score, like {_EXAMPLES[name]}.{causes}", detail, fault=fault)
    notes = [Note(f"In {name}, {cause}.", f"Left out: {names}.") for cause, names in left_out]
    return Scores(values | staying, notes + repeated.notes(), forgiven)


def _forgiven_value(name: str, key: str, text: str, value: float | Unusable) -> list[Forgiven]:
    """Codabench skips a key that is no column, but its worker cannot post any JSON that has a NaN."""
    is_nan = text.lower().lstrip("-.") in ("nan", "inf", "infinity")
    if not is_nan and (isinstance(value, Unusable) or is_plain(text)):
        return []
    problem = "is NaN or infinite" if is_nan else "is no plain number. Convert it with float()"
    message = f"The scoring program's {name} has a value that {problem}."
    breaks_all = is_nan and name.endswith(".json")
    return [Forgiven(message, f"Its key is {quoted(key)}.", column=None if breaks_all else key)]


def _missing_file_failure(folder: Path) -> Failure:
    similar, others = Names(), Names()
    misplaced = irregular = False
    for node in islice(walk(folder, max_depth=5), MAX_ENTRIES_SEARCHED):
        if node.name in SCORE_FILES and node.parents:
            misplaced = True
        elif node.name in SCORE_FILES:
            irregular = True
        names = similar if _SIMILAR_NAME.search(node.name) else others
        names.add(node.path)
    if irregular:
        seen = (
            "Something there has that name, but it is a folder, a pipe, or a link to no file in that folder."
        )
    elif misplaced:
        seen = "There is one in a subfolder, where it does not count."
    elif similar:
        seen = "Something there has a similar name, and may need renaming."
    else:
        seen = "It wrote only other files there." if others else "That folder is empty."
    message = f"The scoring program did not write scores.json or scores.txt in {APP_OUTPUT}. {seen}"
    names = similar or others
    fault = Fault.ORGANIZER if irregular or misplaced else None
    return Failure(Reason.INVALID_SCORES, message, f"Found {names}." if names else "", fault=fault)
