"""Uploading a stage's outputs to the gateway, which forwards or archives each as the policy says."""

import os
import shutil
import threading
from pathlib import Path
from typing import BinaryIO

from codabench_operator import protocol
from codabench_operator.formats import metadata
from codabench_operator.formats.zip_writer import pack, write_zip
from codabench_operator.protocol import Figures, IngestionSummary, OutputName, Plan, Stage
from codabench_operator.reasons import OUT_OF_MEMORY, Failure, Note
from codabench_operator.runner.client import Gateway, Refused
from codabench_operator.runner.offer import offer
from codabench_operator.runner.sources import source_path
from codabench_operator.safefs import trees


def ingestion_folder(earlier: IngestionSummary) -> Path:
    return Path(protocol.WORKSPACE, protocol.attempt_folder(Stage.INGESTION, earlier["attempt"]))


def metadata_file(
    earlier: IngestionSummary | None, exit_code: int | None = None, figures: Figures | None = None
) -> bytes:
    """Builds Codabench's `metadata` file for scorers to read. Without `figures` it describes ingestion."""
    if figures is None and earlier:
        exit_code, figures = earlier["exit_code"], earlier["figures"]
    ingestion = earlier if earlier and earlier["role"] == "ingestion" else None
    return metadata.result_metadata(
        exit_code=exit_code or 0,
        elapsed=figures["seconds"] if figures else 0.0,
        ingestion_exit_code=ingestion["exit_code"] if ingestion else None,
        ingestion_elapsed=ingestion["figures"]["seconds"] if ingestion and ingestion["figures"] else None,
        figures=figures or {},
    )


class Outputs:
    """The uploader of an attempt's predictions, scoring output and detailed results page."""

    def __init__(self, gateway: Gateway, plan: Plan, folder: Path, notes: list[Note]) -> None:
        self._gateway, self._plan, self._folder = gateway, plan, folder
        self._page_lock = threading.Lock()
        self._page_seen: tuple[str, int, int] | None = None
        self.ingestion_result = plan["ingestion"]
        self.scorer_result: tuple[int | None, Figures | None] = (None, None)
        self._notes = notes
        self._refused: list[OutputName] = []
        self._staged: dict[OutputName, Path] = {}  # A zip that found no room waits for its second offer.

    def hand_over(self, name: OutputName) -> None:
        """Offers an output before the result is reported, when the gateway takes only what it can archive."""
        if not self.upload(name, keep_if_refused=True):
            self._refused.append(name)

    def send_refused(self) -> None:
        """Offers those again that found no room. Now the gateway may stream them to their destination."""
        while self._refused:
            self.upload(self._refused.pop(0))

    def upload(self, name: OutputName, *, keep_if_refused: bool = False) -> bool:
        """Returns True if the gateway has accepted the output, or if there is no such output."""
        if name == "detailedResults":
            return self._send_page(live=False)
        source, extra = self._predictions() if name == "predictions" else self._scoring_output()
        if source and not source.is_dir():
            return True
        staged = self._staged.pop(name, None)
        try:
            if not staged and self._stream(name, source, extra):
                return True
            if not staged:
                # Ingestion's runner may still be sending its own zip of the predictions.
                staged = Path(protocol.STAGING, f"{name}-of-{self._folder.name.partition('-')[0]}")
                staged.parent.mkdir(exist_ok=True)
                self._notes += pack(source, staged, mounted_at=protocol.APP_OUTPUT, extra=extra)
            is_accepted = offer(self._gateway, f"outputs/{name}", staged)
            if keep_if_refused and not is_accepted:
                self._staged[name] = staged
            return is_accepted
        except (OSError, Failure, *OUT_OF_MEMORY):
            self._notes.append(Note(f"There was not enough disk or memory to zip the output {name}."))
            return False
        finally:
            if staged and name not in self._staged:
                staged.unlink(missing_ok=True)

    def _stream(self, name: OutputName, source: Path | None, extra: dict[str, bytes]) -> bool:
        """Zips straight into the archive. If that has no room, the gateway must be offered a whole file."""
        notes: list[Note] = []

        def write(body: BinaryIO) -> None:
            notes[:] = write_zip(source, body, mounted_at=protocol.APP_OUTPUT, extra=extra)

        try:
            self._gateway.call("PUT", f"archive/{name}", write)
        except Refused:
            return False
        self._notes += notes
        return True

    def send_live_page(self) -> None:
        self._send_page(live=True)

    def _predictions(self) -> tuple[Path | None, dict[str, bytes]]:
        plan = self._plan
        extra = {"metadata": metadata_file(self.ingestion_result)}
        if plan["uploads_only_metadata"]:
            return None, extra
        if len(plan["programs"]) > 1 and "predictions" not in plan["uploads"]:
            return self._folder / protocol.RESULTS_FOLDER, extra
        if self.ingestion_result:
            return ingestion_folder(self.ingestion_result) / "output", extra
        return source_path(plan, self._folder, "submission"), extra

    def _scoring_output(self) -> tuple[Path, dict[str, bytes]]:
        extra = {"metadata": metadata_file(self.ingestion_result, *self.scorer_result)}
        return self._folder / "output", extra

    def _send_page(self, *, live: bool) -> bool:
        output = self._folder / "output"
        staged = Path(protocol.STAGING, "detailedResults")
        with self._page_lock:
            name = trees.detailed_results(output) if output.is_dir() else None
            page = trees.open_inside(output, name, mounted_at=protocol.APP_OUTPUT) if name else None
            if not name or not page:
                return True
            with page:
                stat = os.fstat(page.fileno())
                seen = name, stat.st_size, stat.st_mtime_ns
                if live and seen == self._page_seen:
                    return True
                if stat.st_size > self._plan["disk_limit"]:  # Only a sparse file can be this long.
                    return False
                self._page_seen = seen
                try:
                    staged.parent.mkdir(exist_ok=True)
                    with staged.open("wb") as copy:  # A copy cannot change its length during the upload.
                        shutil.copyfileobj(page, copy)
                except OSError:
                    staged.unlink(missing_ok=True)
                    return False
            try:
                return offer(self._gateway, "outputs/detailedResults", staged, live=live)
            finally:
                staged.unlink()
