"""The runner's memory grows with the number of entries in a zip, but not with the size of a file."""

import os
import zipfile

import inflate64

from tests.unit.formats.builders import raw_zip, run_python

# Prints by how many megabytes the peak grew. `ru_maxrss` would not do: it starts from the parent's.
MEASURED = """
import re
from pathlib import Path
from codabench_operator.safefs.mirror import mirror
from codabench_operator.formats import unzip
from codabench_operator.formats import zip_writer
from codabench_operator.safefs import trees
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
source, one, two, limits = Path("in.zip"), Path("one"), Path("two"), unzip.UnzipLimits(1 << 30, 1 << 20)
one.mkdir(); two.mkdir()
before = peak()
{}
print(peak() - before)
"""


def growth(folder, *lines):
    return float(run_python(MEASURED.format("\n".join(lines)), folder))


def test_more_entries_than_a_plain_zip_can_count_take_little_memory(tmp_path):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for number in range(66_000):
            archive.writestr(f"image_{number:06}.png", b"")
    megabytes = growth(
        tmp_path,
        "unzip.unpack(source, one, what='it', limits=limits)",
        "mirror(one, two, mounted_at='/app', link=True)",
        "assert trees.disk_usage([two]).entries == 66_000",
        "zip_writer.pack(two, Path('out.zip'), mounted_at='/app')",
        "trees.clear(one); trees.clear(two)",
    )
    assert megabytes * 1024 * 1024 / 66_000 < 800
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert len(archive.namelist()) == 66_000


def test_a_large_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "in.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("zeros", bytes(80_000_000))
    megabytes = growth(
        tmp_path,
        "unzip.unpack(source, one, what='it', limits=limits)",
        "mirror(one, two, mounted_at='/app', link=False)",
        "zip_writer.pack(two, Path('out.zip'), mounted_at='/app')",
        "trees.clear(one); trees.clear(two)",
    )
    assert megabytes < 10


def test_a_large_deflate64_file(tmp_path):
    content, deflater = bytes(30_000_000) + os.urandom(30_000_000), inflate64.Deflater()
    packed = deflater.deflate(content) + deflater.flush()
    (tmp_path / "in.zip").write_bytes(raw_zip(b"a", content, packed=packed, method=9))
    assert growth(tmp_path, "unzip.unpack(source, one, what='it', limits=limits)") < 25
