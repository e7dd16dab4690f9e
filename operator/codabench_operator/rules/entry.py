"""Works out what a submission asks for, from its files and the site's rules."""

import hashlib
import json
from fnmatch import fnmatchcase

from codabench_operator.api.image_names import parse_image_name
from codabench_operator.api.open_stages import Pins
from codabench_operator.api.reports import Entry, Remark
from codabench_operator.api.submission import Submission
from codabench_operator.config.services import SetupRules
from codabench_operator.config.settings import Settings
from codabench_operator.formats import metadata
from codabench_operator.formats.entry_files import MAX_FILE_BYTES, EntryFiles
from codabench_operator.formats.model_list import read_models
from codabench_operator.formats.requirements import Kind, Line, bad_line, read_requirements
from codabench_operator.protocol import SetupPart, Stage
from codabench_operator.reasons import Failure, Fault, Reason, quoted, size_text
from codabench_operator.rules import env, participant_images

NO_PACKAGES = "The submission has its own image, so its requirements.txt was not installed."


def examine(files: EntryFiles, submission: Submission, settings: Settings) -> Entry:
    """Raises `Failure` if the submission asks for something in a wrong way, or for what it may not have."""
    entry, spec = Entry(), submission.spec
    if name := next((name for name in metadata.FILE_NAMES if name in files.found), None):
        _read_metadata(entry, name, files.found[name], submission)
    if not (spec.setup and spec.setup.enabled) or (submission.has_no_program and not entry.runs_command):
        return entry
    rules = settings.setup_rules(submission)
    if entry.image and "requirements.txt" in files.found:
        entry.notes.append(Remark(message=NO_PACKAGES))
    elif lines := read_requirements(_list(files, "requirements.txt")):
        for line in lines:
            _check_requirement(line, rules)
        entry.requests["packages"] = [line.text for line in lines]
        entry.files_sha256 = files.sha256 if any(line.kind is Kind.FILES for line in lines) else None
        entry.names_sources = any(line.kind is Kind.SERVER for line in lines)
    for model in read_models(_list(files, "models.txt")):
        if not _is_listed(model.name, rules.allowed_models):
            problem = f"names a model that this site does not allow. {_allowed(rules.allowed_models)}"
            raise bad_line("models.txt", model.number, model.text, problem, Reason.NOT_ALLOWED)
        entry.requests.setdefault("models", []).append(model.text)
    entry.keys = {
        part: cache_key(entry, part, pins_of(submission, part), submission, settings)
        for part in entry.requests
    }
    return entry


def pins_of(submission: Submission, part: SetupPart) -> list[str]:
    pinned = submission.spec.pinned or Pins()
    return (pinned.packages if part == "packages" else pinned.models) or []


def cache_key(
    entry: Entry, part: SetupPart, pins: list[str], submission: Submission, settings: Settings
) -> str:
    """Returns a digest of whose request it is, and of all that decides its result."""
    server = settings.setup_rules(submission).server(part)
    inputs: list[object] = [submission.queue, submission.participant, part, server and server.url]
    inputs += [entry.requests[part], pins]
    if part == "packages":
        variables = [it.dump() for it in env.variables(submission, Stage.SETUP, part, settings)]
        inputs += [submission.spec.image, submission.spec.entrypoint, variables, entry.files_sha256]
        # A zip's checksums are easily forged, so runs that name no participant share nothing by them.
        if entry.files_sha256 and not submission.participant:
            inputs.append(submission.metadata.uid)
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def _read_metadata(entry: Entry, name: str, data: bytes, submission: Submission) -> None:
    file = metadata.MetadataFile(name, data, "the submission", "submission")
    try:
        if (patterns := submission.spec.participant_images) and (image := file.image()):
            entry.image = _checked_image(image, patterns)
        if submission.may_have_command or (entry.image and submission.has_no_program):
            entry.runs_command = file.command() is not None
    except Failure as failure:
        failure.fault = Fault.PARTICIPANT
        raise
    if entry.image and submission.has_no_program and not entry.runs_command:
        message = (
            f"The file '{name}' of the submission names an image but no command, and the task has no "
            "ingestion program. Add a line of the form 'command: python3 /opt/predict.py'."
        )
        raise Failure(Reason.INVALID_METADATA, message, fault=Fault.PARTICIPANT)


def _checked_image(text: str, patterns: list[str]) -> str:
    if len(text) > 512 or not (name := parse_image_name(text)):
        message = (
            "The submission's image is not the name of an image. A name is in lower case, has no https://, "
            "and reads like registry.example.org/team/model:1."
        )
        raise Failure(Reason.INVALID_METADATA, message, f"It reads {quoted(text)}.")
    if not participant_images.is_allowed(str(name), patterns):
        message = f"The submission's image {name} is not one that this site allows. {_allowed(patterns)}."
        raise Failure(Reason.NOT_ALLOWED, message)
    return str(name)


def _list(files: EntryFiles, name: str) -> bytes:
    if len(data := files.found.get(name, b"")) > MAX_FILE_BYTES:
        message = f"The submission's {name} is larger than the limit of {size_text(MAX_FILE_BYTES)}."
        raise Failure(Reason.SETUP_FAILED, message, fault=Fault.PARTICIPANT)
    return data


def _check_requirement(line: Line, rules: SetupRules) -> None:
    listed = rules.allowed_packages
    if listed is not None and line.kind is not Kind.INDEX:
        problem = f"is not a package's name, with or without a version. {_allowed(listed)}"
    elif line.package and not _is_listed(line.package, listed):
        problem = f"names a package that this site does not allow. {_allowed(listed)}"
    elif rules.index and line.kind is Kind.SERVER:
        problem = "names an index or a URL, but packages come only from this site's own index"
    else:
        return
    raise bad_line("requirements.txt", line.number, line.text, problem, Reason.NOT_ALLOWED)


def _is_listed(name: str, patterns: list[str] | None) -> bool:
    return patterns is None or any(fnmatchcase(_plain(name), _plain(pattern)) for pattern in patterns)


def _plain(name: str) -> str:
    """An index tells neither case nor these three characters apart."""
    return name.lower().replace("_", "-").replace(".", "-")


def _allowed(patterns: list[str] | None) -> str:
    return f"It allows: {', '.join(patterns or ['none'])}"
