"""Checks the files that `competition.yaml` names: pages, the logo, programs, datasets and solutions."""

import os
import re
from dataclasses import dataclass

from codabench_operator.bundle import competition, programs
from codabench_operator.bundle.check import fields, settings
from codabench_operator.bundle.competition import COMPONENTS, Task
from codabench_operator.bundle.document import Section
from codabench_operator.bundle.reader import Bundle, is_key, similar_name_hint
from codabench_operator.bundle.zips import Zip
from codabench_operator.errors import CliError
from codabench_operator.formats.text import is_utf8
from codabench_operator.protocol import Role
from codabench_operator.reasons import quoted

_IMAGE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)


@dataclass(frozen=True)
class Solution:
    """A sample submission of the bundle, with the tasks that it is meant for."""

    where: str
    files: Zip
    tasks: list[Task]


class Files:
    """A check of a bundle's files. It reports problems to the bundle's document."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self.notes: list[str] = []
        self.forgiven: list[tuple[str, str]] = []  # Each has its place in the file.
        self.solutions: list[Solution] = []
        self.broken_tasks: list[Task] = []  # A finding already says why these cannot run.

    def check(self) -> None:
        document = self._bundle.document
        legacy, phases = competition.is_legacy(document), competition.phase_sections(document)
        self._logo(document)
        self._pages(document, legacy=legacy)
        tasks = {task.where: task for task in self._bundle.competition.tasks.values()}
        for entry in phases if legacy else document.entries("tasks"):
            self._task(entry, tasks[entry.where])
        for phase in phases:
            for key in ("public_data", "starting_kit"):
                self._dataset(phase, key, required=False)
        if not legacy and document.values.get("solutions"):
            for entry in document.entries("solutions"):
                self._solution(entry)

    def _logo(self, document: Section) -> None:
        head = self._read(document, "image", 16)
        if head is not None and not _IMAGE.match(head):
            document.report("image", "must be a PNG, JPEG, GIF or WebP picture")

    def _pages(self, document: Section, *, legacy: bool) -> None:
        if not legacy:
            self._page(document, "terms")
            for page in document.entries("pages"):
                fields.text(page, "title", 255)
                self._page(page, "file")
        elif pages := document.section("html"):
            for title in dict.fromkeys(["terms", *pages.values]):
                self._page(pages, title, may_be_empty=True)

    def _page(self, section: Section, key: str, *, may_be_empty: bool = False) -> None:
        content = self._read(section, key)
        if content == b"" and not may_be_empty:
            section.report(key, "names an empty file")
        elif content and not is_utf8(content):
            section.report(key, "names a file that is not saved as UTF-8")

    def _read(self, section: Section, key: str, size: int = -1) -> bytes | None:
        if not (name := fields.path(section, key)):
            return None
        path = self._bundle.path(name)
        if not path or not os.path.isfile(path):
            self._report_missing(section, key, name)
            return None
        with path.open("rb") as file:
            return file.read(size)

    def _task(self, entry: Section, task: Task) -> None:
        if task.key:
            self.notes.append(f"{task.where} is a task on a Codabench server, so it is not checked.")
            return
        for kind in COMPONENTS:
            name = self._dataset(entry, kind, required=kind == "scoring_program")
            usable = self._usable(entry, kind, name, programs.ROLES.get(kind)) if name else None
            if not usable and entry.at(kind) in entry.problems:
                self.broken_tasks.append(task)

    def _solution(self, entry: Section) -> None:
        found = self._bundle.competition
        if "index" not in entry.values:
            entry.report("index", "is missing")
        settings.exact_indexes(entry, found)
        if "key" in entry.values:
            if not is_key(entry.text("key")):
                entry.report("key", "must be the UUID of a solution on the server")
            self.notes.append(f"{entry.where} is a solution on a Codabench server, so it is not run.")
            return
        if entry.values.get("name"):
            fields.text(entry, "name", 256)
        fields.text(entry, "description", required=False)
        name = self._dataset(entry, "path", required=True)
        if name and (files := self._usable(entry, "path", name, None)):
            if files.empty:
                entry.report("path", f"names {quoted(name)}, which has no files in it")
            else:
                self.solutions.append(
                    Solution(entry.where, files, competition.listed_tasks(entry, found.tasks))
                )

    def _dataset(self, section: Section, key: str, *, required: bool) -> str:
        """Checks that Codabench would find a zip or a folder. Returns its name if it is at hand."""
        bundle = self._bundle
        name = fields.path(section, key, required=required)
        if not name or bundle.has(name):
            return name
        if bundle.only_on_server(name):
            self.notes.append(
                f"{section.at(key)} is a dataset on a server. Check it with --dataset {name}=PATH."
            )
            return ""
        if is_key(name):
            return name
        if bundle.folder_for(name):
            problem = f"names {quoted(name)}, and the bundle has only the folder {quoted(name[:-4])}"
            section.report(key, f"{problem}. For Codabench, zip its contents or name the folder")
            return name
        self._report_missing(section, key, name)
        return ""

    def _usable(self, section: Section, key: str, name: str, role: Role | None) -> Zip | None:
        """Returns the zip if a run could use it."""
        try:
            part = self._bundle.part(name, key)
            inspection = (
                programs.inspect(part, role, self._bundle.scratch) if role else programs.inspect_data(part)
            )
        except CliError as error:
            problem = f"cannot be used: {error}"
        else:
            self.notes += inspection.notes
            self.forgiven += [(section.at(key), text) for text in inspection.forgiven]
            if not inspection.missing_script:
                return part
            problem = f"has a command that runs {quoted(inspection.missing_script)}, and no such file"
        earlier = section.problems.get(section.at(key))
        section.problems[section.at(key)] = f"{earlier}. It also {problem}" if earlier else problem
        return None

    def _report_missing(self, section: Section, key: str, name: str) -> None:
        if not (path := self._bundle.path(name)):
            problem = "leads outside the bundle"
        elif os.path.isdir(path):
            problem = "is a folder, not a file"
        else:
            problem = f"is not in the bundle.{similar_name_hint(path)}"
        section.report(key, f"names {quoted(name)}, which {problem}")
