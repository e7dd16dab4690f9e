"""Writing a zip file in constant memory.

`zipfile` keeps an object for each entry until it closes, about 50 MB for 100,000 of them. Here the central
directory waits in a scratch file.
"""

import stat
import struct
import time
import zlib
from collections.abc import Iterator
from typing import IO

from codabench_operator.formats import zipindex
from codabench_operator.formats.handles import CHUNK_BYTES
from codabench_operator.formats.zipdata import DEFLATE, STORED
from codabench_operator.formats.zipindex import CENTRAL, END, END64, LOCAL, LOCATOR, SEE_ZIP64

# Sizes and offsets from here on go in Zip64 fields. Half the range leaves room for deflate to enlarge data.
ZIP64_FROM = 1 << 31
# How much of a file's start is compressed on trial.
SAMPLE_BYTES = 16 * 1024
# Compressing is slower than a network, so a file beyond this size is stored unless it shrinks very well.
LARGE_BYTES = 64 * 1024 * 1024
# Setting up the compressor costs more than it saves on a file below this size.
TINY_BYTES = 256

_VERSION, _VERSION64 = 20, 45
# The years that a zip file can state, 1980 to 2107, less a day at each end.
_EARLIEST, _LATEST = 315_619_200, 4_354_732_800


class ZipWriter:
    def __init__(self, output: IO[bytes], scratch: IO[bytes]) -> None:
        self._output = output
        self._directory = scratch
        self._count = 0

    def add(self, name: str, pieces: Iterator[bytes], *, size: int, mode: int, mtime: float) -> None:
        """`pieces` may come to less than `size`, but not more. A folder's name ends in a slash."""
        raw_name, offset, wide = name.encode(), self._output.tell(), size >= ZIP64_FROM
        first = next(pieces, b"")
        method = DEFLATE if _worth_compressing(first, size) else STORED
        version = _VERSION64 if wide or offset >= ZIP64_FROM else _VERSION
        common = (version, zipindex.UTF8_FLAG, method, *_dos_time(mtime))

        def header(crc: int, packed: int, real: int) -> bytes:
            extra = _zip64_field([real, packed] if wide else [])
            sizes = (SEE_ZIP64, SEE_ZIP64) if wide else (packed, real)
            fixed = LOCAL.pack(zipindex.LOCAL_MAGIC, *common, crc, *sizes, len(raw_name), len(extra))
            return fixed + raw_name + extra

        if len(first) == size:
            data = zlib.compress(first, 1, -zlib.MAX_WBITS) if method == DEFLATE else first
            crc, packed = zlib.crc32(first), len(data)
            self._output.write(header(crc, packed, size) + data)
        else:
            self._output.write(header(0, 0, 0))
            crc, packed, size = self._stream(first, pieces, method)
            end = self._output.tell()
            self._output.seek(offset)
            self._output.write(header(crc, packed, size))
            self._output.seek(end)

        large = [size, packed] if wide else []
        if offset >= ZIP64_FROM:
            large.append(offset)
            offset = SEE_ZIP64
        extra = _zip64_field(large)
        made_by = (zipindex.CENTRAL_MAGIC, version, zipindex.UNIX)
        sizes = (SEE_ZIP64, SEE_ZIP64) if wide else (packed, size)
        attributes = mode << 16 | (0x10 if stat.S_ISDIR(mode) else 0)
        rest = (len(raw_name), len(extra), 0, 0, 0, attributes, offset)
        self._directory.write(CENTRAL.pack(*made_by, *common, crc, *sizes, *rest) + raw_name + extra)
        self._count += 1

    def _stream(self, piece: bytes, pieces: Iterator[bytes], method: int) -> tuple[int, int, int]:
        deflater = zlib.compressobj(1, wbits=-zlib.MAX_WBITS) if method == DEFLATE else None
        crc = packed = size = 0
        while piece:
            crc = zlib.crc32(piece, crc)
            size += len(piece)
            packed += self._output.write(deflater.compress(piece) if deflater else piece)
            piece = next(pieces, b"")
        if deflater:
            packed += self._output.write(deflater.flush())
        return crc, packed, size

    def finish(self) -> None:
        write, count = self._output.write, self._count
        start, length = self._output.tell(), self._directory.tell()
        self._directory.seek(0)
        while data := self._directory.read(CHUNK_BYTES):
            write(data)
        if count >= 0xFFFF or start + length >= ZIP64_FROM:
            fields = (END64.size - 12, _VERSION64, _VERSION64, 0, 0, count, count, length, start)
            write(END64.pack(zipindex.END64_MAGIC, *fields))
            write(LOCATOR.pack(zipindex.LOCATOR_MAGIC, 0, start + length, 1))
            count, length, start = min(count, 0xFFFF), min(length, SEE_ZIP64), min(start, SEE_ZIP64)
        write(END.pack(zipindex.END_MAGIC, 0, 0, count, count, length, start, 0))


def _worth_compressing(first: bytes, size: int) -> bool:
    if size < TINY_BYTES:
        return False
    sample = first[:SAMPLE_BYTES]
    return len(zlib.compress(sample, 1)) < len(sample) * (0.2 if size > LARGE_BYTES else 0.8)


def _zip64_field(values: list[int]) -> bytes:
    return (
        struct.pack(f"<HH{len(values)}Q", zipindex.ZIP64_FIELD, 8 * len(values), *values) if values else b""
    )


def _dos_time(mtime: float) -> tuple[int, int]:
    year, month, day, hour, minute, second = time.gmtime(min(max(mtime, _EARLIEST), _LATEST))[:6]
    return hour << 11 | minute << 5 | second // 2, (year - 1980) << 9 | month << 5 | day
