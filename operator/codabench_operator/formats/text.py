"""Reading a small text file, whichever editor or shell saved it."""

import codecs

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE_BYTES = 4096


def decode(data: bytes) -> str:
    """The text, with LF for every line end and without byte order marks."""
    if encoding := _wide_encoding(data):
        data = data.decode(encoding, "replace").encode()
    # Tidied as bytes, since each copy of a string may take four times the memory. Appending to a file can
    # repeat the mark, and DOS tools end a file with Ctrl-Z.
    data = data.replace(codecs.BOM_UTF8, b"").replace(b"\r\n", b"\n").replace(b"\r", b"\n").rstrip(b"\x1a\0")
    try:
        return data.decode()
    except UnicodeDecodeError:
        # Windows' superset of Latin-1.
        return data.decode("cp1252", "replace")


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # With no mark, the zero bytes of ASCII characters give the width and the byte order away.
    sample = data[:_SAMPLE_BYTES].rstrip(b"\0")
    if sample.count(0) * 8 <= len(sample):
        return None
    zeros = [sample[place::4].count(0) for place in range(4)]
    order = "le" if zeros[3] + zeros[1] > zeros[0] + zeros[2] else "be"
    return f"utf-32-{order}" if min(zeros[1], zeros[2]) * 8 > len(sample) else f"utf-16-{order}"
