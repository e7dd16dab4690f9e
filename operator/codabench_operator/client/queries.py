"""Questions about a site, which its gateway, controller and bridge answer."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlencode

from codabench_operator.admin_api.activity import Activity, QueueActivity
from codabench_operator.admin_api.audit import (
    Record,
    RecordQuery,
    Records,
    Scope,
    Summary,
    Trust,
    Verification,
)
from codabench_operator.admin_api.control import Control
from codabench_operator.admin_api.history import (
    MAX_PAGE,
    Board,
    Page,
    Period,
    RunFilter,
    RunSummary,
    Search,
    Trend,
    Usage,
    UsageQuery,
)
from codabench_operator.admin_api.preview import Preview
from codabench_operator.api import names
from codabench_operator.api.base import Json, Model
from codabench_operator.api.submission import Submission, read_for_listing
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.client.runs import archived, find_live
from codabench_operator.client.settings import with_queue
from codabench_operator.client.tunnel import RECONNECT_TIMEOUT, TIMEOUT, Tunnel
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError, RunNotFound, UnreadableSubmission
from codabench_operator.reasons import Wait
from codabench_operator.views.run_facts import Run
from codabench_operator.views.site_status import QueueStatus, SiteStatus

Result = TypeVar("Result")


class SiteClient:
    """A release, as the user's kubectl reaches it. Each service is connected to on first use."""

    def __init__(
        self, kubectl: Kubectl, archive: ArchiveClient | None = None, patience: float = RECONNECT_TIMEOUT
    ) -> None:
        self.kubectl, self.archive = kubectl, archive or ArchiveClient(kubectl, patience)
        self._controller = Tunnel(kubectl, "controller", patience)
        self._bridge = Tunnel(kubectl, "bridge", patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for tunnel in (self.archive, self._controller, self._bridge):
            tunnel.__exit__()

    def activity(self) -> Activity:
        return Activity.model_validate(self._controller.json("/v1/activity"))

    def connections(self) -> dict[str, Json]:
        """Returns the state of each queue's connection to its broker."""
        return dict(self._bridge.json("/v1/queues"))

    def status(self) -> SiteStatus:
        """Raises CliError only if neither the controller nor the gateway answers."""
        status = SiteStatus()

        def attempt(question: Callable[[], Result]) -> Result | None:
            try:
                return question()
            except CliError as error:
                status.problems.append(str(error))
                return None

        with ThreadPoolExecutor() as pool:
            space = pool.submit(lambda: attempt(self.archive.space))
            activity = attempt(self.activity)
            has_queues = activity is not None and any(it.is_configured for it in activity.queues.values())
            connections = attempt(self.connections) if has_queues else None
            status.archive = space.result()
        if activity:
            _add_activity(status, activity, connections or {})
        elif not status.archive:
            raise CliError(status.problems[0])
        else:
            attempt(lambda: self._add_gateways_view(status))
        return status

    def _add_gateways_view(self, status: SiteStatus) -> None:
        """Adds the queues and their pauses while the controller, which has their counts, does not answer."""
        control = Control.model_validate(self._ask("/v1/control", None))
        status.pause = control.pauses.get("")
        status.queues = [
            _queue(name, QueueActivity(is_configured=True), control, {}) for name in self.settings().queues
        ]
        status.has_counts = False

    def settings(self, queue: str = "") -> Settings:
        """Returns the gateway's settings, which every Role may read, unlike their ConfigMap."""
        return with_queue(Settings.model_validate(self._ask("/v1/settings", None)), queue)

    def search(self, search: Search) -> Page:
        return Page.model_validate(self._ask("/v1/search", search))

    def boards(self) -> list[Board]:
        return [Board.model_validate(it) for it in self._ask("/v1/boards", None)]

    def runs(self, chosen: RunFilter, limit: int | None = None) -> Page:
        """Returns the newest `limit` runs that match, or all of them, oldest first."""
        page = self.every_page(Search(filter=chosen), limit)
        page.runs.reverse()
        return page

    def every_page(self, search: Search, limit: int | None = None) -> Page:
        found: dict[str, RunSummary] = {}  # A run that is created meanwhile makes two pages overlap.
        search = search.model_copy(update={"offset": 0})
        while True:
            search.limit = min(MAX_PAGE, limit - search.offset) if limit else MAX_PAGE
            page = self.search(search)
            found |= {run.path: run for run in page.runs}
            search.offset += search.limit
            if search.offset >= min(page.total, limit or page.total):
                return Page(runs=list(found.values()), total=page.total)

    def live(self, chosen: RunFilter) -> list[Submission]:
        """Asks the API server for the Submissions that match, oldest first. It needs no service."""
        labels = chosen.labels | {
            names.QUEUE_LABEL: chosen.queue,
            names.PARTICIPANT_LABEL: chosen.participant,
        }
        selector = ",".join(f"{key}={value}" for key, value in labels.items() if value)
        submissions = map(read_for_listing, self.kubectl.items(SUBMISSIONS, f"--selector={selector}"))
        found = [it for it in submissions if chosen.matches(RunSummary.of(it, live=True))]
        return sorted(found, key=lambda it: it.metadata.creation_timestamp)

    def unreported(self, queue: str = "") -> list[Submission]:
        """Returns the Submissions whose end Codabench has yet to be told."""
        return [submission for submission in self.live(RunFilter(queue=queue)) if submission.unreported]

    def run(self, path: str) -> Run:
        """Returns the run that has this folder in the archive."""
        with suppress(RunNotFound, UnreadableSubmission):
            return Run(self.live_run(path), live=True)
        return archived(self.archive, path)

    def live_run(self, path: str) -> Submission:
        name = path.split("/")[1]
        submission = find_live(self.kubectl, name)
        if not submission or submission.archive_path != path:
            raise RunNotFound(f"the Submission {name} has been deleted")
        return submission

    def add_places(self, runs: list[RunSummary]) -> None:
        """Fills in each waiting run's place in line, if the controller answers."""
        if waiting := [run for run in runs if run.live and run.reason in (Wait.QUEUED, Wait.PAUSED)]:
            places = {name: place for place, name in enumerate(self.line(), 1)}
            for run in waiting:
                run.place = places.get(run.name)

    def line(self) -> list[str]:
        """Returns the names of the runs that wait for a turn, in order, or none if that is not known."""
        with suppress(CliError):
            return self.activity().line
        return []

    def copies(self, runs: list[RunSummary]) -> list[RunSummary]:
        """Returns the reruns and rescorings that were made from these runs."""
        return [RunSummary.model_validate(it) for it in self._ask("/v1/copies", [run.path for run in runs])]

    def preview(self, name: str, withhold: Sequence[str] = ()) -> Preview:
        query = urlencode({"withhold": withhold}, doseq=True)
        if not (found := self.archive.json(f"/v1/preview/{quote(name)}?{query}")):
            raise CliError(f"{name} does not await a review")
        return Preview.model_validate(found)

    def usage(self, query: UsageQuery) -> list[Usage]:
        return [Usage.model_validate(row) for row in self._ask("/v1/usage", query)]

    def trend(self, period: Period) -> Trend:
        return Trend.model_validate(self._ask("/v1/trend", period))

    def audit_summary(self, scope: Scope) -> Summary:
        return Summary.model_validate(self._ask("/v1/audit/totals", scope))

    def audit_page(self, query: RecordQuery) -> Records:
        return Records.model_validate(self._ask("/v1/audit/records", query))

    def audit_records(self, scope: Scope) -> Iterator[Record]:
        query = RecordQuery(**dict(scope))
        while True:
            page = self.audit_page(query)
            if page.unreadable:
                command = self.kubectl.hint("codabench", "audit", "--verify")
                raise CliError(f"the audit log has been changed. See: {command}")
            yield from page.records
            if not page.after:
                return
            query.after = page.after

    def verify(self, trust: Trust) -> Verification:
        return Verification.model_validate(self._ask("/v1/audit/verification", trust, timeout=None))

    def _ask(self, path: str, question: Model | list[str] | None, timeout: float | None = TIMEOUT) -> Any:
        body = question.dump() if isinstance(question, Model) else question
        return self.archive.json(path, body, timeout=timeout)


def _add_activity(status: SiteStatus, activity: Activity, connections: dict[str, Json]) -> None:
    control = activity.control
    status.pause, status.max_running = control.pauses.get(""), activity.max_running
    status.gpus_in_use, status.gpus = activity.gpus_in_use, activity.gpus
    status.reviews_due = sum(it.reviews_due for it in activity.queues.values())
    status.queues = [
        _queue(name, counts, control, connections.get(name, {})) for name, counts in activity.queues.items()
    ]


def _queue(name: str, counts: QueueActivity, control: Control, connection: Json) -> QueueStatus:
    return QueueStatus(
        **dict(counts),
        name=name,
        connected=connection.get("connected"),
        error=connection.get("error"),
        on_broker=connection.get("messages"),
        pause=control.pause(name),
        intake_pause=control.intake_pause(name),
        blocked=control.blocks.get(name, {}),
    )
