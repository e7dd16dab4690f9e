"""Reading the values of `competition.yaml`. Problems are collected, so that one pass can name them all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from codabench_operator.errors import CliError
from codabench_operator.formats.metadata import QUOTING
from codabench_operator.formats.text import decode
from codabench_operator.reasons import quoted

FILE = "competition.yaml"
MAX_INTEGER = 2**31 - 1  # Codabench's database stores no larger number.

_TRUE, _FALSE = ("true", "t", "yes", "y", "on", "1", "1.0"), ("false", "f", "no", "n", "off", "0", "0.0")


@dataclass(frozen=True)
class Section:
    """A mapping in the file. A value that cannot be read is reported, and a default stands in for it."""

    values: dict[Any, Any]
    where: str = ""  # A place in the file reads like `tasks[0]`.
    problems: dict[str, str] = field(default_factory=dict)  # All sections share this map of locations.

    def at(self, key: object) -> str:
        return f"{self.where}.{key}" if self.where else str(key)

    def report(self, key: object, problem: str) -> None:
        """Records a problem that completes a sentence about the key. Only a key's first one is kept."""
        self.problems.setdefault(self.at(key), problem)

    def raise_problems(self) -> None:
        if self.problems:
            lines = [f"{where} {problem}" for where, problem in self.problems.items()]
            raise CliError(f"{FILE}: " + "\n".join(lines))

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if isinstance(value, dict | list | set | bytes):
            self.report(key, "must be a single value")
        return scalar(value)

    def integer(self, key: str, default: int, *, signed: bool = False) -> int:
        value = self.values.get(key)
        number = whole_number(value)
        if number is not None and (signed or number >= 0):
            return number
        if value is not None:
            self.report(key, f"must be a whole number{_not(value)}")
        return default

    def flag(self, key: str) -> bool:
        word = self.text(key).lower()
        if word not in ("", *_TRUE, *_FALSE):
            self.report(key, f"must be true or false{_not(word)}")
        return word in _TRUE

    def section(self, key: object) -> "Section | None":
        return self._child(self.values.get(key), self.at(key))

    def sections(self) -> Iterator[tuple[object, "Section"]]:
        """Yields each key with its mapping."""
        return ((key, child) for key in self.values if (child := self.section(key)))

    def entries(self, key: str) -> list["Section"]:
        """Returns the mappings of a list."""
        items = self.values.get(key)
        if not isinstance(items, list):
            self.report(key, "is missing" if items is None else "must be a list, with `- ` before each item")
            return []
        children = [self._child(item, f"{self.at(key)}[{position}]") for position, item in enumerate(items)]
        return [child for child in children if child]

    def _child(self, value: object, where: str) -> "Section | None":
        if isinstance(value, dict):
            return Section(value, where, self.problems)
        self.problems.setdefault(where, "is missing" if value is None else "must hold `key: value` lines")
        return None


def load(content: bytes) -> Section:
    try:
        values = yaml.safe_load(content)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}" if error.problem_mark else "it"
        hint = ". The file has no-break spaces: retype them" if ":\xa0".encode() in content else ""
        problem = f"{line} is not valid YAML: {error.problem}{hint}"
        written = decode(content).split("\n")[error.problem_mark.line :] if error.problem_mark else []
        if written and written[0].strip():
            problem += f". It reads {quoted(written[0])}. {QUOTING}"
    except yaml.reader.ReaderError as error:
        line = f"line {len(content[: error.position + 1].splitlines())}"
        problem = f"{line} has a character that YAML forbids, or the file is not saved as UTF-8"
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
        # PyYAML raises these for a date such as 2024-13-01, a mistyped tag or endless nesting.
        problem = f"a value cannot be read: {error}"
    else:
        if isinstance(values, dict):
            return Section(values)
        problem = "the top level must hold `key: value` lines"
    raise CliError(f"{FILE}: {problem}")


def scalar(value: object) -> str:
    """Returns a single value as text. Anything else is empty, since aliases can make a list enormous."""
    return "" if value is None or isinstance(value, dict | list | tuple | set | bytes) else str(value).strip()


def whole_number(value: object) -> int | None:
    """Reads a number as Codabench does, which takes `90`, `'90'` and `90.0` alike."""
    try:
        number = int(re.sub(r"\.0*$", "", scalar(value)))
    except ValueError:
        return None
    return number if abs(number) <= MAX_INTEGER else None


def _not(value: object) -> str:
    return f", not {quoted(scalar(value))}" if scalar(value) else ""
