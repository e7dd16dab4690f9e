"""Helpers for the notes that tell a user about irregular files or keys."""

from collections.abc import Iterator

from codabench_operator.reasons import Note, quoted

# Ten names show a pattern and still fit in a status line.
MAX_NAMES_SHOWN = 10


def capital(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


class Names:
    """A list of names that prints the first few and counts the rest, for use in a `detail`."""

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
    """A collector that makes one Note for each message, however many files or keys it applies to."""

    def __init__(self) -> None:
        self._names: dict[str, Names] = {}

    def add(self, message: str, name: str) -> None:
        self._names.setdefault(message, Names()).add(name)

    def __iter__(self) -> Iterator[tuple[str, Names]]:
        return iter(self._names.items())

    def notes(self) -> list[Note]:
        return [Note(message, f"This applies to {names}.") for message, names in self]
