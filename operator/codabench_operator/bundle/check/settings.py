"""Finds what Codabench would refuse in a competition's settings, phases and tasks."""

import re
from datetime import datetime

from codabench_operator.bundle import competition
from codabench_operator.bundle.check import fields
from codabench_operator.bundle.competition import Competition
from codabench_operator.bundle.document import Section, scalar
from codabench_operator.bundle.reader import is_key

_FLAGS = (
    "enable_detailed_results",
    "show_detailed_results_in_submission_panel",
    "show_detailed_results_in_leaderboard",
    "auto_run_submissions",
    "make_programs_available",
    "make_input_data_available",
)
_NEWER_FLAGS = ("registration_auto_approve", "can_participants_make_submissions_public", "forum_enabled")
_QUESTION_KEYS = ("key", "type", "title", "selection", "is_required", "is_on_leaderboard")


def check(document: Section, found: Competition) -> None:
    fields.text(document, "title", 256)
    fields.text(document, "description", required=False)
    fields.flags(document, *_FLAGS)
    if "version" in document.values and str(document.values["version"]) != document.text("version"):
        document.report("version", "must be 1, 1.5 or 2")
    if document.values.get("queue") and not is_key(document.text("queue")):
        document.report("queue", "must be the queue's vhost, which is a UUID")
    phases = competition.phase_sections(document)
    for phase in phases:
        fields.text(phase, "description", required=False)
        fields.flags(phase, "hide_output", "hide_prediction_output", "hide_score_output")
        phase.integer("max_submissions", 0)
        phase.integer("max_submissions_per_day", 0)
    if competition.is_legacy(document):
        _legacy(document, phases)
    else:
        _settings(document)
        _tasks(document)
        _phases(phases, found)


def exact_indexes(entry: Section, found: Competition) -> None:
    """Codabench finds a task by its index as written, so `'0'` does not name the task with the index `0`."""
    competition.listed_tasks(entry, found.tasks)
    if entry.at("tasks") not in entry.problems and any(it not in found.tasks for it in entry.values["tasks"]):
        entry.report("tasks", "must write each index as its task does, with or without quotes")


def _settings(document: Section) -> None:
    fields.flags(document, *_NEWER_FLAGS)
    fields.text(document, "docker_image", 128, required="docker_image" in document.values)
    fields.text(document, "reward", 256, required=False)
    if not isinstance(document.values.get("tags"), list | None):
        document.report("tags", "must be a list, with `- ` before each item")
    fields.choice(document, "competition_type", ("competition", "benchmark"))
    email = fields.text(document, "contact_email", 256, required=False)
    if email and not re.fullmatch(r"[^@\s,]+@(localhost|([^@\s,.]+\.)+[^@\s,.]{2,})", email):
        document.report("contact_email", "must be one email address")
    if document.values.get("fact_sheet") and (sheet := document.section("fact_sheet")):
        for key, question in sheet.sections():
            if question.values.keys() != set(_QUESTION_KEYS):
                sheet.report(key, f"must have exactly the keys {', '.join(_QUESTION_KEYS)}")
            if question.values.get("key", key) != key:
                question.report("key", f"must repeat the question's name, {scalar(key)}")
            fields.choice(question, "type", ("checkbox", "text", "select"))


def _tasks(document: Section) -> None:
    for task in document.entries("tasks"):
        if "key" not in task.values:
            fields.text(task, "name", 256)
            fields.text(task, "description", required=False)
            fields.flags(task, "ingestion_only_during_scoring")
        elif not is_key(task.text("key")):
            task.report("key", "must be the UUID of a task on the server. Remove it to define the task here")


def _phases(phases: list[Section], found: Competition) -> None:
    fields.sortable(phases, "index", 0)
    _migration(phases, "auto_migrate_to_this_phase")
    previous_end: datetime | None = None
    for phase in phases:
        fields.text(phase, "name", 256)
        fields.choice(phase, "max_submissions_scope", ("participant", "organization"))
        exact_indexes(phase, found)
        if not phase.values.get("tasks"):
            phase.report("tasks", "is empty, so the phase can score nothing")
        start = fields.moment(phase, "start", required=True)
        end = fields.moment(phase, "end")
        if start and previous_end and start <= previous_end:
            phase.report(
                "start",
                f"must be after the previous phase's end, {previous_end:%Y-%m-%d %H:%M}. "
                "Codabench ignores a time of day that is not in quotes",
            )
        if start and end and end <= start:
            phase.report("end", "is not after the start, so the phase never opens")
        if not end and phase is not phases[-1]:
            phase.report("end", "is missing, and only the last phase may have no end")
        previous_end = end


def _legacy(document: Section, phases: list[Section]) -> None:
    if document.values.get("competition_docker_image"):
        fields.text(document, "competition_docker_image", 128)
    if document.values.get("end_date") != "null":
        fields.moment(document, "end_date")
    listed = document.section("phases")
    with_parent = [phase for _, phase in listed.sections()] if listed else []
    fields.sortable(with_parent, "phasenumber", 0)
    for phase in with_parent:
        if "phasenumber" not in phase.values:
            phase.report("phasenumber", "is missing")
    _migration(phases, "auto_migration")
    for phase in phases:
        fields.text(phase, "label", 256 - len(" Task"))  # Codabench names the task after its phase.
        fields.moment(phase, "start_date", required=True)
        fields.flags(phase, "ingestion_program_only_during_scoring")


def _migration(phases: list[Section], key: str) -> None:
    for phase in phases:
        fields.flags(phase, key)
    if phases and phases[0].flag(key):
        phases[0].report(key, "cannot be true for the first phase")
