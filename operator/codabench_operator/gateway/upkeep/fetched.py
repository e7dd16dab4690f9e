"""Which of the setups' zips the archive must keep."""

import asyncio

from codabench_operator.api.submission import Submission
from codabench_operator.gateway.context import Context
from codabench_operator.protocol import Stage


def zips_of(submission: Submission) -> set[str]:
    result = submission.status.result(Stage.SETUP)
    found = [*(submission.entry.cached or {}).values(), *((result and result.fetched) or {}).values()]
    return {fetched.sha256 for fetched in found}


async def in_use(context: Context) -> set[str]:
    """Returns the digests of those that a run which has not ended may still download."""
    found: set[str] = set()
    for name, text in list(context.store.by_name.items()):
        if '"pins"' in text and (submission := context.store.get(name)):
            found |= set() if submission.status.phase.final else zips_of(submission)
            await asyncio.sleep(0)
    return found
