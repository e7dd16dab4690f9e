"""Source downloads: resolves the datasets' cache keys, and proxies sources to runners."""

import asyncio
import re
from contextlib import suppress
from typing import NamedTuple

import aiohttp
from aiohttp import web
from yarl import URL

from codabench_operator.api.sources import Source
from codabench_operator.api.status import StageState, Status
from codabench_operator.api.submission import Submission
from codabench_operator.gateway import metrics
from codabench_operator.gateway.archive.fetched import FetchedCache
from codabench_operator.gateway.archive.files import file_size
from codabench_operator.gateway.archive.room import Room
from codabench_operator.gateway.context import Context
from codabench_operator.gateway.remote import cache_keys
from codabench_operator.gateway.remote.transfer_errors import TransferError
from codabench_operator.gateway.sources.outages import Outages
from codabench_operator.gateway.status_writer import AttemptSuperseded, report_of
from codabench_operator.protocol import SETUP_PARTS, DownloadError, SourceName, Stage
from codabench_operator.reasons import Fault
from codabench_operator.service.workqueue import waiting_on_server

NOT_STORED = "the gateway holds no zip with that sha256."
RESOLVE_SECONDS = 5
PROBE_SECONDS = 0.2
ROOM_SECONDS = 2  # A run that lacks room asks again after this long.


class _SourceChanged(TransferError):
    """The source's content changed after its cache key or its first bytes were fetched."""


class _Probe(NamedTuple):
    """What is learnt of a dataset without downloading it."""

    key: str | None = None
    size: int | None = None


async def resolve(context: Context, room: Room, outages: Outages, name: str) -> float | None:
    """Gives the controller what it needs before it makes a Job: room, and the datasets' cache keys and sizes.

    Asking the server each time also proves that the URL still grants access. A dataset that gets no key is
    downloaded privately, which is where its error, if any, is reported.
    """
    submission = context.store.get(name)
    answer = room.update(name, submission)
    if not submission:
        return None
    if answer and not submission.status.gateway.room and outages.is_in_doubt(name):
        return PROBE_SECONDS  # The run must not get its first pod before its store has been tried.
    probes: dict[tuple[Stage, int], dict[str, _Probe]] = {}
    submission.status = submission.status.with_scoring_begun()
    for stage, current in submission.status.stages.items():
        if answer != "Lacking" and _awaits_keys(submission.status, stage, current.attempt):
            probes[stage, current.attempt] = await _probe_datasets(context, submission, stage)

    def change(latest: Status) -> None:
        latest.gateway.room = answer or latest.gateway.room
        status = latest.with_scoring_begun()
        for (stage, attempt), found in probes.items():
            if _awaits_keys(status, stage, attempt):  # Otherwise the Job was made without them.
                report = report_of(status, stage, attempt)
                report.datasets = {name: probe.key for name, probe in found.items() if probe.key}
                report.dataset_sizes = {
                    name: probe.size for name, probe in found.items() if probe.key and probe.size
                }

    if probes or answer not in (None, submission.status.gateway.room):
        with suppress(AttemptSuperseded):
            await context.status_writer.write(submission, change)
    return ROOM_SECONDS if answer == "Lacking" else None


def _awaits_keys(status: Status, stage: Stage, attempt: int) -> bool:
    current = status.stages.get(stage)
    report = status.report(stage)
    is_resolving = current is not None and (current.attempt, current.state) == (attempt, StageState.RESOLVING)
    return is_resolving and not (report and report.datasets is not None)


async def _probe_datasets(context: Context, submission: Submission, stage: Stage) -> dict[str, _Probe]:
    # Scoring's datasets are included, so that the first pod can prefer a node that has cached them.
    sources = submission.cacheable(Stage.SCORING) | submission.cacheable(stage)
    async with waiting_on_server():
        probes = await asyncio.gather(*(_probe(context, submission, it) for it in sources.values()))
    return dict(zip(sources, probes, strict=True))


async def _probe(context: Context, submission: Submission, source: Source) -> _Probe:
    if source.stored:
        size = file_size(context.archive.stored(source.stored.sha256))
        return _Probe(cache_keys.key(source.stored.sha256.lower()), size) if size else _Probe()
    with suppress(TransferError, TimeoutError):
        async with asyncio.timeout(RESOLVE_SECONDS):
            url = await context.secrets.source_url(submission, source)
            async with context.egress.get(url, {"Range": "bytes=0-0"}) as reply:  # a signed URL refuses HEAD
                stated = re.fullmatch("[0-9]{1,18}", cache_keys.total_size(reply.headers))
                key = cache_keys.content_key(url, reply.headers, source.sha256)
                return _Probe(key, int(stated[0]) if stated else None)
    return _Probe()


async def stream(
    context: Context,
    outages: Outages,
    request: web.Request,
    submission: Submission,
    *,
    stage: Stage,
    name: SourceName,
) -> web.StreamResponse:
    source = submission.sources(stage)[name]
    try:
        if not source.stored:
            report = submission.status.report(stage)
            expected = (report.datasets or {}).get(name) if report else None
            url = await context.secrets.source_url(submission, source)
            slot = context.egress.slot("GET", url)
            if slot.locked():
                raise web.HTTPTooManyRequests
            async with slot:
                return await _proxy(context, request, url, source, expected)
        is_fetched = name in SETUP_PARTS
        path = (FetchedCache(context.archive).zip if is_fetched else context.archive.stored)(
            source.stored.sha256
        )
        if path.exists():
            return web.FileResponse(path)
        if is_fetched:
            raise TransferError("the archive has lost them.", missing=True)
        raise TransferError(NOT_STORED, fault=Fault.ORGANIZER)
    except TransferError as error:
        if error.transient:
            outages.suspect(submission.name)
        refusal: DownloadError = {
            "reason": error.reason,
            "message": str(error),
            "fault": error.fault,
            "retry": "request" if error.transient else "never",
            "missing": error.missing,
        }
        if isinstance(error, _SourceChanged):
            refusal["retry"] = "attempt"
        return web.json_response(refusal, status=502)


async def _proxy(
    context: Context, request: web.Request, url: URL, source: Source, expected_key: str | None
) -> web.StreamResponse:
    resume = {name: request.headers[name] for name in ("Range", "If-Range") if name in request.headers}
    async with context.egress.get(url, resume) as upstream:
        validator = cache_keys.validator(upstream.headers)
        if expected_key and cache_keys.content_key(url, upstream.headers, source.sha256) != expected_key:
            raise _SourceChanged("it changed while the run was starting.")
        partial = upstream.status == web.HTTPPartialContent.status_code
        if partial:
            start = resume.get("Range", "").replace("=", " ")
            range_matches = start and upstream.headers.get("Content-Range", "").startswith(start)
            if not range_matches or validator not in ("", resume.get("If-Range")):
                raise _SourceChanged("it changed while it was being downloaded.")

        response = web.StreamResponse(status=206 if partial else 200, headers={"Validator": validator})
        response.content_length = upstream.content_length
        await response.prepare(request)
        try:
            async for block in upstream.content.iter_any():
                await response.write(block)
                metrics.DOWNLOADED_BYTES.inc(len(block))
        except (aiohttp.ClientError, OSError):
            if request.transport:  # aborting shows the runner a truncated body, so it resumes
                request.transport.abort()
        return response
