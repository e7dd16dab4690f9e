"""An attempt at the setup stage, which fetches an entry's packages and models into the archive."""

import json
import shutil
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from codabench_operator import fetchers, protocol
from codabench_operator.formats.text import decode
from codabench_operator.formats.zip_writer import write_zip
from codabench_operator.protocol import APP_PROGRAM, SETUP_PARTS, TITLES, SetupPart
from codabench_operator.reasons import Failure, Fault, Reason
from codabench_operator.runner.attempt import Attempt
from codabench_operator.runner.client import Refused
from codabench_operator.runner.download import TransientFailure
from codabench_operator.runner.program import Program, ShimCommand
from codabench_operator.safefs import trees

MAX_PINS_BYTES = 128 << 10
MAX_PINS, MAX_PIN_LENGTH = 2000, 2048


class SetupAttempt(Attempt):
    """Runs the scripts in `fetchers`, each in a container of its own. pip may run the entry's code."""

    def _work(self) -> None:
        self._sources.fetch(self._plan["sources"])
        self._sources.copies.append(self._folder / protocol.FOLDERS["submission"])
        programs = {part: it for part in SETUP_PARTS for it in self._programs if it.role == part}
        self._execute({part: self._command(part, program) for part, program in programs.items()})
        for part, program in programs.items():
            if program.exit_code and not program.stopped:
                raise self._failure(part, program)
        if all(program.exit_code == 0 for program in self._programs):
            self._store(list(programs))

    def _command(self, part: SetupPart, program: Program) -> ShimCommand:
        folder = self._folder / f"{part}-program"
        (folder / "request.json").write_text(json.dumps(self._plan["requests"][part]))
        script = folder / f"fetch_{part}.py"
        shutil.copy(Path(fetchers.__file__).with_name(f"{part}.py"), script)
        entrypoint = program.plan["entrypoint"]
        starts_python = entrypoint and PurePosixPath(entrypoint[-1]).name.startswith("python")
        words = [*entrypoint, *([] if starts_python else ["python3"]), f"{APP_PROGRAM}/{script.name}"]
        return ShimCommand([*words, protocol.APP_FETCHED[part], protocol.APP_SUBMISSION])

    def _failure(self, part: SetupPart, program: Program) -> Failure:
        title, detail = (
            TITLES[part],
            program.last_words.sentence("pip" if part == "packages" else "The download"),
        )
        if program.unstartable or program.exit_code == fetchers.LACKS_TOOLS:
            message = f"The image {program.plan['image']} has no python3 with pip, so it can install nothing."
            return Failure(Reason.SETUP_FAILED, message, fault=Fault.ORGANIZER)
        if program.exit_code == fetchers.NO_ANSWER:
            message = f"{title} failed, since a server did not answer."
            if self._plan["requests"][part]["names_sources"]:
                return Failure(Reason.SETUP_FAILED, message, detail)
            return TransientFailure(Reason.SETUP_FAILED, message, detail, fault=Fault.CLUSTER)
        file = "requirements.txt" if part == "packages" else "models.txt"
        fault = Fault.PARTICIPANT if program.exit_code == fetchers.REFUSED else None
        return Failure(
            Reason.SETUP_FAILED, f"{title} from the submission's {file} failed.", detail, fault=fault
        )

    def _store(self, parts: list[SetupPart]) -> None:
        folders = {part: self._folder / protocol.FOLDERS[part] for part in parts}
        pins = {part: self._pins(part) for part in parts}
        try:
            self._gateway.call("POST", f"fetched?size={trees.disk_usage(folders.values()).size}")
            for part, folder in folders.items():
                self.findings.fetched[part] = {"sha256": self._send(part, folder), "pins": pins[part]}
        except Refused as refused:
            if refused.status != 507:
                raise
            message = (
                f"The host's archive has no room for what the setup has fetched. {refused.body.decode()}"
            )
            raise Failure(Reason.STORAGE_UNAVAILABLE, message, fault=Fault.CLUSTER) from None

    def _send(self, part: SetupPart, folder: Path) -> str:
        def write(body: BinaryIO) -> None:
            self.findings.notes += write_zip(folder, body, mounted_at=protocol.APP_FETCHED[part], extra={})

        return str(self._gateway.call("PUT", f"fetched/{part}", write))

    def _pins(self, part: SetupPart) -> list[str]:
        """Reads the versions that a program has noted. The entry's code may have written them."""
        file = trees.open_inside(self._folder / f"{part}-program", "pins.txt", mounted_at=APP_PROGRAM)
        if file:
            with file:
                data = file.read(MAX_PINS_BYTES + 1)
            pins = [line for line in decode(data).splitlines() if line.strip() and not line.startswith("#")]
            are_short = len(data) <= MAX_PINS_BYTES and len(pins) <= MAX_PINS
            if are_short and all(len(pin) <= MAX_PIN_LENGTH and pin.isprintable() for pin in pins):
                return pins
        message = f"{TITLES[part]} left no usable list of at most {MAX_PINS:,} versions."
        raise Failure(Reason.SETUP_FAILED, message, fault=Fault.PARTICIPANT)
