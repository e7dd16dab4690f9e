"""When a competition's image is pulled.

Codabench's own worker pulls before every run, so organizers push a new image under the same tag. Kubernetes
has no policy that pulls if it can and otherwise uses the node's copy. An attempt therefore asks for `Always`,
and is replaced by one with `IfNotPresent` if that pull fails.
"""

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
    is_pulled = stage is Stage.SCORING and submission.roles(Stage.INGESTION)
    return bool(submission.roles(stage)) and not is_pulled


def refresh_failed(current: StageStatus, pod: Pod) -> bool:
    failed = any(it.reason in PULL_ERRORS for name, it in pod.containers.items() if name != RUNNER)
    return current.refreshes_image and current.state is StageState.STARTING and failed
