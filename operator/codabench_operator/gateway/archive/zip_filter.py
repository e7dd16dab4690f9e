"""Makes a copy of a scorer's zipped output without the files that hold something which is withheld."""

import io
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from codabench_operator.api.policy import Output
from codabench_operator.formats.zip_reader import BoundedReader
from codabench_operator.protocol import SCORE_FILES
from codabench_operator.safefs.trees import is_page

_HOLDS: dict[Output, Callable[[str], bool]] = {
    Output.DETAILED_RESULTS: is_page,
    Output.SCORES: lambda name: name.rpartition("/")[2] in SCORE_FILES,
}


def copy_without(parts: Collection[Output], source: Path, target: Path) -> bool:
    """Leaves out those files, under any other name too. Returns False, writing nothing, if there are none.

    The same zip always gives the same copy, so the digest that a reviewer sees is that of what is sent.
    """
    with BoundedReader(io.FileIO(source)) as file, ZipFile(file) as original:
        entries = original.infolist()
        withheld = {
            _content(entry)
            for entry in entries
            if entry.file_size and any(_HOLDS[part](entry.filename) for part in parts)
        }
        if not withheld:
            return False
        with ZipFile(target, "w") as copy:
            for entry in entries:
                if _content(entry) not in withheld:
                    with original.open(entry) as data, copy.open(entry, "w") as sink:
                        shutil.copyfileobj(data, sink, 1 << 18)
    return True


def _content(entry: ZipInfo) -> tuple[int, int]:
    return entry.file_size, entry.CRC
