"""The `rerun` command, which copies a run into a new Submission that uploads nothing."""

import re
from contextlib import suppress
from functools import cache, partial

from codabench_operator.api import names
from codabench_operator.api.manifest import manifest
from codabench_operator.api.policy import strictest
from codabench_operator.api.sources import SecretKey
from codabench_operator.api.submission import Submission
from codabench_operator.cli import creation, plan, runs, terminal
from codabench_operator.cli.archive import ArchiveClient
from codabench_operator.cli.errors import CliError, Forbidden
from codabench_operator.cli.kubectl import Kubectl

_KEPT = (plan.TASK_NAMES, plan.TASK_NUMBERS)  # `rescore` finds a run's task by these.


def start(
    kubectl: Kubectl, name: str, run_id: str | None, *, new_name: str | None, image: str | None
) -> Submission:
    with ArchiveClient(kubectl) as archive:
        original = runs.find(kubectl, archive, name, run_id)
        if archive.removal(original.path).erased:
            raise CliError(f"{name} was erased, so it cannot run again")
        draft = detached(original.submission)
        for label, source in draft.all_sources().items():
            if source.stored and not archive.has_stored(source.stored.sha256.lower()):
                raise CliError(f"the gateway no longer holds the {label} of {name}. Submit the bundle again.")
        stem = re.sub(r"-rerun-\d+$", "", name) + "-rerun"
        new_name = new_name or creation.free_names(stem, creation.used_names(kubectl, archive))[0]

    if image:
        draft.spec.image = image
    return create(kubectl, draft, new_name)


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
    terminal.note(f"Copied the download URLs to Secret {secret_name}. Signed URLs keep their expiry date.")
    return created


def detached(original: Submission) -> Submission:
    """Returns a copy without the approval, the upload URLs and the metadata that ties it to a queue."""
    draft = original.model_copy(deep=True)
    # The copy uses the queue's data, so it keeps the queue's policy.
    if original.queue and original.status.policy:
        draft.spec = draft.spec.model_copy(update=dict(strictest(draft.spec, original.status.policy)))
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
            terminal.note(f"You may not read Secret {reference.name}, so the {label} still depends on it.")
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
