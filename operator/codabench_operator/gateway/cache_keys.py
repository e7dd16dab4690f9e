"""Names a URL's content without downloading it, for the node cache and for resuming."""

import hashlib
import json
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from yarl import URL

# By the parameter that marks a scheme: those that only grant access. Any other may choose the content.
_V4 = ("algorithm", "credential", "date", "expires", "signedheaders", "signature", "security-token")
_SIGNING = {
    "x-amz-signature": {f"x-amz-{name}" for name in _V4},
    "x-goog-signature": {f"x-goog-{name}" for name in _V4},
    "signature": {"signature", "expires", "awsaccesskeyid", "googleaccessid", "key-pair-id", "policy"}
    | {"x-amz-security-token"},
    "sig": {"sig", "se", "st", "sp", "sv", "sr", "spr", "sip", "si", "ss", "srt"}
    | {"skoid", "sktid", "skt", "ske", "sks", "skv"},
}


def unsigned(url: URL) -> list[object]:
    names = {name.lower() for name in url.query}
    signing = set().union(*(group for marker, group in _SIGNING.items() if marker in names))
    pairs = [pair for pair in url.raw_query_string.split("&") if pair]
    kept = [pair for pair in pairs if pair.partition("=")[0].lower() not in signing]
    return [url.scheme, url.raw_user, url.host, url.port, url.raw_path, kept]


def validator(headers: Mapping[str, str]) -> str:
    """What changes whenever the content does, or "" if the server offers nothing that strong."""
    if (etag := headers.get("ETag", "")) and not etag.startswith("W/"):
        return etag
    try:
        age = parsedate_to_datetime(headers["Date"]) - parsedate_to_datetime(headers["Last-Modified"])
    except (KeyError, ValueError, TypeError):
        return ""
    # A date has whole seconds, so a file this young could change again under the same one.
    return headers["Last-Modified"] if age.total_seconds() > 1 else ""


def content_key(url: URL, headers: Mapping[str, str], sha256: str | None) -> str | None:
    """The same for a ranged and a whole reply. The URL is part of it: knowing a digest grants no access."""
    if not (version := validator(headers)) and not sha256:
        return None
    size = headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")
    return key(unsigned(url), version, size, (sha256 or "").lower())


def key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(["unpacked-1", *parts]).encode()).hexdigest()[:40]
