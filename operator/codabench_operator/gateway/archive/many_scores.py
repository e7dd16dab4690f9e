"""Keeping scores that are too many for a status, such as one for each case, in the archive."""

import asyncio
import json
import re

from codabench_operator.api.reports import Remark, StageResult
from codabench_operator.api.submission import Submission
from codabench_operator.gateway.archive.volume import Archive, NoRoom
from codabench_operator.protocol import scores_path

MAX_IN_STATUS = 500
SAMPLE = 100

_NO_ROOM = f"The archive had no room for all of the scores, so only {MAX_IN_STATUS} of them are reported."


async def move_to_archive(
    archive: Archive, submission: Submission, attempt: int, result: StageResult
) -> None:
    """Leaves a sample of the scores in `result`, if there are too many. Repeating this changes nothing."""
    scores = result.scores or {}
    if len(scores) <= MAX_IN_STATUS:
        return
    # The key of a single case nearly always holds its number, so the other keys go first.
    keys = sorted(scores, key=lambda key: len(re.findall(r"\d", key)))
    data = json.dumps({key: scores[key] for key in keys}, ensure_ascii=False).encode()
    try:
        await archive.append(archive.folder(submission) / scores_path(attempt), 0, data)
    except NoRoom:
        result.scores = {key: scores[key] for key in keys[:MAX_IN_STATUS]}
        result.notes.insert(0, Remark(message=_NO_ROOM))
    else:
        result.scores = {key: scores[key] for key in keys[:SAMPLE]}
        result.score_count = len(scores)


async def all_scores(archive: Archive, submission: Submission) -> dict[str, float]:
    status = submission.status
    if status.scores_path and (file := archive.folder(submission) / status.scores_path).exists():
        return dict(json.loads(await asyncio.to_thread(file.read_bytes)))
    return status.scores or {}
