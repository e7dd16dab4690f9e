"""Pieces that this package's messages share."""

from collections.abc import Iterator

from codabench_operator.reasons import Note, quoted

# Enough names to show a pattern, and few enough for a status line.
MAX_NAMES_SHOWN = 10


def capital(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


class Names:
    """The first few of any number of names, for a `detail`."""

    def __init__(self) -> None:
        self._shown: list[str] = []
        self._count = 0

    def add(self, name: str) -> None:
        self._count += 1
        if len(self._shown) < MAX_NAMES_SHOWN:
            self._shown.append(quoted(name))

    def __bool__(self) -> bool:
        return self._count > 0

    def __str__(self) -> str:
        more = self._count - len(self._shown)
        return ", ".join(self._shown) + (f" and {more} more" if more else "")


class Remarks:
    """Gathers one Note for each message, however many files or keys it applies to."""

    def __init__(self) -> None:
        self._names: dict[str, Names] = {}

    def add(self, message: str, name: str) -> None:
        self._names.setdefault(message, Names()).add(name)

    def __iter__(self) -> Iterator[tuple[str, Names]]:
        return iter(self._names.items())

    def notes(self) -> list[Note]:
        return [Note(message, f"This applies to {names}.") for message, names in self]
