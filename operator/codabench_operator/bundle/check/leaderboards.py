"""Finds what Codabench would refuse in a competition's leaderboards, or could not fill or show."""

from codabench_operator.bundle import competition
from codabench_operator.bundle.check import fields
from codabench_operator.bundle.competition import Competition
from codabench_operator.bundle.document import Section, scalar, whole_number
from codabench_operator.bundle.leaderboard import AVERAGE_RANK, COMPUTATIONS

_RULES = (
    "Add",
    "Add_And_Delete",
    "Add_And_Delete_Multiple",
    "Force_Last",
    "Force_Latest_Multiple",
    "Force_Best",
)
_SORTINGS = ("asc", "desc")
_KEY_LIMIT = 36


def check(document: Section, found: Competition) -> None:
    if competition.is_legacy(document):
        if not (board := document.section("leaderboard")):
            return
        _legacy(board)
        if found.columns and not found.columns[0].primary:
            message = "must rank first a column of the first leaderboard, or it cannot be shown"
            board.report("columns", message)
    else:
        boards = document.entries("leaderboards")
        if not boards:
            document.report("leaderboards", "is empty")
            return
        for each in boards:
            _board(each)
        board = boards[0]
        if found.columns and not any(column.primary for column in found.columns):
            problem = f"is {board.integer('primary_index', 0)}, and no column has that index"
            board.report("primary_index", f"{problem}, so the leaderboard cannot be shown")
    if found.columns and all(column.hidden for column in found.columns):
        board.report("columns", "are all hidden, so the leaderboard cannot be shown")
    if found.columns and all(column.computation for column in found.columns):
        board.report("columns", "are all computed, so no score can fill one")


def notes(found: Competition) -> list[str]:
    lines = []
    if any(column.computation == AVERAGE_RANK for column in found.columns):
        lines.append(f"Codabench refuses the computation {AVERAGE_RANK} before v1.29.")
    computes = any(column.computation in COMPUTATIONS for column in found.columns)
    if computes and any(len(phase.tasks) > 1 for phase in found.phases):
        lines.append("In a phase with several tasks, Codabench's leaderboard leaves computed columns blank.")
    return lines


def _board(board: Section) -> None:
    fields.text(board, "title", 64)
    fields.text(board, "key", _KEY_LIMIT)
    fields.integer(board, "primary_index")
    fields.flags(board, "hidden")
    fields.choice(board, "submission_rule", _RULES)
    columns = board.entries("columns")
    if not columns:
        board.report("columns", "is empty")
    indexes = [whole_number(column.values.get("index")) for column in columns]
    keys = [fields.text(column, "key", _KEY_LIMIT) for column in columns]
    for position, column in enumerate(columns):
        fields.text(column, "title", _KEY_LIMIT)
        fields.integer(column, "index", required=True)
        fields.integer(column, "precision", signed=True)
        fields.flags(column, "hidden")
        fields.choice(column, "sorting", _SORTINGS)
        if indexes[position] in indexes[:position]:
            column.report("index", "is the same as an earlier column's")
        if keys[position] in keys[:position]:
            column.report("key", "is the same as an earlier column's")
        _computation(column, indexes[position], indexes)


def _computation(column: Section, index: int | None, indexes: list[int | None]) -> None:
    values, key = column.values, "computation_indexes"
    operands, listed = competition.operands(column), values.get(key)
    computed = values.get("computation") is not None
    if computed:
        fields.choice(column, "computation", (*COMPUTATIONS, AVERAGE_RANK))
    if operands and "computation" not in values:
        column.report("computation", f"is missing, although there are {key}")
    if (computed and not operands) or ("computation" in values and key not in values):
        column.report(key, "must list the columns to compute from, such as [0, 1]")
    elif operands and not isinstance(listed, list | set | dict) and not _is_digits(listed):
        column.report(key, "must be a list in brackets, such as [0, 1]")
    elif index in operands:
        column.report(key, "names the column itself")
    elif unknown := [str(operand) for operand in operands if operand not in indexes]:
        column.report(key, f"names {', '.join(unknown)}, and no column has that index")


def _is_digits(value: object) -> bool:
    return isinstance(value, str) and value.isdigit()


def _legacy(leaderboard: Section) -> None:
    boards, columns = leaderboard.section("leaderboards"), leaderboard.section("columns")
    if not boards or not columns:
        return
    if not boards.values:
        leaderboard.report("leaderboards", "is empty")
    labels = {key: fields.text(board, "label").lower() for key, board in boards.sections()}
    fields.sortable([column for _, column in columns.sections()], "rank", 1)
    used = set()
    for key, column in columns.sections():
        board = column.section("leaderboard")
        if not board or (label := fields.text(board, "label").lower()) not in labels.values():
            continue  # Codabench drops a column that belongs to no leaderboard.
        used.add(label)
        _short_name(columns, key)
        fields.text(column, "label", _KEY_LIMIT, required="label" in column.values)
        fields.integer(column, "numeric_format", signed=True)
        fields.flags(column, "hidden")
        if column.values.get("sort"):
            fields.choice(column, "sort", _SORTINGS)
    for key, label in labels.items():
        _short_name(boards, key)
        if label and label not in used:
            boards.report(key, "has no column")


def _short_name(section: Section, key: object) -> None:
    if len(scalar(key)) > _KEY_LIMIT:
        section.report(key, f"has a name of more than {_KEY_LIMIT} characters")
