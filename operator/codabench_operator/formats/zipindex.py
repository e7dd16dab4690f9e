"""Listing a zip file's entries as a stream.

`zipfile` holds the whole central directory as objects, about 50 MB for 100,000 entries, which is most of what
the runner may use. Here each pass reads the directory again and keeps one entry at a time.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from codabench_operator.formats.handles import CHUNK_BYTES, fits
from codabench_operator.formats.names import BadArchive

LOCAL_MAGIC = b"PK\x03\x04"
CENTRAL_MAGIC = b"PK\x01\x02"
END_MAGIC = b"PK\x05\x06"
END64_MAGIC = b"PK\x06\x06"
LOCATOR_MAGIC = b"PK\x06\x07"
LOCAL = struct.Struct("<4sHHHHHIIIHH")
CENTRAL = struct.Struct("<4sBBHHHHHIIIHHHHHII")
END = struct.Struct("<4sHHHHIIH")
END64 = struct.Struct("<4sQHHIIQQQQ")
LOCATOR = struct.Struct("<4sIQI")

UTF8_FLAG = 0x800
UNIX = 3
ZIP64_FIELD = 0x0001
# In a 32-bit size or offset, this says that the value is in the Zip64 field.
SEE_ZIP64 = 0xFFFFFFFF

_MACOS = 19
_UNICODE_PATH_FIELD = 0x7075
_DOS_FOLDER = 0x10
_LONGEST_RECORD = CENTRAL.size + 3 * 0xFFFF

DAMAGED = "is a damaged zip file. Zip the files again and upload the new archive."
_CUT_SHORT = "is a zip file whose end is missing, as after an interrupted upload. Upload it again."
_SPLIT = "is one part of a zip file that was split. Zip the files again as a single archive."
_OTHER_FORMATS = (
    (257, b"ustar", "a tar archive"),
    (0, b"\x1f\x8b", "a gzip or tar.gz file"),
    (0, b"Rar!\x1a", "a RAR archive"),
    (0, b"7z\xbc\xaf", "a 7z archive"),
    (4, b"1AY&SY", "a bzip2 file"),
    (0, b"\xfd7zXZ", "an xz file"),
    (0, b"\x28\xb5\x2f\xfd", "a Zstandard file"),
    (0, b"%PDF-", "a PDF document"),
)


class Entry(NamedTuple):
    name: str
    # Whether the name was read as code page 437 although its bytes are not ASCII.
    unmarked: bool
    is_folder: bool
    # 0 if the archive has no Unix modes.
    mode: int
    flags: int
    method: int
    crc: int
    packed_size: int
    size: int
    offset: int


class Index:
    """The central directory of the open file `fd`."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.file_size = os.fstat(fd).st_size
        head = os.pread(fd, 512, 0)
        is_zip = head.startswith((LOCAL_MAGIC, END_MAGIC))
        if not is_zip:
            # Asked first, because a tar archive that holds a zip file also ends like one.
            _refuse_other_formats(head)
        found = self._find_directory()
        if found is None:
            raise BadArchive(_why_no_directory(head))
        self._end, length, stated_start = found
        self._start = self._end - length
        # Offsets do not count a launcher that was put in front of the archive.
        self._shift = self._start - stated_start
        if self._shift < 0:
            raise BadArchive(DAMAGED)
        if self._shift and is_zip:
            # The directory is that of a zip file inside ours, such as a model, near where ours was cut.
            raise BadArchive(_CUT_SHORT)

    def _find_directory(self) -> tuple[int, int, int] | None:
        """Where the directory ends, its length, and where it claims to start."""
        tail_start = max(0, self.file_size - END.size - 0xFFFF)
        tail = os.pread(self.fd, self.file_size - tail_start, tail_start)
        at = max(0, len(tail) - END.size + len(END_MAGIC))
        while (at := tail.rfind(END_MAGIC, 0, at)) >= 0:
            _, disk, _, _, _, length, start, comment_length = END.unpack_from(tail, at)
            # The magic bytes may also occur in the archive's comment, or among the record's own numbers.
            if at + END.size + comment_length > len(tail):
                continue
            end = tail_start + at
            if end >= (size64 := END64.size + LOCATOR.size):
                records = os.pread(self.fd, size64, end - size64)
                if records.startswith(END64_MAGIC) and records.startswith(LOCATOR_MAGIC, END64.size):
                    _, _, _, _, disk, _, _, _, length, start = END64.unpack_from(records)
                    end -= size64
            if length == 0 or (length <= end and os.pread(self.fd, 4, end - length) == CENTRAL_MAGIC):
                if disk:
                    raise BadArchive(_SPLIT)
                return end, length, start
        return None

    def __iter__(self) -> Iterator[Entry]:
        # The stated number of entries is not used: old tools let it wrap around at 65,536.
        position, buffer, at = self._start, b"", 0
        while position < self._end or at < len(buffer):
            if len(buffer) - at < _LONGEST_RECORD and position < self._end:
                wanted = min(CHUNK_BYTES, self._end - position)
                buffer, at = buffer[at:] + os.pread(self.fd, wanted, position), 0
                position += wanted
            try:
                entry, at = self._parse(buffer, at)
            except struct.error:
                raise BadArchive(DAMAGED) from None
            yield entry

    def _parse(self, buffer: bytes, at: int) -> tuple[Entry, int]:
        record = CENTRAL.unpack_from(buffer, at)
        magic, _, system, _, flags, method, _, _, crc, packed_size, size = record[:11]
        name_length, extra_length, comment_length, _, _, attributes, offset = record[11:]
        name_end = at + CENTRAL.size + name_length
        after = name_end + extra_length + comment_length
        if magic != CENTRAL_MAGIC or after > len(buffer):
            raise BadArchive(DAMAGED)
        raw_name, extra = buffer[at + CENTRAL.size : name_end], buffer[name_end : name_end + extra_length]
        if SEE_ZIP64 in (size, packed_size, offset):
            size, packed_size, offset = _widen([size, packed_size, offset], _field(extra, ZIP64_FIELD))
        offset += self._shift
        if offset + LOCAL.size + packed_size > self._start:
            raise BadArchive(DAMAGED)
        name, unmarked = (raw_name.decode(), False) if raw_name.isascii() else _decode(raw_name, flags, extra)
        mode = attributes >> 16 if system in (UNIX, _MACOS) else 0
        is_folder = name.endswith(("/", "\\")) or (
            size == 0 and (attributes & _DOS_FOLDER != 0 or mode & 0o170000 == 0o040000)
        )
        return Entry(name, unmarked, is_folder, mode, flags, method, crc, packed_size, size, offset), after


def _field(extra: bytes, wanted: int) -> bytes:
    at = 0
    while at + 4 <= len(extra):
        kind, length = struct.unpack_from("<HH", extra, at)
        at += 4 + length
        if kind == wanted:
            return extra[at - length : at]
    return b""


def _widen(values: list[int], field: bytes) -> list[int]:
    at = 0
    for place, value in enumerate(values):
        if value == SEE_ZIP64:
            (values[place],) = struct.unpack_from("<Q", field, at)
            at += 8
    return values


def _decode(raw: bytes, flags: int, extra: bytes) -> tuple[str, bool]:
    """Reads a name as Codabench's worker does, because bundles are written against the names it gives."""
    unicode_path = _field(extra, _UNICODE_PATH_FIELD)
    if unicode_path[5:] and unicode_path[:5] == struct.pack("<BI", 1, zlib.crc32(raw)):
        raw, flags = unicode_path[5:], UTF8_FLAG
    legacy = raw.decode("cp437")
    # Code page 437 can make a name three times as long, and too long to create.
    if flags & UTF8_FLAG or not fits(legacy.replace("\\", "/").split("/")):
        try:
            return raw.decode(), False
        except UnicodeDecodeError:
            pass
    return legacy, True


def _not_a_zip(kind: str) -> str:
    return f"is {kind}, not a zip file. Renaming a file does not convert it: put the files in a zip archive."


def _refuse_other_formats(head: bytes) -> None:
    for offset, magic, kind in _OTHER_FORMATS:
        if head.startswith(magic, offset):
            raise BadArchive(_not_a_zip(kind))


def _why_no_directory(head: bytes) -> str:
    if not head:
        return "is an empty file (0 bytes), not a zip file. Upload it again."
    if head.startswith(b"PK\x07\x08"):
        return _SPLIT
    if LOCAL_MAGIC.startswith(head[:4]) or head.startswith(END_MAGIC):
        return _CUT_SHORT
    if head.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        return (
            "is a web page, not a zip file. Check that its address leads to the file itself, with no login."
        )
    if b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return _not_a_zip("plain text, such as a CSV file")
    return _not_a_zip("a file of some other kind")
