"""The errors of downloads and uploads, and their classification. They name the host, never the URL."""

import re

from yarl import URL

from codabench_operator.api.base import now
from codabench_operator.gateway.remote.url_expiry import expiry
from codabench_operator.reasons import Fault, Reason

S3_PUT_LIMIT = 5 << 30
TOO_LARGE = "S3 takes at most 5 GB in one upload, and a signed URL allows only one."

# S3, Google Cloud Storage and Azure all explain an error in this element of an XML body.
_CODE = re.compile(rb"<Code>(\w{1,64})</Code>")
# Some errors are transient although their status, 400 or 409, says that the request was wrong.
_TRANSIENT_CODES = {
    "BadDigest",
    "IncompleteBody",
    "OperationAborted",
    "PriorRequestNotComplete",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestTimeout",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
}
_TOO_LARGE_CODES = {"EntityTooLarge", "RequestBodyTooLarge"}
_MISSING_CODES = {"NoSuchKey", "BlobNotFound"}  # a proxy's bare 404 proves nothing
_MAY_HAVE_EXPIRED = {"", "AccessDenied", "AuthenticationFailed", "ExpiredToken"}


class TransferError(Exception):
    """A failed download or upload, with whose fault it is and whether it is transient."""

    def __init__(
        self,
        message: str,
        *,
        transient: bool = False,
        reason: Reason = Reason.DOWNLOAD_FAILED,
        fault: Fault = Fault.CLUSTER,
        missing: bool = False,
        retry_after: float = 0,
    ) -> None:
        super().__init__(message)
        self.transient, self.reason, self.fault = transient, reason, fault
        self.missing, self.retry_after = missing, retry_after


class Redirected(TransferError):
    """An upload must be sent again, to another URL."""

    def __init__(self, origin: URL, target: URL) -> None:
        super().__init__(f"{origin.host} redirected it to {target.host}.")
        self.target = target


def broke_off(error: Exception) -> TransferError:
    return TransferError(f"the transfer broke off ({type(error).__name__}).", transient=True)


def of_reply(url: URL, status: int, body: bytes, retry_after: float) -> TransferError:
    """Classifies an error response by its HTTP status and by the error code in its body."""
    found = _CODE.search(body)
    code = found[1].decode() if found else ""
    message = f"{url.host} answered HTTP {status}" + (f" ({code})." if code else ".")
    if code in _TRANSIENT_CODES or status in (408, 425, 429) or (status >= 500 and status != 501):
        return TransferError(message, transient=True, retry_after=retry_after)
    if code in _TOO_LARGE_CODES or status == 413:
        return TransferError(f"{message} It is too large for that server. {TOO_LARGE}")
    if status not in (400, 401, 403):
        return TransferError(message, fault=Fault.ORGANIZER, missing=code in _MISSING_CODES)
    expires = expiry(url)
    if expires and expires < now():
        message += f" The URL expired at {expires:%Y-%m-%d %H:%M} UTC."
    elif not expires and code in _MAY_HAVE_EXPIRED:
        message += " The URL may have expired."
    return TransferError(message)
