"""Reads a signed URL's expiry time from its query parameters."""

from datetime import UTC, datetime, timedelta

from yarl import URL


def expiry(url: URL) -> datetime | None:
    """Returns None if the URL states no expiry."""
    query = {name.lower(): value for name, value in url.query.items()}
    try:
        for vendor in ("x-amz", "x-goog"):  # version 4 of S3's and Google's signatures
            if f"{vendor}-expires" in query:
                signed = datetime.fromisoformat(query[f"{vendor}-date"]).astimezone(UTC)
                return signed + timedelta(seconds=int(query[f"{vendor}-expires"]))
        if "signature" in query:  # their version 2, and CloudFront
            return datetime.fromtimestamp(int(query["expires"]), UTC)
        if "sig" in query:  # Azure
            return datetime.fromisoformat(query["se"]).astimezone(UTC)
    except (KeyError, ValueError, OverflowError, OSError):
        return None
    return None
