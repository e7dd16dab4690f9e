"""The contents of one zip entry, in pieces of bounded size."""

import os
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Protocol

from codabench_operator.formats.handles import CHUNK_BYTES
from codabench_operator.formats.names import BadArchive
from codabench_operator.formats.zipindex import DAMAGED, LOCAL, LOCAL_MAGIC, Entry

STORED, DEFLATE, DEFLATE64, BZIP2, LZMA = 0, 8, 9, 12, 14
# An LZMA dictionary is held in memory whole. This is what 7-Zip's normal level asks for.
MAX_LZMA_DICTIONARY = 32 * 1024 * 1024
# inflate64 cannot limit its output, and a byte of Deflate64 can stand for 29,000. This makes 2 MB at most.
DEFLATE64_STEP = 64

_ENCRYPTED_FLAG = 0x1
_UNREADABLE_METHODS = {
    1: "Shrink",
    **dict.fromkeys((2, 3, 4, 5), "Reduce"),
    6: "Implode",
    20: "Zstandard",
    93: "Zstandard",
    95: "XZ",
    96: "WinZip JPEG",
    97: "WavPack",
    98: "PPMd",
}
_USE_DEFLATE = "Zip the files again with the standard Deflate method."


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


def check_readable(entry: Entry) -> None:
    if entry.flags & _ENCRYPTED_FLAG:
        raise BadArchive("is protected by a password. Zip the files again without one.", entry.name)
    if entry.method not in _READERS:
        method = _UNREADABLE_METHODS.get(entry.method, f"number {entry.method}")
        raise BadArchive(f"uses the compression method {method}, which cannot be read. {_USE_DEFLATE}")


def contents(fd: int, entry: Entry) -> Iterator[bytes]:
    """Never yields more than `entry.size` bytes, so limits checked on stated sizes hold for real ones."""
    size = crc = 0
    try:
        for piece in _READERS[entry.method](_packed(fd, entry), entry):
            size += len(piece)
            if size > entry.size:
                break
            crc = zlib.crc32(piece, crc)
            yield piece
    except zlib.error:
        raise BadArchive(DAMAGED, entry.name) from None
    if size != entry.size or crc != entry.crc:
        raise BadArchive(DAMAGED, entry.name)


def _packed(fd: int, entry: Entry) -> Iterator[bytes]:
    header = os.pread(fd, LOCAL.size, entry.offset)
    if len(header) < LOCAL.size or not header.startswith(LOCAL_MAGIC):
        raise BadArchive(DAMAGED, entry.name)
    name_length, extra_length = LOCAL.unpack(header)[-2:]
    start = entry.offset + LOCAL.size + name_length + extra_length
    end = start + entry.packed_size
    for position in range(start, end, CHUNK_BYTES):
        yield os.pread(fd, min(CHUNK_BYTES, end - position), position)


def _stored(packed: Iterator[bytes], entry: Entry) -> Iterator[bytes]:
    return packed


def _deflate(packed: Iterator[bytes], entry: Entry) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for data in packed:
        while piece := inflater.decompress(data, CHUNK_BYTES):
            yield piece
            if inflater.eof:
                break
            data = inflater.unconsumed_tail
        if inflater.eof:
            return


def _deflate64(packed: Iterator[bytes], entry: Entry) -> Iterator[bytes]:
    import inflate64

    inflater = inflate64.Inflater()
    # inflate64 never lets go of an object that it is given, so it gets the same one each time.
    step = bytearray(DEFLATE64_STEP)
    for data in packed:
        for at in range(0, len(data), DEFLATE64_STEP):
            piece = data[at : at + DEFLATE64_STEP]
            step[: len(piece)] = piece
            try:
                yield inflater.inflate(step if len(piece) == DEFLATE64_STEP else piece)
            except ValueError:
                raise BadArchive(DAMAGED, entry.name) from None
            if inflater.eof:
                return


def _bzip2(packed: Iterator[bytes], entry: Entry) -> Iterator[bytes]:
    import bz2

    decompressor = bz2.BZ2Decompressor()
    for data in packed:
        try:
            yield from _drain(decompressor, data)
        except OSError:
            raise BadArchive(DAMAGED, entry.name) from None


def _lzma(packed: Iterator[bytes], entry: Entry) -> Iterator[bytes]:
    import lzma

    first, needed = next(packed, b""), 0
    try:
        settings, dictionary = struct.unpack_from("<4xBI", first)
        needed = max(4096, min(dictionary, entry.size))
        options = {"lc": settings % 9, "lp": settings // 9 % 5, "pb": settings // 45}
        options |= {"id": lzma.FILTER_LZMA1, "dict_size": min(needed, MAX_LZMA_DICTIONARY)}
        decompressor = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[options])
        yield from _drain(decompressor, first[9:])
        for data in packed:
            yield from _drain(decompressor, data)
    except (lzma.LZMAError, struct.error):
        if needed > MAX_LZMA_DICTIONARY:
            raise BadArchive(f"uses LZMA with a dictionary that is too large. {_USE_DEFLATE}") from None
        raise BadArchive(DAMAGED, entry.name) from None


def _drain(decompressor: _Decompressor, data: bytes) -> Iterator[bytes]:
    while not decompressor.eof:
        yield decompressor.decompress(data, CHUNK_BYTES)
        if decompressor.needs_input:
            return
        data = b""


_READERS: dict[int, Callable[[Iterator[bytes], Entry], Iterator[bytes]]] = {
    STORED: _stored,
    DEFLATE: _deflate,
    DEFLATE64: _deflate64,
    BZIP2: _bzip2,
    LZMA: _lzma,
}
