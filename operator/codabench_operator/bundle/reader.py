"""Reading a competition bundle from the user's disk, and zipping its parts for upload."""

import os
import tempfile
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path

from codabench_operator.bundle import competition, document
from codabench_operator.bundle.competition import COMPONENTS
from codabench_operator.bundle.document import FILE
from codabench_operator.bundle.zips import LEFT_OUT, Zip, as_zip, unpack
from codabench_operator.errors import CliError
from codabench_operator.formats.text import decode
from codabench_operator.reasons import quoted

_MAX_YAML_BYTES = 4 << 20


class Bundle:
    """A competition bundle, given as a zip or a folder. Its temporary files go in `scratch`.

    `datasets` has the local files that stand for keys of datasets on a server. The problems of
    `competition.yaml` are left in `document`.
    """

    def __init__(self, given: Path, scratch: Path, datasets: Mapping[str, Path]) -> None:
        self.scratch = scratch
        self._datasets = {_canonical(key): path for key, path in datasets.items()}
        self._zips: dict[Path, Zip] = {}
        top = _unpacked(given, scratch)
        self.root = _find_root(top, given).resolve()
        self.zipped_with_folder = top.parent == scratch and self.root != top.resolve()
        file = self.root / FILE
        if file.stat().st_size > _MAX_YAML_BYTES:
            raise CliError(f"{FILE} is larger than {_MAX_YAML_BYTES >> 20} MiB")
        self.content = file.read_bytes()
        self.document = document.load(self.content)
        self.competition = competition.read(self.document)
        text = decode(self.content).lower().replace("-", "")
        for key in datasets:
            if not is_key(key) or _canonical(key) not in text:
                raise CliError(f"--dataset: {quoted(key)} is not the key of a dataset in {FILE}")

    def components(self, task: competition.Task, kinds: Collection[str] = COMPONENTS) -> dict[str, Zip]:
        if task.key:
            raise CliError(
                f"task {task.number} is only the key of a task on a Codabench server. "
                "Download that task, and give its files' paths in competition.yaml."
            )
        if "scoring_program" not in task.components:
            raise CliError(f"{FILE}: {task.where} has no scoring_program")
        return {
            kind: self.part(name, f"the {kind} of task {task.number}")
            for kind, name in task.components.items()
            if kind in kinds
        }

    def part(self, name: str, what: str) -> Zip:
        """Returns the zip for a path or a dataset key. A folder `x` serves for a missing `x.zip`."""
        what = f"{what}, {quoted(name)},"
        path = self.path(name)
        boundary = self.root
        if not path:
            raise CliError(f"{what} leads outside the bundle. Move it into the bundle.")
        if not os.path.exists(path):
            if folder := self.folder_for(name):
                path = folder
            elif local := self._datasets.get(_canonical(name)):
                path = boundary = local
            elif is_key(name):
                raise CliError(
                    f"{what} is a dataset on a Codabench server. Download it, and add --dataset {name}=PATH."
                )
            else:
                raise CliError(f"{what} is not in the bundle.{similar_name_hint(path)}")
        if path not in self._zips:
            self._zips[path] = as_zip(path, name, self.scratch, boundary=boundary)
        return self._zips[path]

    def path(self, name: str) -> Path | None:
        """Resolves a path that `competition.yaml` gives, unless it leads outside the bundle."""
        printable = name.replace("\0", " ").encode(errors="replace").decode()
        path = Path(os.path.realpath(self.root / printable))
        return path if path.is_relative_to(self.root) else None

    def has(self, name: str) -> bool:
        path = self.path(name)
        return path is not None and os.path.exists(path)

    def folder_for(self, name: str) -> Path | None:
        """Returns the folder that has a zip's name without its ending."""
        path = self.path(name[:-4]) if name.lower().endswith(".zip") else None
        return path if path and path != self.root and os.path.isdir(path) else None

    def only_on_server(self, name: str) -> bool:
        return is_key(name) and not self.has(name) and _canonical(name) not in self._datasets


def _unpacked(given: Path, scratch: Path) -> Path:
    if given.is_dir():
        return given
    if given.name == FILE:
        return given.parent
    target = Path(tempfile.mkdtemp(dir=scratch))
    unpack(given, target, f"the bundle {given}")
    return target


def _find_root(folder: Path, given: Path) -> Path:
    """Steps into a folder that encloses the whole bundle."""
    while not (folder / FILE).is_file():
        entries = [e for e in folder.iterdir() if not e.name.startswith(".") and e.name not in LEFT_OUT]
        if len(entries) != 1 or not entries[0].is_dir() or entries[0].is_symlink():
            hint = similar_name_hint(folder / FILE) or " The bundle comes first, then the submission."
            raise CliError(f"{given} has no {FILE}.{hint}")
        folder = entries[0]
    return folder


def similar_name_hint(missing: Path) -> str:
    stem = missing.name.lower().partition(".")[0]
    others = sorted(missing.parent.iterdir()) if os.path.isdir(missing.parent) else []
    found = next((other.name for other in others if other.name.lower().partition(".")[0] == stem), None)
    return f" There is {quoted(found)}: the name must match exactly." if found else ""


def is_key(name: str) -> bool:
    try:
        uuid.UUID(name)
    except ValueError:
        return False
    return True


def _canonical(name: str) -> str:
    return uuid.UUID(name).hex if is_key(name) else name
