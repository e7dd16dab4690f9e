"""Reads the gateway's HTTP replies. Importing `http.client` would be a quarter of a short run's CPU."""

from io import BufferedIOBase

BLOCK = 1 << 20
MAX_LINE = 1 << 16


class Reply:
    """Whatever is cut short or malformed is a `ConnectionError`, so it is never taken for the whole."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self._stream = stream
        self.status = _number(self._line()[9:12], 10)  # as in `HTTP/1.1 200 OK`
        fields = (line.partition(":") for line in iter(self._line, ""))
        self.headers = {name.lower(): value.strip() for name, _, value in fields}
        self._chunked = self.headers.get("transfer-encoding") == "chunked"
        self.length = None if self._chunked else _number(self.headers.get("content-length", ""), 10)
        self._left = self.length or 0  # of the body, or of its current chunk

    def block(self) -> bytes:
        """The next bytes of the body, and none at its end."""
        if self._chunked and not self._left:
            self._left = _number(self._line() or self._line(), 16)  # a line break ends the chunk before
            self._chunked = self._left > 0
        if not self._left:
            return b""
        if not (data := self._stream.read1(min(self._left, BLOCK))):
            raise ConnectionError("The reply broke off.")
        self._left -= len(data)
        return data

    def body(self) -> bytes:
        return b"".join(iter(self.block, b""))

    def _line(self) -> str:
        line = self._stream.readline(MAX_LINE)
        if not line.endswith(b"\r\n"):
            raise ConnectionError("The reply broke off.")
        return line[:-2].decode(errors="surrogateescape")


def _number(text: str, base: int) -> int:
    if not 0 < len(text) < 20 or text.lower().strip("0123456789abcdef"[:base]):
        raise ConnectionError("The reply is not HTTP.")
    return int(text, base)
