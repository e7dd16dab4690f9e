"""Which of a run's logs to show, and in which order."""

from collections.abc import Iterable
from dataclasses import dataclass

from codabench_operator.api.status import Phase, Status
from codabench_operator.protocol import LogPath, Stage


@dataclass(frozen=True)
class LogChoice:
    """The filter flags of `logs`."""

    stage: Stage | None = None
    stream: str | None = None
    program: str | None = None
    attempt: int | None = None

    def pick(self, paths: Iterable[str], attempts: dict[Stage, int]) -> list[LogPath]:
        """Returns the chosen logs in order. `attempts` has each stage's latest, which may have no logs."""
        files = list(filter(None, map(LogPath.parse, paths)))
        latest = dict(attempts)
        for file in files:
            latest[file.stage] = max(file.attempt, latest.get(file.stage, 0))
        return sorted((file for file in files if self._wants(file, latest[file.stage])), key=_order)

    def _wants(self, file: LogPath, latest: int) -> bool:
        attempt = self.attempt or (latest if self.stream else file.attempt)
        return (
            file.attempt == attempt
            and self.stream in (None, file.stream)
            and self.program in (None, file.program)
            and self._wants_stage(file)
        )

    def _wants_stage(self, file: LogPath) -> bool:
        # An ingestion that runs during scoring logs into scoring's folder, but counts as ingestion.
        during_scoring = file.stage is Stage.SCORING and file.program == "ingestion"
        if during_scoring and self.stage is Stage.SCORING:
            return not self.stream or self.program is not None
        return self.stage in (None, Stage.INGESTION if during_scoring else file.stage)


def _order(file: LogPath) -> tuple[int, int, bool, bool, bool]:
    return (
        file.stage.position,
        file.attempt,
        not file.program,
        file.program in ("packages", "scoring"),
        file.stream == "stderr",
    )


def most_telling(files: list[LogPath], status: Status) -> str:
    """Returns the log to open: the errors of the first program that failed, or else the latest output."""
    attempts = {it.stage: it.attempt for it in files}
    latest = [it for it in files if it.program and it.attempt == attempts[it.stage]]
    codes = {
        (stage, role): code for stage, it in status.stages.items() for role, code in it.exit_codes.items()
    }
    failed = [it for it in latest if codes.get((it.stage, it.program or ""))]
    if failed:
        return [it for it in failed if it.program == failed[0].program][-1].path
    if latest:
        streams = [it for it in latest if (it.stage, it.program) == (latest[-1].stage, latest[-1].program)]
        return streams[-1 if status.phase is Phase.FAILED else 0].path
    return files[-1].path if files else ""
