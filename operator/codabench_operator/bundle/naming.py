"""Finds free names for new Submissions."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Sequence

from codabench_operator.api import names


def slug(text: str, limit: int = 30) -> str:
    """Turns `text` into a name prefix, cut between words. It is empty without a Latin letter or digit."""
    latin = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    whole = "-".join(re.findall("[a-z0-9]+", latin))
    return whole if len(whole) <= limit else whole[: limit + 1].rsplit("-", 1)[0][:limit]


def free_names(stem: str, used: Collection[str], endings: Sequence[str] = ("",)) -> list[str]:
    """Returns `STEM-N` with each ending, for the lowest N that is not in use."""
    stem = stem[: names.MAX_LENGTH - len("-999999") - max(map(len, endings))].rstrip("-.")
    taken = {name.removeprefix(f"{stem}-").partition("-")[0] for name in used if name.startswith(f"{stem}-")}
    number = next(number for number in itertools.count(1) if str(number) not in taken)
    return [f"{stem}-{number}{ending}" for ending in endings]


def endings(labels: Sequence[str], prefix: str = "") -> list[str]:
    """Returns a name ending for each label. Labels that do not tell the names apart give way to positions."""
    if len(labels) == 1:
        return [""]
    words = [slug(label, 16) for label in labels]
    if len(set(filter(None, words))) < len(words):
        words = [f"{position}-{word}".rstrip("-") for position, word in enumerate(words, 1)]
    return [f"{prefix}-{word}" for word in words]
