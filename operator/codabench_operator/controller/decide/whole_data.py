"""Keeps runs from seeing a folder of a claim while `data put` or `data rm` changes it."""

from codabench_operator.api.sources import Claim
from codabench_operator.api.status import ClaimVersion
from codabench_operator.controller.decide.decision import Decision
from codabench_operator.protocol import Stage
from codabench_operator.reasons import Wait


def claims_to_watch(decision: Decision) -> set[str]:
    if decision.status.phase.final:
        return set()
    return {folder.name for folder in decision.settings.claims(decision.submission).values()}


def unfinished(decision: Decision) -> Claim | None:
    """Returns a folder that the run mounts a part of, and whose change has not finished."""
    for folder in decision.settings.claims(decision.submission).values():
        claim = decision.seen.site_claims.get(folder.name)
        if claim and (changing := claim.history.unfinished_in(folder)):
            return changing
    return None


def awaits_data(decision: Decision) -> bool:
    """Returns whether the run must wait for its data to be whole, and records that in the status."""
    if not (folder := unfinished(decision)):
        return False
    message = (
        f"The host is changing the data in {folder.text}. If that `data put` or `data rm` was interrupted, "
        "running it again lets this run go on."
    )
    decision.wait_or_fail(Wait.DATA_CHANGING, message, limit=decision.timeouts.queue)
    return True


def note_versions(decision: Decision) -> None:
    """Records the versions from which an attempt that begins now counts changes."""
    claims = filter(None, map(decision.seen.site_claims.get, sorted(claims_to_watch(decision))))
    versions = {it.name: ClaimVersion(uid=it.uid, revision=it.history.revision) for it in claims}
    decision.status.claim_versions = versions or None


def changed_folder(decision: Decision, stage: Stage) -> Claim | None:
    """Returns a folder that the stage mounts, and that has changed since the latest attempt began."""
    submission = decision.submission.as_seen_by(stage)
    mounts = {*submission.sources(stage)} | ({"volumes.data"} if submission.roles(stage) else set())
    if stage is Stage.SCORING:
        mounts.add("volumes.reference")
    for name, folder in decision.settings.claims(submission).items():
        if name in mounts and (claim := decision.seen.site_claims.get(folder.name)):
            unchanged = ClaimVersion(uid=claim.uid, revision=0)
            version = (decision.status.claim_versions or {}).get(folder.name, unchanged)
            if version.uid != claim.uid or claim.history.changed_since(version.revision, folder):
                return folder
    return None
