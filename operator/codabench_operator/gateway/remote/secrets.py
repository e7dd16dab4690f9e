"""Reads the Secrets that a Submission names."""

import asyncio
import base64

from yarl import URL

from codabench_operator.api.base import Json, now
from codabench_operator.api.sources import Source
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.remote.egress import parse_url
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.kube.client import SECRETS, Kube
from codabench_operator.reasons import Fault

# A Secret is created after the Submission that owns it, so for this long its absence is a transient error.
GRACE_SECONDS = 30
CACHE_SECONDS = 30


class Secrets:
    """A Secret reader. It caches immutable ones briefly, as a stage reads its URLs about ten times.

    A service's key is needed for every call, so it `may_be_stale` for as long.
    """

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._cached: dict[tuple[str, str], dict[str, str]] = {}

    async def read(
        self, submission: Submission, name: str, *, may_be_stale: bool = False
    ) -> dict[str, str] | None:
        key = submission.metadata.uid, name  # a later Submission may have another Secret of this name
        if key in self._cached:
            return self._cached[key]
        if not (secret := await self._kube.get(SECRETS, name)):
            return None
        data = _decoded(secret)
        if (
            may_be_stale or secret.get("immutable")
        ) and key not in self._cached:  # another read may have come first
            self._cached[key] = data
            asyncio.get_running_loop().call_later(CACHE_SECONDS, self._cached.pop, key)
        return data

    async def source_url(self, submission: Submission, source: Source) -> URL:
        if not source.url_from:
            return parse_url(source.url or "")
        reference = source.url_from.secret_key_ref
        data = await self.read(submission, reference.name) or {}
        if reference.key not in data:
            raise missing(submission, f"the key {reference.key} of the Secret {reference.name}")
        return parse_url(data[reference.key])

    async def tokens(self, submission: Submission) -> dict[str, str]:
        """Reads the stage tokens without caching, since their Secret is recreated if it is deleted."""
        return _decoded(await self._kube.get(SECRETS, submission.tokens_name) or {})


def missing(submission: Submission, what: str) -> TransferError:
    in_grace_period = (now() - submission.metadata.creation_timestamp).total_seconds() < GRACE_SECONDS
    return TransferError(f"{what} does not exist.", transient=in_grace_period, fault=Fault.ORGANIZER)


def _decoded(secret: Json) -> dict[str, str]:
    return {key: base64.b64decode(it).decode(errors="replace") for key, it in secret.get("data", {}).items()}
