"""The volumes and mounts of a run pod. They alone decide which data each program can access."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from codabench_operator import protocol
from codabench_operator.api.base import Json
from codabench_operator.api.sources import Claim
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import Role, SourceName, Stage
from codabench_operator.rules import writability

_SITE_VOLUME = "claim-"  # The volume of each of the site's claims has this prefix.


def folders_to_check(submission: Submission, stage: Stage, settings: Settings) -> dict[str, Claim]:
    """Returns the claims whose `path` the pod checks first. A run's first pod checks them all."""
    claims = {name: it for name, it in settings.claims(submission.as_seen_by(stage)).items() if it.path}
    if submission.takes_entry(stage):
        return claims
    return {name: claim for name, claim in claims.items() if name in submission.sources(stage)}


def shim_folder(submission: Submission, stage: Stage, role: Role) -> str:
    """An entry's own image must not know the path, or its links and VOLUMEs could put another shim there."""
    if not submission.has_own_image(role):
        return protocol.SHIM
    attempt = f"{submission.metadata.uid} {stage} {submission.status.stages[stage].attempt}"
    return f"{protocol.SHIM}-{hashlib.sha256(attempt.encode()).hexdigest()[:16]}"


@dataclass
class Layout:
    """A builder of mounts, which collects the pod's volumes and the folders that its runner must create."""

    submission: Submission
    stage: Stage
    settings: Settings
    cache_claim: str
    volumes: dict[str, Json] = field(default_factory=dict)
    folders: dict[str, None] = field(default_factory=dict)  # The keys serve as an ordered set.
    shows_a_claim: bool = False  # Some program's container mounts one of the site's claims.

    def __post_init__(self) -> None:
        self.submission = self.submission.as_seen_by(self.stage)

    def runner(self, *, saving: bool = False) -> list[Json]:
        assert self.submission.status.workspace
        self.volumes["workspace"] = _claim_volume(
            self.submission.status.workspace.claim_name, read_only=False
        )
        mounts = [_mount("workspace", protocol.WORKSPACE)]
        if saving:
            return mounts
        for folder in ("output", protocol.FOLDERS["submission"], protocol.RESULTS_FOLDER):
            self.folders[f"{protocol.WORKSPACE}/{self._folder(self.stage)}/{folder}"] = None

        for role in self.submission.roles(self.stage):
            mounts.append(self._memory(f"control-{role}", f"{protocol.CONTROL}/{role}"))
            if self.settings.runs.in_sandbox:
                mounts.append(self._memory(f"pipes-{role}", f"{protocol.CONTROL}/{role}/{protocol.PIPES}"))
            self.folders[f"{protocol.CONTROL}/{role}"] = None
        sources = self.submission.sources(self.stage)
        for name, source in self.submission.all_sources().items():
            if source.claim and (name == "submission" or (name in sources and self.submission.copies(name))):
                if name in sources or not self.submission.copies(name):
                    mounts.append(self._claim(source.claim, f"{protocol.CLAIMS}/{name}"))
            elif name in sources and (key := self._cache_key(name)):
                self.volumes["cache"] = _claim_volume(self.cache_claim, read_only=False)
                mounts.append(_mount("cache", f"{protocol.CACHE}/{name}", key))
                self.folders[f"{protocol.CACHE}/{name}/data"] = None
        return mounts

    def program(self, role: Role) -> list[Json]:
        shim = shim_folder(self.submission, self.stage, role)
        mounts = [
            _mount(f"control-{role}", shim, read_only=True),  # A FIFO in it is still writable.
            self._workspace(f"{role}-program", protocol.APP_PROGRAM),
        ]
        if self.settings.runs.in_sandbox:  # gVisor does not let a FIFO on a read-only mount be written.
            mounts.append(_mount(f"pipes-{role}", f"{shim}/{protocol.PIPES}"))
        for part in protocol.SETUP_PARTS:
            if role == part or (role in protocol.ENTRY_ROLES and part in self.submission.status.fetched):
                mounts.append(self._workspace(protocol.FOLDERS[part], protocol.APP_FETCHED[part]))
        if self.stage is not Stage.SETUP:
            return mounts + self._of_task(role)
        if role == "packages" and self.submission.sources(self.stage):
            mounts.append(self._workspace(protocol.FOLDERS["submission"], protocol.APP_SUBMISSION))
        return mounts

    def _of_task(self, role: Role) -> list[Json]:
        submission, site = self.submission, self.settings.volumes(self.submission)
        sees_scoring = writability.sees_scoring_files(submission, self.stage, role)
        # Beside a scorer, ingestion has folders of its own, which the runner keeps in step with the scorer's.
        writes_results = self.stage is Stage.SCORING and not sees_scoring
        results, shared = protocol.RESULTS_FOLDER, protocol.SHARED_FOLDER
        if writes_results:
            results, shared = protocol.INGESTIONS_COPIES[results], protocol.INGESTIONS_COPIES[shared]
        mounts = [
            self._memory("shm-scoring" if sees_scoring else "shm", "/dev/shm"),
            self._submission(role, results),
            self._workspace(results if writes_results else "output", protocol.APP_OUTPUT),
        ]
        if self.stage is Stage.SCORING:
            mounts.append(self._workspace(shared, protocol.APP_SHARED))
        if sees_scoring:
            mounts.append(self._workspace("input", protocol.APP_INPUT))
        elif writes_results:
            mounts.append(self._workspace(results, protocol.APP_INPUT_RES))
        for path, name in writability.datasets(submission, self.stage, role).items():
            mounts += self._dataset(name, path)
        if site.data:
            mounts.append(self._claim(site.data, protocol.APP_DATA))
        else:
            mounts.append(self._workspace("data", protocol.APP_DATA, read_only=True))
        if site.reference and role == "scoring":
            mounts.append(self._claim(site.reference, protocol.APP_REFERENCE))
        self.shows_a_claim |= any(mount["name"].startswith(_SITE_VOLUME) for mount in mounts)
        return mounts

    def list_every_claim(self, possible_claims: Iterable[str]) -> None:
        """Adds every claim as a volume, so that the scheduler picks a node that can mount scoring's too."""
        for claim in self.settings.claims(self.submission).values():
            self._claim(claim, "")
        for name in () if self.stage.is_open else possible_claims:
            self._claim(Claim(name=name), "")

    def claim_root(self, claim: Claim) -> Json:
        """Returns a mount of a claim's root, which is never given to a program."""
        return self._claim(Claim(name=claim.name), f"{protocol.CLAIMS}/{claim.name}")

    def _submission(self, role: Role, results: str) -> Json:
        source, path = self.submission.spec.submission, protocol.APP_SUBMISSION
        view = writability.submission_view(self.submission, self.stage, role, self.settings)
        if view == "results":
            return self._workspace(results, path)
        if view == "copy":
            return self._workspace(protocol.submission_copy_folder(role), path)
        if source and source.claim and not self.submission.copies("submission"):
            return self._claim(source.claim, path)
        fetched_by = self.stage if self.submission.takes_entry(self.stage) else Stage.INGESTION
        return self._workspace(protocol.FOLDERS["submission"], path, fetched_by, read_only=True)

    def _dataset(self, name: SourceName, path: str) -> list[Json]:
        source = self.submission.all_sources().get(name)
        if writability.dataset_is_writable(self.submission, self.stage, name):
            mount = self._workspace(protocol.FOLDERS[name], path)
            # As a plain folder of /app/input, the reference data can be moved and linked within it.
            return [] if name == "referenceData" else [mount]
        if source and source.claim:
            return [self._claim(source.claim, path)]
        if key := self._cache_key(name):
            return [_mount("cache", path, f"{key}/data", read_only=True)]
        return [self._workspace(protocol.FOLDERS[name], path, read_only=True)]

    def _cache_key(self, name: SourceName) -> str | None:
        report = self.submission.status.report(self.stage)
        return (report.datasets or {}).get(name) if report else None

    def _folder(self, stage: Stage) -> str:
        return protocol.attempt_folder(stage, self.submission.status.stages[stage].attempt)

    def _workspace(
        self, name: str, path: str, stage: Stage | None = None, *, read_only: bool = False
    ) -> Json:
        folder = f"{self._folder(stage or self.stage)}/{name}"
        self.folders[f"{protocol.WORKSPACE}/{folder}"] = None
        return _mount("workspace", path, folder, read_only=read_only)

    def _memory(self, volume: str, path: str) -> Json:
        self.volumes[volume] = {"emptyDir": {"medium": "Memory"}}  # Files count towards the memory limit.
        return _mount(volume, path)

    def _claim(self, claim: Claim, path: str) -> Json:
        # The volume itself is read-only, so that `fsGroup` never changes the site's files.
        source = _claim_volume(claim.name, read_only=True)
        volume = next(
            (name for name, it in self.volumes.items() if it == source), f"{_SITE_VOLUME}{len(self.volumes)}"
        )
        self.volumes[volume] = source
        return _mount(volume, path, claim.path, read_only=True)


def _claim_volume(name: str, *, read_only: bool) -> Json:
    return {"persistentVolumeClaim": {"claimName": name, "readOnly": read_only}}


def _mount(volume: str, path: str, folder: str = "", *, read_only: bool = False) -> Json:
    return {"name": volume, "mountPath": path, "subPath": folder, "readOnly": read_only}
