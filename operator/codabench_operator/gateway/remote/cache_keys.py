"""Cache keys and validators, which identify a URL's content for the node cache and for resumed downloads."""

import hashlib
import json
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from yarl import URL

_V4 = ("algorithm", "credential", "date", "expires", "signedheaders", "signature", "security-token")
# Maps the query parameter that identifies a signing scheme to that scheme's parameters. They only grant
# access, so keys leave them out. Any other parameter may select the content.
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
    """Returns a strong ETag or Last-Modified date, or "" if the server offers neither."""
    if (etag := headers.get("ETag", "")) and not etag.startswith("W/"):
        return etag
    try:
        age = parsedate_to_datetime(headers["Date"]) - parsedate_to_datetime(headers["Last-Modified"])
    except (KeyError, ValueError, TypeError):
        return ""
    # A date has whole seconds, so a file modified in the last second could change and keep its date.
    return headers["Last-Modified"] if age.total_seconds() > 1 else ""


def content_key(url: URL, headers: Mapping[str, str], sha256: str | None) -> str | None:
    """Returns the cache key, which is the same for a ranged and a full response.

    The URL is part of the key, so that knowing a digest grants no access to the cached data.
    """
    version = validator(headers)
    if not version and not sha256:
        return None
    return key(unsigned(url), version, total_size(headers), (sha256 or "").lower())


def total_size(headers: Mapping[str, str]) -> str:
    """Returns the size of the whole content as the server states it, which need not be a number."""
    return headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")


def key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(["unpacked-1", *parts]).encode()).hexdigest()[:40]
