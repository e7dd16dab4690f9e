"""Builds the Submission and the Secret for a message. Only the Secret holds URLs and Codabench's secret."""

import base64
import hashlib
import re
from urllib.parse import unquote

from codabench_operator.api import names
from codabench_operator.api.base import Json
from codabench_operator.api.manifest import manifest
from codabench_operator.api.sources import SecretKey, Source, ValueFrom
from codabench_operator.api.spec import Destinations, Dialect, Ingestion, Scoring, Spec
from codabench_operator.api.submission import Submission
from codabench_operator.bridge import progress
from codabench_operator.bridge.codabench import RemoteSubmission
from codabench_operator.bridge.message import Address, RunMessage
from codabench_operator.config.queues import Queue
from codabench_operator.protocol import STREAMS, Role, SourceName, Stage, log_name, open_log_name

MAX_FILE_NAME = 255


def name_for(queue: str, address: Address) -> str:
    """Returns a name that is the same for both messages and all redeliveries, but differs between sites."""
    digest = hashlib.sha256(f"{address.id} {address.secret}".encode()).hexdigest()[:6]
    prefix = re.sub(r"[^a-z0-9]+", "-", queue.lower())[:24].strip("-") or "queue"
    return f"{prefix}-{address.id}-{digest}"


def successor(name: str) -> str:
    """Names the Submission for a scoring message that comes back after another worker took it."""
    return f"{name}-again"


def secret_name(submission: str, stage: Stage) -> str:
    return names.child(submission, f"{stage}-urls")


def submission(name: str, queue_name: str, queue: Queue, run: RunMessage) -> Json:
    """Builds the Submission for a prediction message, or for scoring predictions that were made elsewhere."""
    scores = run.stage is Stage.SCORING
    ingestion = Ingestion(
        during_scoring=run.during_scoring,
        sees_scoring_files=run.during_scoring and queue.ingestion.sees_scoring_files,
        fail_on_error=queue.ingestion.fail_on_error,
        time_limit_seconds=run.time_limit,
        resources=queue.ingestion.resources,
        env=queue.ingestion.env,
        destinations_from=None if scores else _destinations(name, run),
        **_ingestion_sources(name, run),
    )
    spec = Spec(
        **queue.spec_fields(),
        image=run.image,
        submission=_source(name, run, "submission"),
        predictions=_source(name, run, "predictions"),
        dialect=run.dialect,
        run_submission_command=run.dialect is Dialect.OLDER and not scores,
        ingestion=ingestion,
        scoring=_scoring(name, queue, run) if scores else None,
    )
    spec.require_approval |= run.needs_review
    body = _object(name, queue_name, run.address, spec)
    body["metadata"]["labels"][names.PARTICIPANT_LABEL] = str(run.participant)
    body["metadata"]["annotations"] |= {progress.DIALECT: run.dialect, progress.TASKS[run.stage]: run.task_id}
    if url := run.sources.get("submission"):
        body["metadata"]["annotations"][names.FILE_ANNOTATION] = _file_name(url)
    return body


def _file_name(url: str) -> str:
    return unquote(url.partition("?")[0].rpartition("/")[2])[:MAX_FILE_NAME]


def refused(name: str, queue_name: str, address: Address, reason: str) -> Json:
    """Builds a cancelled Submission, so that a refusal is reported as reliably as any other outcome."""
    spec = Spec(image="none", submission=Source(files={"refusal.txt": reason}), cancelled=True)
    body = _object(name, queue_name, address, spec)
    body["metadata"]["annotations"][names.REFUSAL_ANNOTATION] = reason
    return body


def scoring_patch(existing: Submission, queue: Queue, run: RunMessage) -> Json:
    spec: Json = {"scoring": _scoring(existing.name, queue, run).dump()}
    if existing.ingestion.during_scoring:
        sources = Ingestion(**_ingestion_sources(existing.name, run))
        spec["ingestion"] = sources.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    if run.needs_review:
        spec["requireApproval"] = True
    return {"metadata": {"annotations": {progress.TASKS[Stage.SCORING]: run.task_id}}, "spec": spec}


def phase_label(remote: RemoteSubmission) -> dict[str, str]:
    return {} if remote.phase is None else {names.PHASE_LABEL: str(remote.phase)}


def stop_patch(annotation: str, value: str) -> Json:
    return {"metadata": {"annotations": {annotation: value}}, "spec": {"cancelled": True}}


def urls(run: RunMessage, queue: Queue) -> dict[str, str]:
    found = {f"source.{name}": url for name, url in run.sources.items()} | run.destinations
    if run.stage is Stage.INGESTION and (queue.setup.enabled or queue.rehearsal):
        # Codabench shows the logs of two programs for its prediction step, of which only one is run here.
        unused: Role = (
            "submission" if "ingestionProgram" in run.sources or run.during_scoring else "ingestion"
        )
        for stream in STREAMS:
            if url := found.get(log_name(unused, stream)):
                found[open_log_name(stream)] = url
    rule = queue.url_rewrite
    for key, url in found.items():
        if rule and url.startswith(rule.prefix):
            found[key] = rule.replacement + url.removeprefix(rule.prefix)
    return found


def secret(owner: Submission, stage: Stage, address: Address, urls: dict[str, str]) -> Json:
    return {
        "metadata": {
            "name": secret_name(owner.name, stage),
            "labels": {names.SUBMISSION_LABEL: owner.name},
            "ownerReferences": [owner.owner_reference],
        },
        "immutable": True,
        "stringData": {"api": address.api, "id": str(address.id), "secret": address.secret, **urls},
    }


def first_stage(submission: Submission) -> Stage:
    """Returns the stage whose message created the Submission."""
    return Stage.SCORING if submission.spec.predictions else Stage.INGESTION


def address_in(secret: Json) -> Address:
    api, number, key = (base64.b64decode(secret["data"][key]).decode() for key in ("api", "id", "secret"))
    return Address(api, int(number), key)


def _object(name: str, queue_name: str, address: Address, spec: Spec) -> Json:
    return manifest(
        name,
        spec,
        labels={names.QUEUE_LABEL: queue_name, names.ID_LABEL: str(address.id)},
        annotations={names.SITE_ANNOTATION: address.host, names.UNREPORTED_ANNOTATION: "true"},
        finalizers=[names.FINALIZER],  # The controller removes it once the end has been reported.
    )


def _scoring(name: str, queue: Queue, run: RunMessage) -> Scoring:
    return Scoring(
        program=_reference(name, run, "scoringProgram"),
        reference_data=_source(name, run, "referenceData"),
        submission_in_results=queue.scoring.submission_in_results,
        time_limit_seconds=run.time_limit,
        resources=queue.scoring.resources,
        env=queue.scoring.env,
        destinations_from=_destinations(name, run),
    )


def _ingestion_sources(name: str, run: RunMessage) -> Json:
    """Returns ingestion's sources, if this message is for the stage that ingestion runs in."""
    if run.during_scoring != (run.stage is Stage.SCORING):
        return {}
    return {"program": _source(name, run, "ingestionProgram"), "input_data": _source(name, run, "inputData")}


def _source(name: str, run: RunMessage, source: SourceName) -> Source | None:
    return _reference(name, run, source) if source in run.sources else None


def _reference(name: str, run: RunMessage, source: SourceName) -> Source:
    key = SecretKey(name=secret_name(name, run.stage), key=f"source.{source}")
    return Source(url_from=ValueFrom(secret_key_ref=key))


def _destinations(name: str, run: RunMessage) -> Destinations:
    return Destinations(secret_name=secret_name(name, run.stage))
