"""The parts of `competition.yaml` that a run and its leaderboard need, read by Codabench's rules.

This accepts all that Codabench does, and some that it refuses. `bundle/check/` names the latter.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from codabench_operator.bundle.document import Section, scalar, whole_number
from codabench_operator.errors import CliError
from codabench_operator.reasons import quoted

DEFAULT_IMAGE = "codalab/codalab-legacy:py37"
DEFAULT_TIME_LIMIT = 600
COMPONENTS = ("ingestion_program", "input_data", "scoring_program", "reference_data")


@dataclass(frozen=True)
class Task:
    """A task of a competition: the programs and data that evaluate a submission."""

    number: int | str  # Codabench takes any value as a task's index.
    name: str
    components: dict[str, str]  # The values are paths in the bundle, or keys of datasets.
    during_scoring: bool
    where: str  # A place in the file reads like `tasks[0]`.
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
    precision: int = 2
    ascending: bool = False
    hidden: bool = False
    primary: bool = False
    computation: str = ""
    operands: tuple[int, ...] = ()  # A computed column lists the indexes of its sources.


@dataclass(frozen=True)
class Competition:
    """The parts of `competition.yaml` that are needed to run a submission and show its scores."""

    title: str
    image: str
    tasks: dict[Any, Task]  # The keys are the indexes as written.
    phases: list[CompetitionPhase]
    columns: list[Column]

    def choose(self, phase: str | None, tasks: Sequence[str]) -> tuple[CompetitionPhase, list[Task]]:
        """Selects the named phase, or else the first with the named tasks. No task name selects all tasks."""
        phases = [_choose("phase", self.phases, phase)] if phase else self.phases
        offered = _distinct(task for each in phases for task in each.tasks)
        if not offered:
            raise CliError(f"phase {phases[0].number} has no task")
        wanted = _distinct(_choose("task", offered, name) for name in tasks)
        for each in phases:
            if each.tasks and all(task in each.tasks for task in wanted):
                return each, wanted or each.tasks
        raise CliError("no phase has all of these tasks. Submit them one phase at a time.")


def read(document: Section) -> Competition:
    """Reads as much as it can, and leaves the problems in `document`."""
    version = document.text("version") or "1"
    if version not in ("1", "1.5", "2"):
        document.report("version", f"is {quoted(version)}, and Codabench knows 1, 1.5 and 2")
    elif version != "2" and not is_legacy(document):
        document.report("phases", "is a list, as in version 2, but the line `version: 2` is missing")
    if is_legacy(document):
        phases, columns = _legacy_phases(document), _legacy_columns(document)
        tasks = {phase.number: phase.tasks[0] for phase in phases}
    else:
        tasks = _tasks(document)
        phases = _phases(document, tasks)
        columns = _columns(document)
    if not phases:
        document.report("phases", "has no phase")
    image = document.text("competition_docker_image" if is_legacy(document) else "docker_image")
    return Competition(document.text("title"), image or DEFAULT_IMAGE, tasks, phases, columns)


def is_legacy(document: Section) -> bool:
    """Whether the file has the form of CodaLab's versions 1.5 and 1.8."""
    values = document.values
    return scalar(values.get("version")) != "2" and not isinstance(values.get("phases"), list)


def phase_sections(document: Section) -> list[Section]:
    """Returns the phases in Codabench's order."""
    if not is_legacy(document):
        return _ordered(document.entries("phases"), "index", 0)
    phases = document.section("phases")
    entries = _ordered([entry for _, entry in phases.sections()] if phases else [], "phasenumber", 0)
    # Version 1.8 begins with a phase that only groups the others.
    grouped = any(
        it.values.get("is_parallel_parent") or it.values.get("parent_phasenumber") for it in entries
    )
    return entries[1:] if grouped else entries


def listed_tasks(entry: Section, tasks: dict[Any, Task]) -> list[Task]:
    """Returns the tasks that a phase or a solution names."""
    listed = entry.values.get("tasks")
    if not isinstance(listed, list | set | dict | str) or not all(isinstance(it, Hashable) for it in listed):
        entry.report("tasks", "must be a list of task indexes, such as [0]")
        return []
    by_text = {str(task.number): task for task in tasks.values()}
    found = {index: tasks.get(index) or by_text.get(scalar(index)) for index in listed}
    if unknown := [scalar(index) for index, task in found.items() if not task]:
        entry.report("tasks", f"names {', '.join(unknown)}, and no task has that index")
    return _distinct(filter(None, found.values()))


def _tasks(document: Section) -> dict[Any, Task]:
    tasks: dict[Any, Task] = {}
    for entry in document.entries("tasks"):
        index = entry.values.get("index")
        key = entry.text("key")
        if "index" not in entry.values or not isinstance(index, Hashable):
            entry.report("index", "must be given, as a number")
            index = entry.where
        elif index in tasks:
            entry.report("index", f"is repeated: two tasks have the index {scalar(index)}")
            index = entry.where
        whole = whole_number(index)
        number = scalar(index) if whole is None else whole
        if key:
            name = scalar(entry.values.get("name"))
            tasks[index] = Task(number, name, {}, during_scoring=False, where=entry.where, key=key)
            continue
        during = entry.flag("ingestion_only_during_scoring")
        tasks[index] = Task(number, entry.text("name"), _components(entry), during, entry.where)
    return tasks


def _phases(document: Section, tasks: dict[Any, Task]) -> list[CompetitionPhase]:
    entries = phase_sections(document)
    return [
        CompetitionPhase(number, entry.text("name"), _time_limit(entry), listed_tasks(entry, tasks))
        for number, entry in zip(_numbers(entries, "index"), entries, strict=True)
    ]


def _legacy_phases(document: Section) -> list[CompetitionPhase]:
    entries = phase_sections(document)
    phases = []
    for number, entry in zip(_numbers(entries, "phasenumber"), entries, strict=True):
        name, during = entry.text("label"), entry.flag("ingestion_program_only_during_scoring")
        task = Task(number, name, _components(entry), during, entry.where)
        phases.append(CompetitionPhase(number, name, _time_limit(entry), [task]))
    return phases


def _ordered(entries: list[Section], key: str, default: int) -> list[Section]:
    """Sorts by the values as written, as Codabench does, or else as numbers."""
    try:
        return sorted(entries, key=lambda entry: entry.values.get(key, default))
    except (TypeError, RecursionError):
        return sorted(entries, key=lambda entry: entry.integer(key, default, signed=True))


def _numbers(entries: list[Section], key: str) -> Sequence[int]:
    """Returns the phases' own numbers if these tell them apart, and otherwise their positions."""
    numbers = [number for it in entries if (number := whole_number(it.values.get(key))) is not None]
    return numbers if len(set(numbers)) == len(entries) else range(len(entries))


def _components(entry: Section) -> dict[str, str]:
    return {component: path for component in COMPONENTS if (path := entry.text(component))}


def _time_limit(entry: Section) -> int:
    given = entry.values.get("execution_time_limit")
    return (entry.integer("execution_time_limit", 0) if given else 0) or DEFAULT_TIME_LIMIT


def _columns(document: Section) -> list[Column]:
    if not document.values.get("leaderboards") or not (boards := document.entries("leaderboards")):
        return []
    board, columns = boards[0], []  # Codabench uses the first one for every phase.
    primary = board.integer("primary_index", 0)
    for position, entry in enumerate(board.entries("columns")):
        index = entry.integer("index", position)
        key = entry.text("key")
        if not key:
            entry.report("key", "is missing")
            continue
        columns.append(
            Column(
                index,
                key,
                entry.text("title") or key,
                entry.integer("precision", 2, signed=True),
                ascending=entry.text("sorting").lower().startswith("asc"),
                hidden=entry.flag("hidden"),
                primary=index == primary,
                computation=entry.text("computation"),
                operands=operands(entry),
            )
        )
    return sorted(columns, key=lambda column: column.index)


def operands(column: Section) -> tuple[int, ...]:
    """Returns the indexes that a column is computed from. Codabench reads the text `'01'` as 0 and 1."""
    listed = column.values.get("computation_indexes")
    if not isinstance(listed, list | set | dict):
        text = scalar(listed)
        listed = list(text) if isinstance(listed, str) and text.isdigit() else [text]
    words = [word for item in listed for word in scalar(item).replace(",", " ").split()]
    numbers = [number for word in words if (number := whole_number(word)) is not None]
    if len(numbers) < len(words):
        column.report("computation_indexes", "must be a list of column indexes, such as [0, 1]")
    return tuple(numbers)


def _legacy_columns(document: Section) -> list[Column]:
    if not document.values.get("leaderboard") or not (leaderboard := document.section("leaderboard")):
        return []
    boards, listed = leaderboard.section("leaderboards"), leaderboard.section("columns")
    if not boards or not listed:
        return []
    first = _board_label(next(iter(boards.values.values()), None))
    keys = {entry.where: scalar(key) for key, entry in listed.sections()}
    entries = _ordered([entry for _, entry in listed.sections()], "rank", 1)
    columns = []
    for index, entry in enumerate(entries):
        if _board_label(entry.values.get("leaderboard")) == first:
            key = entry.text("title") or keys[entry.where]  # On Codabench, a `title` replaces the key.
            columns.append(
                Column(
                    index,
                    key,
                    entry.text("label") or key,
                    entry.integer("numeric_format", 2, signed=True),
                    ascending=scalar(entry.values.get("sort")).lower().startswith("asc"),
                    hidden=entry.flag("hidden"),
                    primary=index == 0,
                )
            )
    return columns


def _board_label(board: object) -> str:
    return scalar(board.get("label")).lower() if isinstance(board, dict) else ""


def _distinct(tasks: Iterable[Task]) -> list[Task]:
    return list({task.where: task for task in tasks}.values())


Named = TypeVar("Named", CompetitionPhase, Task)


def _choose(kind: str, options: list[Named], wanted: str) -> Named:
    """Finds a phase or a task by number, by name, or by a unique part of its name."""
    word = wanted.strip().casefold()
    found = (
        [each for each in options if str(each.number).casefold() == word]
        or [each for each in options if each.name.casefold() == word]
        or [each for each in options if word in each.name.casefold() and not word.isdigit()]
    )
    if len(found) != 1:
        listing = "".join(f"\n{each.number}  {each.name}" for each in found or options)
        problem = f"more than one {kind} matches" if found else f"there is no {kind}"
        raise CliError(f"{problem} {quoted(wanted)}. Give a number or a name:{listing}")
    return found[0]
