"""Copying a run into a new Submission that uploads nothing."""

import logging
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial

from codabench_operator.api import names
from codabench_operator.api.base import now
from codabench_operator.api.datasets import PART_TITLES
from codabench_operator.api.manifest import manifest
from codabench_operator.api.policy import strictest
from codabench_operator.api.sources import SecretKey, Source, Stored
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.bundle import plan
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError, Forbidden

log = logging.getLogger(__name__)

URL_LIFETIME = timedelta(days=5)  # Codabench signs its URLs for this long.
_TASK = (
    names.TASK_ANNOTATION,
    plan.TASK_NUMBERS,
    names.PHASE_LABEL,
)  # `rescore` finds a run's task by these.
_KEPT = (names.QUEUE_LABEL, names.PARTICIPANT_LABEL, *_TASK)


def available(kubectl: Kubectl, archive: ArchiveClient, run: Submission, source: Source | None) -> bool:
    """Whether a new Submission could still fetch one of the run's sources."""
    if source and source.stored:
        return archive.has_stored(source.stored.sha256.lower())
    if source and source.url_from:
        if run.queue and now() - run.metadata.creation_timestamp > URL_LIFETIME:
            return False
        reference = source.url_from.secret_key_ref
        try:
            secret = kubectl.get("secret", reference.name)
        except Forbidden:  # A queue's Secret lasts exactly as long as its Submission.
            return not run.queue or kubectl.get(SUBMISSIONS, run.name) is not None
        return reference.key in (secret or {}).get("data", {})
    return source is not None


def with_kept_zips(archive: ArchiveClient, original: Submission) -> Submission:
    """Returns a copy that names the zips which its queue's `keep` has stored, in place of their URLs."""
    run = original.model_copy(deep=True)
    sources = {str(name): source for name, source in run.all_sources().items()}
    for name, sha256 in (run.status.gateway.kept_sources or {}).items():
        if archive.has_stored(sha256):
            sources[name].url_from = None
            sources[name].stored = Stored(sha256=sha256)
    return run


def use_dataset(draft: Submission, original: Submission, name: str, settings: Settings) -> None:
    """Gives a `detached` copy a site dataset, unless that would mix it with another."""
    if name not in settings.datasets:
        raise CliError(f"the site has no dataset {name}. It has: {', '.join(settings.datasets) or 'none'}.")
    folders = settings.datasets[name].parts()
    used = original.all_sources()
    for part, title in PART_TITLES.items():
        if part not in folders and part in used and (claim := used[part].claim):
            message = f"its {title} was {claim.text}, and the dataset {name} has none to put in its place."
            raise CliError(message)
    spec = draft.spec
    spec.dataset = name
    if spec.ingestion and "inputData" in folders:
        spec.ingestion.input_data = None
    if spec.scoring and "referenceData" in folders:
        spec.scoring.reference_data = None
    if name != original.dataset:
        for key in _TASK:
            draft.metadata.labels.pop(key, None)
            draft.metadata.annotations.pop(key, None)


def create(kubectl: Kubectl, draft: Submission, new_name: str) -> Submission:
    """Creates a Submission from a `detached` copy, with a Secret of its own for the original's URLs."""
    secret_name = names.child(new_name, "urls")
    urls = _repoint_url_secrets(kubectl, draft, secret_name)
    metadata = draft.metadata
    document = manifest(new_name, draft.spec, labels=metadata.labels, annotations=metadata.annotations)
    if not urls:
        return Submission.model_validate(kubectl.create(document))

    # The Secret comes first, since the run may look for it at once.
    kubectl.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret_name}, "data": urls})
    try:
        created = Submission.model_validate(kubectl.create(document))
    except BaseException:
        with suppress(CliError):
            kubectl.run("delete", f"secret/{secret_name}")
        raise
    kubectl.patch("secret", secret_name, {"metadata": {"ownerReferences": [created.owner_reference]}})
    log.warning(f"Copied the download URLs to Secret {secret_name}. Signed URLs keep their expiry date.")
    return created


def detached(original: Submission) -> Submission:
    """Returns a copy without the status, the approval, the upload URLs and what ties it to Codabench."""
    draft = original.model_copy(deep=True, update={"status": Status()})
    # The copy may use the same data, so a queue's or a dataset's policy holds even if that is gone.
    if (original.queue or original.dataset) and original.status.policy:
        draft.spec = draft.spec.model_copy(update=dict(strictest(draft.spec, original.status.policy)))
    draft.spec.pinned = original.pins or original.spec.pinned
    draft.spec.approval, draft.spec.review = None, None
    draft.spec.cancelled, draft.spec.cancellation = False, None
    for stage in (draft.spec.ingestion, draft.spec.scoring):
        if stage:
            stage.destinations_from = None
    draft.metadata.labels = _without_managed_keys(draft.metadata.labels)
    draft.metadata.annotations = {
        **_without_managed_keys(draft.metadata.annotations),
        names.RERUN_ANNOTATION: original.archive_path,
    }
    return draft


def _without_managed_keys(entries: dict[str, str]) -> dict[str, str]:
    ours = (f"{names.GROUP}/", "kubectl.kubernetes.io/")
    return {key: value for key, value in entries.items() if key in _KEPT or not key.startswith(ours)}


def _repoint_url_secrets(kubectl: Kubectl, draft: Submission, secret_name: str) -> dict[str, str]:
    """Points sources at a new Secret if the old Submission owns theirs, and returns the new Secret's data."""
    urls: dict[str, str] = {}
    read = cache(partial(kubectl.get, "secret"))
    for label, source in draft.all_sources().items():
        if not source.url_from:
            continue
        reference = source.url_from.secret_key_ref
        try:
            secret = read(reference.name)
        except Forbidden:
            log.warning(f"You may not read Secret {reference.name}, so the {label} still depends on it.")
            continue
        if not secret or reference.key not in secret.get("data", {}):
            raise CliError(
                f"the URL of the {label} was in Secret {reference.name}, under {reference.key}, and is gone. "
                "Rerun the submission in Codabench, or create that Secret again."
            )
        if any(owner["uid"] == draft.metadata.uid for owner in secret["metadata"].get("ownerReferences", [])):
            urls[label] = secret["data"][reference.key]
            source.url_from.secret_key_ref = SecretKey(name=secret_name, key=label)
    return urls
