"""What the site does not allow, and a schema cannot know."""

from fnmatch import fnmatchcase

from codabench_operator.api.settings import Settings
from codabench_operator.api.status import Cause
from codabench_operator.api.submission import Submission
from codabench_operator.controller.decision import Observed
from codabench_operator.reasons import Fault, Reason


def vet(submission: Submission, seen: Observed, settings: Settings) -> Cause | None:
    message = _objection(submission, seen, settings)
    return Cause(reason=Reason.NOT_ALLOWED, message=message, fault=Fault.ORGANIZER) if message else None


def _objection(submission: Submission, seen: Observed, settings: Settings) -> str | None:
    spec, allow = submission.spec, settings.allow
    if not _listed(spec.image, allow.images):
        return f"The image {spec.image} is not in the site's allow.images."

    claims = [source.claim for source in submission.all_sources().values()]
    claims += [spec.volumes.data, spec.volumes.reference] if spec.volumes else []
    for claim in filter(None, claims):
        if claim.name in seen.own_claims:
            return f"The claim {claim.name} is the operator's own, and holds other Submissions' files."
        if not _listed(claim.name, allow.claims):
            return f"The claim {claim.name} is not in the site's allow.claims."

    confidential = submission.policy(settings.policy).confidential
    if (
        confidential
        and submission.ingestion.during_scoring
        and not settings.policy.confidential_during_scoring
    ):
        return (
            "Ingestion during scoring shares a folder with the scorer, which the confidential policy forbids "
            "unless the site sets policy.confidentialDuringScoring."
        )
    return None


def _listed(name: str, patterns: list[str]) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)
