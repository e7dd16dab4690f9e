"""Decoding a small text file, whichever editor or shell saved it."""

import io
import json

UNDECODED = "\ufffd"


def is_utf8(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def decode(data: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with LF line ends and no byte order marks."""
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace").read()
    return text.replace("\ufeff", "")
