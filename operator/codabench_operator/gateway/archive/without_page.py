"""Makes a copy of a scorer's zipped output without its results page, for a policy that withholds the page."""

import io
import shutil
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from codabench_operator.formats.zip_reader import BoundedReader
from codabench_operator.safefs.trees import is_page


def copy_without_page(source: Path, target: Path) -> bool:
    """Leaves out every HTML file, under any other name too. Returns False, writing nothing, if there is none.

    The same zip always gives the same copy, so the digest that a reviewer sees is that of what is sent.
    """
    with BoundedReader(io.FileIO(source)) as file, ZipFile(file) as original:
        entries = original.infolist()
        pages = {_content(entry) for entry in entries if is_page(entry.filename) and entry.file_size}
        if not pages:
            return False
        with ZipFile(target, "w") as copy:
            for entry in entries:
                if _content(entry) not in pages:
                    with original.open(entry) as data, copy.open(entry, "w") as sink:
                        shutil.copyfileobj(data, sink, 1 << 18)
    return True


def _content(entry: ZipInfo) -> tuple[int, int]:
    return entry.file_size, entry.CRC
