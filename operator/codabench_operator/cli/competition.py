"""A parser for a bundle's `competition.yaml` that follows Codabench's rules.

Pages, dates and the logo do not affect a run, so they are not checked.
"""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import yaml

from codabench_operator.cli.errors import CliError
from codabench_operator.reasons import quoted

FILE = "competition.yaml"
DEFAULT_IMAGE = "codalab/codalab-legacy:py37"
DEFAULT_TIME_LIMIT = 600
COMPONENTS = ("ingestion_program", "input_data", "scoring_program", "reference_data")
COMPUTATIONS: dict[str, Callable[[list[float]], float]] = {
    "avg": statistics.mean,
    "sum": sum,
    "min": min,
    "max": max,
}

Section = dict[Any, Any]


@dataclass(frozen=True)
class Task:
    """A task of a competition: the programs and data that evaluate a submission."""

    number: int
    name: str
    components: dict[str, str]  # The values are paths in the bundle.
    during_scoring: bool
    key: str = ""  # Only a task that is stored on a Codabench server has a key.


@dataclass(frozen=True)
class CompetitionPhase:
    """A phase of a competition, with its tasks and its time limit."""

    number: int
    name: str
    time_limit: int
    tasks: list[Task]


@dataclass(frozen=True)
class Column:
    """A leaderboard column."""

    index: int
    key: str
    title: str
    precision: int
    computation: str = ""
    operands: tuple[int, ...] = ()  # These are the indexes of the columns that it is computed from.


@dataclass(frozen=True)
class Competition:
    """The parts of `competition.yaml` that are needed to run a submission and show its scores."""

    title: str
    image: str
    phases: list[CompetitionPhase]
    columns: list[Column]

    def choose(self, phase: str | None, tasks: Sequence[str]) -> tuple[CompetitionPhase, list[Task]]:
        """Selects the named phase, or else the first with the named tasks. No task name selects all tasks."""
        phases = [_choose("phase", self.phases, phase)] if phase else self.phases
        offered = list({task.number: task for each in phases for task in each.tasks}.values())
        named = [_choose("task", offered, name) for name in tasks]
        wanted = list({task.number: task for task in named}.values())
        for each in phases:
            if all(task in each.tasks for task in wanted):
                return each, wanted or each.tasks
        raise CliError("no phase has all of these tasks. Submit them one phase at a time.")


def parse(content: bytes) -> Competition:
    document = _section(_load(content), "the top level")
    version = _text(document, "version", "the top level") or "1"
    title = _text(document, "title", "the top level")
    if version == "2":
        image = _text(document, "docker_image", "the top level")
        phases, columns = _phases(document), _columns(document)
    elif version in ("1", "1.5"):
        image = _text(document, "competition_docker_image", "the top level")
        phases, columns = _legacy_phases(document), _legacy_columns(document)
    else:
        raise _invalid(f"version is {quoted(version)}, and Codabench knows 1, 1.5 and 2")
    if not phases:
        raise _invalid("there is no phase")
    return Competition(title, image or DEFAULT_IMAGE, phases, columns)


def _phases(document: Section) -> list[CompetitionPhase]:
    tasks: dict[int, Task] = {}
    for where, entry in _entries(document, "tasks"):
        number = _integer(entry.get("index"), f"{where}.index")
        if number in tasks:
            raise _invalid(f"two tasks have the index {number}")
        name, key = _text(entry, "name", where), _text(entry, "key", where)
        during = _flag(entry, "ingestion_only_during_scoring", where)
        tasks[number] = Task(number, name, {} if key else _components(entry, where), during, key)

    entries = _entries(document, "phases")
    entries.sort(key=lambda pair: _integer(pair[1].get("index"), f"{pair[0]}.index", 0))
    indexed = all(entry.get("index") is not None for _, entry in entries)
    phases = []
    for position, (where, entry) in enumerate(entries):
        listed = entry.get("tasks")
        if not isinstance(listed, list) or not listed:
            raise _invalid(f"{where}.tasks must be a list of task indexes, such as [0]")
        numbers = dict.fromkeys(_integer(number, f"each of {where}.tasks") for number in listed)
        if unknown := numbers.keys() - tasks.keys():
            raise _invalid(f"{where}.tasks names {min(unknown)}, and no task has that index")
        number = _integer(entry["index"], f"{where}.index") if indexed else position
        name = _text(entry, "name", where)
        phases.append(
            CompetitionPhase(number, name, _time_limit(entry, where), [tasks[each] for each in numbers])
        )
    return phases


def _legacy_phases(document: Section) -> list[CompetitionPhase]:
    if isinstance(document.get("phases"), list):
        raise _invalid("phases is a list, as in version 2, but the line `version: 2` is missing")
    entries = []
    for label, value in _section(document.get("phases"), "phases").items():
        where = f"phases.{label}"
        entry = _section(value, where)
        entries.append((_integer(entry.get("phasenumber"), f"{where}.phasenumber"), where, entry))
    entries.sort(key=lambda found: found[0])
    # Version 1.8 begins with a phase that only groups the others.
    if any(entry.get("is_parallel_parent") or entry.get("parent_phasenumber") for *_, entry in entries):
        del entries[0]
    phases = []
    for number, where, entry in entries:
        name = _text(entry, "label", where)
        during = _flag(entry, "ingestion_program_only_during_scoring", where)
        task = Task(number, name, _components(entry, where), during)
        phases.append(CompetitionPhase(number, name, _time_limit(entry, where), [task]))
    return phases


def _components(entry: Section, where: str) -> dict[str, str]:
    paths = {component: path for component in COMPONENTS if (path := _text(entry, component, where))}
    if "scoring_program" not in paths:
        raise _invalid(f"{where} has no scoring_program")
    return paths


def _time_limit(entry: Section, where: str) -> int:
    return (
        _integer(entry.get("execution_time_limit"), f"{where}.execution_time_limit", 0) or DEFAULT_TIME_LIMIT
    )


def _columns(document: Section) -> list[Column]:
    if not document.get("leaderboards"):
        return []
    _, board = _entries(document, "leaderboards")[0]  # Codabench uses the first one for every phase.
    columns = []
    for position, (where, entry) in enumerate(_entries(board, "columns", "leaderboards[0].")):
        if not (key := _text(entry, "key", where)):
            raise _invalid(f"{where} has no key")
        computation, operands = _text(entry, "computation", where), entry.get("computation_indexes")
        if computation and computation not in COMPUTATIONS:
            raise _invalid(f"{where}.computation must be one of {', '.join(COMPUTATIONS)}")
        if not isinstance(operands, list):
            operands = _text(entry, "computation_indexes", where).replace(",", " ").split()
        columns.append(
            Column(
                _integer(entry.get("index"), f"{where}.index", position),
                key,
                _text(entry, "title", where) or key,
                _integer(entry.get("precision"), f"{where}.precision", 2),
                computation,
                tuple(_integer(each, f"each of {where}.computation_indexes") for each in operands),
            )
        )
    return sorted(columns, key=lambda column: column.index)


def _legacy_columns(document: Section) -> list[Column]:
    leaderboard = _section(document.get("leaderboard") or {}, "leaderboard")
    boards = _section(leaderboard.get("leaderboards") or {}, "leaderboard.leaderboards")
    first = _board_label(next(iter(boards.values()), None), "leaderboard.leaderboards")
    columns = []
    for key, value in _section(leaderboard.get("columns") or {}, "leaderboard.columns").items():
        where = f"leaderboard.columns.{key}"
        entry = _section(value, where)
        if _board_label(entry.get("leaderboard"), f"{where}.leaderboard") == first:
            rank = _integer(entry.get("rank"), f"{where}.rank", 1)
            precision = _integer(entry.get("numeric_format"), f"{where}.numeric_format", 2)
            columns.append(Column(rank, str(key), _text(entry, "label", where) or str(key), precision))
    return sorted(columns, key=lambda column: column.index)


def _board_label(board: object, where: str) -> str:
    return _text(_section(board or {}, where), "label", where).lower()


def _load(content: bytes) -> object:
    try:
        return yaml.safe_load(content)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}" if error.problem_mark else "it"
        hint = ". The file has no-break spaces: retype them" if ":\xa0".encode() in content else ""
        raise _invalid(f"{line} is not valid YAML: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = f"line {len(content[: error.position + 1].splitlines())}"
        raise _invalid(
            f"{line} has a character that YAML forbids, or the file is not saved as UTF-8"
        ) from None
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
        # PyYAML raises these for a date such as 2024-13-01, a mistyped tag or endless nesting.
        raise _invalid(f"a value cannot be read: {error}") from None


def _invalid(problem: str) -> CliError:
    return CliError(f"{FILE}: {problem}")


def _section(value: object, where: str) -> Section:
    if not isinstance(value, dict):
        raise _invalid(f"{where} must hold `key: value` lines")
    return value


def _entries(section: Section, key: str, prefix: str = "") -> list[tuple[str, Section]]:
    """Returns a list's items, each with its location (such as `tasks[0]`) for error messages."""
    value = section.get(key)
    if not isinstance(value, list):
        raise _invalid(f"{prefix}{key} must be a list, with `- ` before each item")
    addresses = [f"{prefix}{key}[{position}]" for position in range(len(value))]
    return [(where, _section(item, where)) for where, item in zip(addresses, value, strict=True)]


def _text(section: Section, key: str, where: str) -> str:
    value = section.get(key)
    if isinstance(value, dict | list | set | bytes):
        raise _invalid(f"{key} in {where} must be a single value")
    return "" if value is None else str(value).strip()


def _integer(value: object, what: str, default: int | None = None) -> int:
    if value is None and default is not None:
        return default
    text = str(value).strip().removesuffix(".0") if isinstance(value, int | float | str) else ""
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise _invalid(f"{what} must be a whole number" + (f", not {quoted(text)}" if text else ""))
    return int(text)


def _flag(section: Section, key: str, where: str) -> bool:
    word = _text(section, key, where).lower()
    if word not in ("", "false", "no", "0", "true", "yes", "1"):
        raise _invalid(f"{where}.{key} must be true or false, not {quoted(word)}")
    return word in ("true", "yes", "1")


Named = TypeVar("Named", CompetitionPhase, Task)


def _choose(kind: str, options: list[Named], wanted: str) -> Named:
    """Finds a phase or a task by number, by name, or by a unique part of its name."""
    word = wanted.strip().casefold()
    found = (
        [each for each in options if str(each.number) == word]
        or [each for each in options if each.name.casefold() == word]
        or [each for each in options if word in each.name.casefold() and not word.isdigit()]
    )
    if len(found) != 1:
        listing = "".join(f"\n{each.number}  {each.name}" for each in found or options)
        problem = f"more than one {kind} matches" if found else f"there is no {kind}"
        raise CliError(f"{problem} {quoted(wanted)}. Give a number or a name:{listing}")
    return found[0]
