"""Builds the plan that tells a runner what to do in a stage. A plan holds no URL."""

from codabench_operator.api.policy import NetworkMode, Output, Permission
from codabench_operator.api.reports import ProgramUse
from codabench_operator.api.spec import Dialect
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import (
    MAX_OPEN_LOG,
    MAX_SCORE_KEY,
    MAX_SCORES,
    SETUP_PARTS,
    Figures,
    IngestionSummary,
    OutputName,
    Plan,
    ProgramPlan,
    Role,
    SetupPart,
    SetupRequest,
    SourceName,
    Stage,
    output_stage,
)
from codabench_operator.quantities import amount
from codabench_operator.rules import resources, writability
from codabench_operator.rules.entry import pins_of

# A pair has the number of scores and a key's length. Codabench's keys have at most 36 characters.
SCORE_LIMITS = MAX_SCORES, MAX_SCORE_KEY
CONFIDENTIAL_SCORE_LIMITS = 64, 36


def plan(submission: Submission, stage: Stage, settings: Settings) -> Plan:
    spec, policy = submission.spec, submission.policy(settings)
    report = submission.status.report(stage)
    cached = (report.datasets or {}) if report else {}
    score_count, score_key = CONFIDENTIAL_SCORE_LIMITS if policy.confidential else SCORE_LIMITS
    roles = submission.roles(stage)
    is_closed = policy.network.mode is NetworkMode.NONE and stage is not Stage.SETUP
    log_limit = int(amount(settings.limits.log_size))
    isolation_timeout = settings.isolation_timeout(submission, stage)
    uploads = [name for name in submission.outputs(stage) if _offered_immediately(submission, name, settings)]
    has_no_ingestion = not submission.roles(Stage.INGESTION)
    return {
        "sources": {
            name: {
                "files": source.files,
                "claim": source.claim is not None,
                "sha256": source.sha256,
                "copy": submission.as_seen_by(stage).copies(name),
                "cached": name in cached,
                "keep": name in settings.sources_to_keep(submission),
                "refuse_placeholder": _lacks_site_dataset(submission, name),
                "writable": writability.dataset_is_writable(submission, stage, name),
            }
            for name, source in submission.sources(stage).items()
        },
        "programs": [_program(submission, stage, role, settings) for role in roles],
        "requests": {part: _request(submission, part) for part in SETUP_PARTS if part in roles},
        "ingestion": _ingestion_summary(submission),
        "takes_entry": stage is Stage.SCORING and submission.takes_entry(stage),
        "looks_for_command": submission.may_have_command and has_no_ingestion,
        "submission_in_results": settings.submission_in_results(submission),
        "submission_via_output": spec.dialect is Dialect.OLDER,
        "uploads_only_metadata": spec.dialect is Dialect.NEWER
        and has_no_ingestion
        and "predictions" in uploads,
        "fail_on_error": submission.ingestion.fail_on_error,
        "sees_scoring_files": submission.ingestion.sees_scoring_files,
        "relayed": writability.has_relay(submission, stage),
        # With a network, a program has easier ways to send its output than the pod's log.
        "confidential": is_closed and not policy.mirror_logs,
        "isolated": isolation_timeout is not None,
        "mirror_logs": submission.permission(Output.POD_LOG, settings) is Permission.SEND,
        "holds_node": stage is Stage.INGESTION and bool(roles) and settings.exclusive(submission),
        "uploads": uploads,
        "disk_limit": _disk_limit(submission, stage, settings),
        "entry_limit": settings.limits.entries,
        "process_limit": settings.limits.processes,
        "log_limit": min(log_limit, MAX_OPEN_LOG) if stage.is_open else log_limit,
        "score_count_limit": score_count,
        "score_key_limit": score_key,
        "score_patterns": (policy.scores.pattern_lists or [["*"]]) if policy.scores else [],
        "cache_min_free_percent": settings.cache.min_free_percent,
        "isolation_timeout": isolation_timeout or 0,
        "download_timeout": settings.timeouts.download,
    }


def _program(submission: Submission, stage: Stage, role: Role, settings: Settings) -> ProgramPlan:
    entrypoint = submission.spec.entrypoint or []
    # `[env]` only serves to replace the image's ENTRYPOINT, which the shim has already done.
    if entrypoint == ["env"] or role == "models" or submission.has_own_image(role):
        entrypoint = []
    mirrors = [part for part in SETUP_PARTS if part == role and settings.setup_rules(submission).server(part)]
    return {
        "role": role,
        "image": submission.image(role),
        "has_own_image": submission.has_own_image(role),
        "entrypoint": entrypoint,
        "services": [*mirrors, *settings.services(submission, stage, role)],
        "time_limit": settings.time_limit(submission, stage, role),
        "cpu_limit": resources.cpu_limit(submission, role, settings),
        "threads": resources.thread_count(submission, role, settings),
        "submission_view": writability.submission_view(submission, stage, role, settings),
        "read_only": writability.read_only_folders(submission, stage, role, settings),
    }


def _request(submission: Submission, part: SetupPart) -> SetupRequest:
    entry = submission.entry
    names_sources = part == "packages" and entry.names_sources
    return {"lines": entry.requests[part], "pins": pins_of(submission, part), "names_sources": names_sources}


def _disk_limit(submission: Submission, stage: Stage, settings: Settings) -> int:
    allowance = settings.disk_limit(submission)
    max_size = settings.setup_rules(submission).max_size if stage is Stage.SETUP else None
    return min(allowance, int(amount(max_size))) if max_size else allowance


def _lacks_site_dataset(submission: Submission, name: SourceName) -> bool:
    """Whether this is a queue's data, of which nobody has found that it names a site dataset."""
    found = (submission.status.gateway.placeholders or {}).get(name)
    return submission.from_codabench and name in submission.task_data() and not (found and found.dataset)


def _offered_immediately(submission: Submission, name: OutputName, settings: Settings) -> bool:
    stage = output_stage(name)
    if name == "predictions" and submission.spec.predictions:
        return False
    if stage is Stage.SCORING and submission.policy(settings).require_approval:
        return True  # the reviewer needs to see it
    has_destinations = submission.stage_spec(stage).destinations_from is not None
    return has_destinations and submission.permission(Output(name), settings) is not Permission.WITHHOLD


def _figures(use: ProgramUse) -> Figures:
    return {"seconds": use.seconds, "cpuSeconds": use.cpu_seconds, "peakMemoryBytes": use.peak_memory_bytes}


def _ingestion_summary(submission: Submission) -> IngestionSummary | None:
    status, result = submission.status, submission.status.result(Stage.INGESTION)
    if not result or not status.latest(Stage.INGESTION):
        return None
    role = next((role for role in submission.roles(Stage.INGESTION) if role in result.programs), None)
    use = status.use(Stage.INGESTION)[role] if role else None
    return {
        "attempt": status.stages[Stage.INGESTION].attempt,
        "role": role,
        "exit_code": status.stages[Stage.INGESTION].exit_codes.get(role) if role else None,
        "figures": _figures(use) if use else None,
        "submission_on_claim": bool(submission.spec.submission) and not submission.copies("submission"),
        "made_elsewhere": submission.spec.predictions is not None,
    }
