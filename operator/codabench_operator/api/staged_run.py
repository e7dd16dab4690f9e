"""What a Submission's spec and status say about its stages: their programs, sources and outputs."""

from typing import Self

from pydantic import Field

from codabench_operator import protocol
from codabench_operator.api.base import Model
from codabench_operator.api.datasets import DataPart
from codabench_operator.api.open_stages import Pins
from codabench_operator.api.reports import Entry
from codabench_operator.api.sources import Source, Stored
from codabench_operator.api.spec import Ingestion, Spec, StageSpec, Volumes
from codabench_operator.api.status import Status
from codabench_operator.protocol import ENTRY_ROLES, SETUP_PARTS, OutputName, Role, SourceName, Stage


class StagedRun(Model):
    """The part of a Submission that does not depend on the site's policy."""

    spec: Spec
    status: Status = Field(default_factory=Status)

    @property
    def ingestion(self) -> Ingestion:
        return self.spec.ingestion or Ingestion()

    def stage_spec(self, stage: Stage) -> StageSpec:
        """Returns the stage's spec. The open stages upload their log to ingestion's destinations."""
        return self.spec.scoring or StageSpec() if stage is Stage.SCORING else self.ingestion

    def role_spec(self, role: Role) -> StageSpec:
        if role in SETUP_PARTS:
            return StageSpec(env=self.spec.setup.env if self.spec.setup else None)
        return self.stage_spec(Stage.SCORING if role == "scoring" else Stage.INGESTION)

    def roles(self, stage: Stage) -> list[Role]:
        """Returns the programs that run in the stage's pod."""
        ingestion = self.ingestion
        if stage is Stage.SETUP:
            reused = self.status.reused
            return [part for part in SETUP_PARTS if part in self.entry.requests and part not in reused]
        if stage is Stage.SCORING:
            return ["ingestion", "scoring"] if ingestion.program and ingestion.during_scoring else ["scoring"]
        if ingestion.program and not ingestion.during_scoring:
            return ["ingestion"]
        return ["submission"] if self.status.runs_command else []

    @property
    def has_no_program(self) -> bool:
        """Whether the submission's files are scored as they are, unless it has a command of its own."""
        return not (self.ingestion.program or self.ingestion.during_scoring or self.spec.predictions)

    @property
    def may_have_command(self) -> bool:
        """Whether the submission's own command is to run, should its metadata turn out to have one."""
        return self.spec.run_submission_command and self.has_no_program

    @property
    def reads_entry(self) -> bool:
        """Whether the gateway must look into the submission before the first pod."""
        spec, ingestion = self.spec, self.ingestion
        asks = spec.participant_images or any(it and it.enabled for it in (spec.setup, spec.rehearsal))
        if ingestion.during_scoring:  # The ingestion program may yet come, together with the scorer.
            return bool(asks and spec.submission and (ingestion.program or not spec.scoring))
        return bool(asks and spec.submission and not spec.predictions)

    @property
    def entry(self) -> Entry:
        return self.status.gateway.entry or Entry()

    def has_own_image(self, role: str) -> bool:
        return self.entry.image is not None and role in ENTRY_ROLES

    def image(self, role: str) -> str:
        """Returns the name of the image in which a program runs, as the entry or the competition gave it."""
        return self.entry.image if self.entry.image and role in ENTRY_ROLES else self.spec.image

    @property
    def pins(self) -> Pins | None:
        """The exact versions that it has used so far."""
        fetched, digest = self.status.fetched, self.status.entry_digest
        pins = Pins(
            packages=fetched["packages"].pins if "packages" in fetched else None,
            models=fetched["models"].pins if "models" in fetched else None,
            image_digest=digest.value if digest and digest.state != "Unusable" else None,
        )
        return pins if pins.dump() else None

    @property
    def rehearses(self) -> bool:
        """Whether it has a rehearsal. Its log leaves, so it needs input data that is known to be harmless."""
        samples, dataset, program = self.ingestion.input_data, self.status.dataset, self.ingestion.program
        placeholder = (self.status.gateway.placeholders or {}).get("inputData")
        is_replaced = dataset and dataset.input and (not placeholder or placeholder.dataset)
        has_samples = samples and is_replaced and not samples.claim and not (program and program.claim)
        is_asked = self.spec.rehearsal and self.spec.rehearsal.enabled
        return bool(is_asked and has_samples and self.roles(Stage.INGESTION))

    def as_seen_by(self, stage: Stage) -> Self:
        """Returns the run as a stage's pod may have it. For an open stage, nothing of the site's is left."""
        if not stage.is_open:
            return self
        status = self.status.model_copy(update={"dataset": None, "volumes": Volumes()})
        spec = self.spec.model_copy(update={"scoring": None, "predictions": None})
        spec.ingestion = spec.ingestion if stage is Stage.REHEARSAL else None
        return self.model_copy(update={"spec": spec, "status": status})

    def takes_entry(self, stage: Stage) -> bool:
        """Whether the stage fetches the submission. Scoring does where no ingestion comes before it."""
        return stage is not Stage.SCORING or not (
            self.roles(Stage.INGESTION) or self.status.latest(Stage.INGESTION)
        )

    def outputs(self, stage: Stage) -> list[OutputName]:
        """Returns the outputs that the stage's runner hands over."""
        if stage is Stage.SCORING and self.takes_entry(stage):
            return [*protocol.OUTPUTS[Stage.INGESTION], *protocol.OUTPUTS[stage]]
        return protocol.OUTPUTS[stage]

    def stages_with_outputs(self) -> list[Stage]:
        """Returns the stages whose latest attempt left outputs to keep."""
        scored = self.status.result(Stage.SCORING)
        stages = []
        if self.status.has_predictions and not self.spec.predictions:
            stages.append(Stage.INGESTION)
        if scored and scored.programs:
            stages.append(Stage.SCORING)
        return stages

    def task_data(self) -> dict[DataPart, Source]:
        """Returns the data that the spec itself gives, whose place a site dataset may take."""
        scoring = self.spec.scoring
        parts: dict[DataPart, Source | None] = {
            "inputData": self.ingestion.input_data,
            "referenceData": scoring.reference_data if scoring else None,
        }
        return {part: source for part, source in parts.items() if source}

    def all_sources(self) -> dict[SourceName, Source]:
        """Returns the sources that the run uses, with its dataset's folders in place of the task's data."""
        scoring, data = self.spec.scoring, self.task_data()
        if dataset := self.status.dataset:
            data |= {part: Source(claim=folder) for part, folder in dataset.parts().items()}
        sources: dict[SourceName, Source | None] = {
            "submission": self.spec.submission,
            "predictions": self.spec.predictions,
            "ingestionProgram": self.ingestion.program,
            "inputData": data.get("inputData"),
            "scoringProgram": scoring.program if scoring else None,
            "referenceData": data.get("referenceData"),
        }
        for part, fetched in self.status.fetched.items():
            sources[part] = Source(stored=Stored(sha256=fetched.sha256), writable=True)
        return {name: source for name, source in sources.items() if source}

    def sources(self, stage: Stage) -> dict[SourceName, Source]:
        """Returns the sources that the stage's runner may fetch."""
        roles = self.roles(stage)
        wanted = set(protocol.ENTRY_SOURCES if self.takes_entry(stage) else ())
        if stage is Stage.SETUP and not ("packages" in roles and self.entry.files_sha256):
            return {}
        if stage is Stage.SCORING:
            wanted |= {"scoringProgram", "referenceData"}
        if "ingestion" in roles:
            wanted |= {"ingestionProgram", "inputData", *SETUP_PARTS}
        if "submission" in roles:
            wanted |= {"inputData", *SETUP_PARTS}
        if stage is Stage.SCORING and self.ingestion.during_scoring:
            wanted.add("inputData")
        return {name: it for name, it in self.as_seen_by(stage).all_sources().items() if name in wanted}

    def cacheable(self, stage: Stage) -> dict[SourceName, Source]:
        return {
            name: source
            for name, source in self.sources(stage).items()
            if name in ("inputData", "referenceData")
            and (source.url or source.url_from or source.stored)
            and not source.writable
        }

    def downloads_ahead(self) -> list[Source]:
        """Returns the sources that a stage whose programs have yet to start will fetch from a store."""
        found: dict[SourceName, Source] = {}
        for stage in protocol.CLOSED_STAGES:
            current = self.status.latest(stage)
            is_skipped = not current and self.status.latest(Stage.SCORING)
            has_its_sources = current and (current.start_time or self.status.ends_well(stage))
            if not (has_its_sources or is_skipped or self.status.phase.final):
                found |= self.sources(stage)
        return [source for source in found.values() if source.url or source.url_from]

    def copies(self, name: SourceName) -> bool:
        """Whether programs see a copy of the source in the workspace, even if it is a claim."""
        source = self.all_sources()[name]
        return not source.claim or source.writable or name not in ("submission", "inputData", "referenceData")
