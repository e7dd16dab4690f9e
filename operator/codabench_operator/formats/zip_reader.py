"""Reading an untrusted zip file with `zipfile`, and explaining why one cannot be read."""

import copy
import io
import lzma
import stat
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from codabench_operator.safefs.descriptors import CHUNK_BYTES
from codabench_operator.safefs.paths import BadArchive

OWN_COMMENT = b"Zipped by codabench-operator. "
DAMAGED = "is a damaged zip file. Zip the files again and upload the new archive."
_CUT_SHORT = "is a zip file whose end is missing, as after an interrupted upload. Upload it again."
_NOT_A_ZIP = "is {}, not a zip file. Renaming a file does not convert it: put the files in a zip archive."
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
DEFLATE64 = 9
_UNREADABLE_METHODS = {1: "Shrink", 6: "Implode", 93: "Zstandard", 95: "XZ", 98: "PPMd"}
_ENCRYPTED_FLAG, _UTF8_FLAG, _DOS_FOLDER = 0x1, 0x800, 0x10
_UNIX_SYSTEMS = (3, 19)
_DAMAGE = (BadZipFile, EOFError, NotImplementedError, OverflowError, ValueError, lzma.LZMAError, zlib.error)

# `zipfile` takes some 15 times the size of a zip's list of files in memory. This is about 50,000 files.
MAX_LIST_BYTES = 4 << 20


class TooManyFiles(Exception):
    """A zip's list of files is too long to be held by a service that many runs share."""


class BoundedReader(io.BufferedReader):
    """A zip file that refuses to give `zipfile` a long list of files, which that reads in one call."""

    def __init__(self, raw: io.RawIOBase, limit: int = MAX_LIST_BYTES) -> None:
        super().__init__(raw)
        self._limit = limit

    def read(self, size: int | None = -1) -> bytes:
        if size and size > self._limit:
            raise TooManyFiles
        return super().read(size)


class Entry:
    """A file, folder or link in a zip file, under the name that Codabench's worker would give it."""

    def __init__(self, info: ZipInfo) -> None:
        self.info = info
        self.size = info.file_size
        self.name = info.orig_filename.partition("\0")[0]
        self.unmarked = not (self.name.isascii() or info.flag_bits & _UTF8_FLAG)
        if self.unmarked and (name := _unicode_path(info)):
            self.name, self.unmarked = name, False
        self.mode = info.external_attr >> 16 if info.create_system in _UNIX_SYSTEMS else 0
        has_folder_mode = bool(info.external_attr & _DOS_FOLDER) or stat.S_ISDIR(self.mode)
        self.is_folder = self.name.endswith(("/", "\\")) or (has_folder_mode and not self.size)


def _unicode_path(info: ZipInfo) -> str:
    """Returns the name in the Unicode Path field, which `zipfile` reads only from Python 3.12 on."""
    # The field has a length, the version 1, the checksum of the entry's other name, and then the name.
    mark = struct.pack("<BI", 1, zlib.crc32(info.orig_filename.encode("cp437")))
    before, _, after = info.extra.partition(mark)
    length = int.from_bytes(before[-2:], "little") - len(mark)
    return after[:length].decode(errors="replace").partition("\0")[0]


def open_zip(file: BinaryIO) -> ZipFile:
    head = file.read(512)
    starts_as_zip = head.startswith(b"PK\x03\x04")
    # A tar archive that holds a zip file also ends like one, so `zipfile` would open it.
    for offset, magic, kind in _OTHER_FORMATS:
        if head.startswith(magic, offset) and not starts_as_zip:
            raise BadArchive(_NOT_A_ZIP.format(kind))
    try:
        archive = ZipFile(file)
    except _DAMAGE as error:
        raise BadArchive(_why_no_directory(head) if "not a zip file" in str(error) else DAMAGED) from None
    if starts_as_zip and all(info.header_offset > 0 for info in archive.infolist()):
        # The file was truncated, and `zipfile` found the directory of a nested zip, such as a model.
        raise BadArchive(_CUT_SHORT)
    return archive


def _why_no_directory(head: bytes) -> str:
    if not head:
        return "is an empty file (0 bytes), not a zip file. Upload it again."
    if head.startswith(b"PK\x07\x08"):
        return "is one part of a zip file that was split. Zip the files again as a single archive."
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _CUT_SHORT
    if head.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        return "is a web page, not a zip file. Check that its address leads to the file, with no login."
    if b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return _NOT_A_ZIP.format("plain text, such as a CSV file")
    return _NOT_A_ZIP.format("a file of some other kind")


def check_readable(entry: Entry) -> None:
    method = entry.info.compress_type
    if entry.info.flag_bits & _ENCRYPTED_FLAG:
        raise BadArchive("is protected by a password. Zip the files again without one.", entry.name)
    if method not in (ZIP_STORED, ZIP_DEFLATED, DEFLATE64, ZIP_BZIP2, ZIP_LZMA):
        raise BadArchive(
            f"uses the compression method {_UNREADABLE_METHODS.get(method, f'number {method}')}, which "
            "cannot be read. Zip the files again with the standard Deflate method."
        )


def contents(archive: ZipFile, entry: Entry) -> Iterator[bytes]:
    """Yields an entry's data, but at most `entry.size` bytes, so that checks of stated sizes hold."""
    method = entry.info.compress_type
    # With bzip2 and LZMA, `zipfile` inflates all that it reads at once, so it is asked for little.
    step = 4096 if method in (ZIP_BZIP2, ZIP_LZMA) else CHUNK_BYTES
    try:
        if method == DEFLATE64:
            yield from _deflate64_contents(archive, entry.info)
            return
        with archive.open(entry.info) as stream:
            while piece := stream.read(step):
                yield piece
    except ModuleNotFoundError:  # From Python 3.15 on, the plugin is installed without it.
        problem = (
            "uses Deflate64, which needs the Python package inflate64. Or unzip it, and give the folder."
        )
        raise BadArchive(problem, entry.name) from None
    except (*_DAMAGE, OSError) as error:
        # bzip2 reports damage as an OSError with no errno.
        if isinstance(error, OSError) and error.errno:
            raise
        raise BadArchive(DAMAGED, entry.name) from None


def _deflate64_contents(archive: ZipFile, info: ZipInfo) -> Iterator[bytes]:
    import inflate64  # Few zips need it, and it would be a tenth of the runner's start.

    # `zipfile` gives the compressed bytes of an entry that is described as stored, with no checksum.
    stored = copy.copy(info)
    stored.compress_type, stored.file_size = ZIP_STORED, info.compress_size
    del stored.CRC
    # inflate64 never frees an object that it is given, and one byte can inflate to 29,000 bytes. So it gets
    # the same small buffer each time.
    inflater = inflate64.Inflater()
    buffer = bytearray(256)
    size = 0
    crc = 0
    with archive.open(stored) as stream:
        while not inflater.eof and (count := stream.readinto(buffer)):  # type: ignore[attr-defined]
            piece = inflater.inflate(buffer if count == len(buffer) else buffer[:count])
            size = size + len(piece)
            crc = zlib.crc32(piece, crc)
            if size > info.file_size:
                break
            yield piece
    if (size, crc) != (info.file_size, info.CRC):
        raise BadZipFile
