"""When a competition's image is pulled, and by which digest an entry's own.

Codabench's own worker pulls before every run, so organizers push a new image under the same tag. Kubernetes
has no policy that pulls if it can and otherwise uses the node's copy. An attempt therefore asks for `Always`,
and is replaced by one with `IfNotPresent` if that pull fails.
"""

from codabench_operator.api.image_names import parse_image_name
from codabench_operator.api.open_stages import EntryDigest
from codabench_operator.api.status import StageState, StageStatus
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.cluster_objects import RUNNER, Pod
from codabench_operator.protocol import Stage

PULL_ERRORS = ("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed")


def should_refresh(submission: Submission, stage: Stage, settings: Settings) -> bool:
    spec, status = submission.spec, submission.status
    has_policy = spec.image_pull_policy or settings.defaults.image_pull_policy
    if has_policy or not spec.dialect or status.refresh_failed or "@" in spec.image:
        return False
    # Scoring follows ingestion on its node, and so finds the image that ingestion pulled.
    is_pulled = stage is Stage.SCORING and _has_competitions_image(submission, Stage.INGESTION)
    return _has_competitions_image(submission, stage) and not is_pulled


def _has_competitions_image(submission: Submission, stage: Stage) -> bool:
    return any(role != "models" and not submission.has_own_image(role) for role in submission.roles(stage))


def refresh_failed(current: StageStatus, pod: Pod) -> bool:
    failed = any(it.reason in PULL_ERRORS for name, it in pod.containers.items() if name != RUNNER)
    return current.refreshes_image and current.state is StageState.STARTING and failed


def note_entry_digest(submission: Submission, pod: Pod) -> None:
    """Fixes the digest of the entry's own image, when a node first reports it."""
    image = submission.entry.image or ""
    for name, container in pod.containers.items():
        if submission.has_own_image(name) and container.image_digest and not submission.status.entry_digest:
            own, reported = parse_image_name(image), parse_image_name(container.image_id.rpartition("://")[2])
            assert own
            is_same = reported and (reported.registry, reported.path) == (own.registry, own.path)
            submission.status.entry_digest = EntryDigest(
                value=own.digest or container.image_digest, state="Own" if own.digest or is_same else "Shared"
            )


def shared_digest_failed(submission: Submission, pod: Pod) -> bool:
    digest = submission.status.entry_digest
    own = [it for name, it in pod.containers.items() if submission.has_own_image(name)]
    return bool(digest and digest.state == "Shared") and any(it.reason in PULL_ERRORS for it in own)
