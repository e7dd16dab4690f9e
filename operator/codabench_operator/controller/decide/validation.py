"""Checks of a Submission against the site's allow lists, and for errors that the CRD cannot detect."""

from fnmatch import fnmatchcase

from pydantic import ValidationError

from codabench_operator.api import names
from codabench_operator.api.affinity import Affinity
from codabench_operator.api.policy import NetworkMode
from codabench_operator.api.reports import Cause
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.controller.decide.decision import Observed
from codabench_operator.controller.specs.labels import job_labels
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Fault, Reason, character_text
from codabench_operator.rules import env, mount_rules, participant_images

# By default etcd stores 1,572,864 bytes for each object, and the status needs some of that.
MAX_SPEC_BYTES = 1_500_000
TOO_LARGE = "Give large files by url or claim, not inline."


def validate(submission: Submission, seen: Observed, settings: Settings) -> Cause | None:
    """Returns the reason why no further program of this Submission may start, or None."""
    if message := _spec_error(submission):
        return Cause(reason=Reason.INVALID_SPEC, message=message, fault=Fault.ORGANIZER)
    if message := _allowlist_violation(submission, seen, settings):
        return Cause(reason=Reason.NOT_ALLOWED, message=message, fault=Fault.ORGANIZER)
    if name := _policy_that_opens(submission, seen, settings):
        message = (
            f"The network must be closed, but the NetworkPolicy {name} lets run pods make connections. "
            f"Have its podSelector leave out the pods with the label {names.SUBMISSION_LABEL}."
        )
        return Cause(reason=Reason.NETWORK_NOT_ISOLATED, message=message, fault=Fault.CLUSTER)
    return None


def _policy_that_opens(submission: Submission, seen: Observed, settings: Settings) -> str | None:
    """NetworkPolicies add up, and the runner's own check tries only one port."""
    if not seen.network_policies or submission.policy(settings).network.mode is not NetworkMode.NONE:
        return None
    labels = job_labels(submission, Stage.INGESTION, settings) | names.MESH_LABELS
    of_stages = [labels | {names.STAGE_LABEL: stage.value} for stage in Stage if stage is not Stage.SETUP]
    return next((name for name, it in seen.network_policies.items() if any(map(it.opens, of_stages))), None)


def _spec_error(submission: Submission) -> str | None:
    spec = submission.spec
    if (size := _stored_size(submission)) > MAX_SPEC_BYTES:
        return (
            f"The Submission takes {size:,} bytes, and above {MAX_SPEC_BYTES:,} Kubernetes has no room left "
            f"for its status. {TOO_LARGE}"
        )
    for position, character in enumerate(spec.image, 1):
        if not (character.isascii() and character.isprintable()):
            return f"Character {position} of spec.image is {character_text(character)}. Type the name again."
    try:
        Affinity.model_validate((spec.placement and spec.placement.affinity) or {})
    except ValidationError as error:
        field = ".".join(str(part) for part in error.errors()[0]["loc"])
        return f"The field spec.placement.affinity.{field} does not have the shape that it has in a pod."
    return None


def _stored_size(submission: Submission) -> int:
    text = submission.model_dump_json(by_alias=True, exclude_none=True, exclude={"status"})
    # The API server writes each of these as an escape of six bytes.
    escaped = sum(text.count(character) for character in "<>&")
    return len(text.encode()) + 5 * escaped


def _allowlist_violation(submission: Submission, seen: Observed, settings: Settings) -> str | None:
    spec, allow = submission.spec, settings.allow
    # The operator's own image is in every run pod anyway, and the site's trials use it.
    if spec.image != settings.image.name and not _listed(spec.image, allow.images):
        return f"The image {spec.image} is not in the site's allow.images."

    if message := _open_stage_violation(submission, settings) or env.violation(submission, settings):
        return message

    of_dataset = submission.status.dataset.parts() if submission.status.dataset else {}
    given_volumes = {f"volumes.{name}" for name, claim in spec.volumes or () if claim}
    for name, claim in settings.claims(submission).items():
        if name in of_dataset or (name.startswith("volumes.") and name not in given_volumes):
            continue  # The site chose this claim.
        if claim.name in seen.own_claims:
            return f"The claim {claim.name} is the operator's own, and holds other Submissions' files."
        if not _listed(claim.name, allow.claims):
            return f"The claim {claim.name} is not in the site's allow.claims."

    shows_reference = submission.policy(settings).confidential and submission.ingestion.sees_scoring_files
    if shows_reference and not settings.policy.confidential_during_scoring:
        return (
            "The setting ingestion.seesScoringFiles shows the reference data to participants' code, which "
            "the confidential policy forbids unless the site sets policy.confidentialDuringScoring."
        )
    return mount_rules.violation(submission, settings)


def _open_stage_violation(submission: Submission, settings: Settings) -> str | None:
    """Keeps a Submission from giving its entry more than the site's values do."""
    queue, image = settings.queue(submission.queue), submission.entry.image
    is_of_queue = participant_images.is_allowed(image or "", queue.participant_images or ())
    if image and not is_of_queue and not _listed(image, settings.allow.images):
        return f"The image {image} is in neither the site's allow.images nor its queue's participantImages."
    is_closed = settings.ceiling(submission.queue).network.mode is NetworkMode.NONE
    opens = (
        submission.roles(Stage.SETUP)
        and settings.network_mode(submission, Stage.SETUP) is not NetworkMode.NONE
    )
    if is_closed and opens and not queue.setup.enabled:
        return (
            "The site's policy closes the network, so the setup needs defaults.setup.index and "
            "defaults.setup.hub, or a queue that turns it on."
        )
    return None


def _listed(name: str, patterns: list[str]) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)
