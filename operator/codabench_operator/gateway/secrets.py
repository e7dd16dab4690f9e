"""Reads the Secrets that a Submission names."""

import base64

from yarl import URL

from codabench_operator.api.base import now
from codabench_operator.api.sources import Source
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.egress import TransferError, parse_url
from codabench_operator.kube.client import SECRETS, Kube
from codabench_operator.reasons import Fault

# A Secret that the Submission owns can only be made after it.
GRACE_SECONDS = 30


async def read_secret(kube: Kube, name: str) -> dict[str, str] | None:
    secret = await kube.get(SECRETS, name)
    data = secret.get("data", {}) if secret else None
    return data and {key: base64.b64decode(value).decode(errors="replace") for key, value in data.items()}


def missing(submission: Submission, what: str) -> TransferError:
    young = (now() - submission.metadata.creation_timestamp).total_seconds() < GRACE_SECONDS
    return TransferError(f"{what} does not exist.", passing=young, fault=Fault.ORGANIZER)


async def source_url(kube: Kube, submission: Submission, source: Source) -> URL:
    if not source.url_from:
        return parse_url(source.url or "")
    reference = source.url_from.secret_key_ref
    data = await read_secret(kube, reference.name) or {}
    if reference.key not in data:
        raise missing(submission, f"the key {reference.key} of the Secret {reference.name}")
    return parse_url(data[reference.key])
