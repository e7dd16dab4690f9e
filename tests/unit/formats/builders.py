"""Small archives and trees for the tests of this package."""

import io
import os
import stat
import struct
import subprocess
import sys
import textwrap
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from codabench_operator.formats.unzip import UnzipLimits, unpack
from codabench_operator.reasons import Failure, Reason

ROOMY = UnzipLimits(size=1 << 30, entries=1_000_000)
ENCODINGS = [
    *("utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
]
LINE_ENDS = ["\n", "\r\n", "\r"]
SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck)
)


class Link(NamedTuple):
    to: str


class Moded(NamedTuple):
    mode: int
    data: bytes = b""


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in entries.items() if isinstance(entries, dict) else entries:
            if isinstance(content, Link):
                content = Moded(stat.S_IFLNK | 0o777, content.to.encode())
            info = zipfile.ZipInfo(name)
            if isinstance(content, Moded):
                info.external_attr, content = content.mode << 16, content.data
            archive.writestr(info, content, method)
    return buffer.getvalue()


def raw_zip(name, data, *, packed=None, method=0, flags=0, size=None, extra=b"", copies=1):
    """One entry with exactly these bytes and fields, and no Unix mode."""
    packed = data if packed is None else packed
    sizes = (len(packed), len(data) if size is None else size, len(name), len(extra))
    fields = struct.pack("<5H3I2H", 20, flags, method, 0, 33, zlib.crc32(data), *sizes)
    body = b"PK\3\4" + fields + name + extra + packed
    directory = (b"PK\1\2\24\0" + fields + bytes(14) + name + extra) * copies
    end = struct.pack("<4x2H2I2x", copies, copies, len(directory), len(body))
    return body + directory + b"PK\5\6" + end


def many_entries():
    """A zip whose list of entries takes more than 64 MiB of memory."""
    return zipped(dict.fromkeys(map(str, range(120_000)), ""), zipfile.ZIP_STORED)


def unpacked(folder, data, *, limits=ROOMY, program=False):
    """Unpacks into `folder / "out"`."""
    (folder / "in.zip").write_bytes(data if isinstance(data, bytes) else zipped(data))
    (folder / "out").mkdir(exist_ok=True)
    return unpack(folder / "in.zip", folder / "out", what="the submission", limits=limits, program=program)


def refused(folder, data, reason=Reason.INVALID_ARCHIVE, **options):
    with pytest.raises(Failure) as caught:
        unpacked(folder, data, **options)
    assert (caught.value.reason, caught.value.fault) == (reason, None)
    assert "the submission" in caught.value.message.lower()
    assert sorted(os.listdir(folder)) == ["in.zip", "out"]
    assert os.listdir(folder / "out") == []
    return caught.value


def tree(root, entries):
    root.mkdir(parents=True, exist_ok=True)
    for name, content in entries.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            path.mkdir(exist_ok=True)
        elif isinstance(content, Link):
            path.symlink_to(content.to)
        elif isinstance(content, Moded) and stat.S_IFMT(content.mode):
            os.mknod(path, content.mode)
        elif isinstance(content, Moded):
            path.write_bytes(content.data)
            path.chmod(content.mode)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def listing(root):
    """Files and links, by path."""
    return {
        str(path.relative_to(root)): Link(os.readlink(path)) if path.is_symlink() else path.read_bytes()
        for path in root.rglob("*")
        if path.is_symlink() or not path.is_dir()
    }


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def said(notes):
    return " ".join(map(str, notes))


def run_python(code, folder):
    """Runs `code` in a new interpreter in `folder`, and returns what it prints."""
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[3] / "operator")}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout
