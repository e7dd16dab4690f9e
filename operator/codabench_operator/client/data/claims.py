"""Reaching the files on one of the site's claims, and recording on it when they change."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from codabench_operator.admin_api.claim_history import ClaimHistory
from codabench_operator.api.base import Json
from codabench_operator.api.sources import Claim
from codabench_operator.client.data import specs
from codabench_operator.client.data.sender import Exchange, Offer, ProgressBar
from codabench_operator.client.kubectl import Kubectl, is_ready
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError
from codabench_operator.protocol import DataRequest
from codabench_operator.views import escapes

log = logging.getLogger(__name__)

START_SECONDS = 600


def find(kubectl: Kubectl, settings: Settings, name: str) -> Json | None:
    claim = kubectl.get("pvc", name)
    if claim and is_the_operators(claim, settings):
        raise CliError(f"the claim {name} is the operator's own")
    return claim


def require(kubectl: Kubectl, settings: Settings, name: str) -> Json:
    if claim := find(kubectl, settings, name):
        return claim
    raise CliError(f"there is no claim {name}. See: {kubectl.hint('codabench', 'data', 'ls')}")


def is_the_operators(claim: Json, settings: Settings) -> bool:
    labels = claim["metadata"].get("labels", {})
    makers = labels.get("app.kubernetes.io/name"), labels.get("app.kubernetes.io/managed-by")
    return "codabench-operator" in makers or claim["metadata"]["name"] == settings.archive.existing_claim


def history(claim: Json) -> ClaimHistory:
    return ClaimHistory.read(claim["metadata"]["name"], claim["metadata"].get("annotations", {}))


@contextmanager
def exchange(
    kubectl: Kubectl,
    settings: Settings,
    claim: Json,
    request: DataRequest,
    *,
    offered: Sequence[Offer] = (),
    bar: ProgressBar,
) -> Iterator[Exchange]:
    others = [it for it in kubectl.items("pvc") if not is_the_operators(it, settings)]
    with (
        _loader(kubectl, specs.loader_pod(claim, others, settings)) as pod,
        kubectl.exec(pod, "python", "-m", "codabench_operator", "receiver") as (sink, answers),
    ):
        try:
            yield Exchange(request, offered, sink, answers, bar=bar)
        except CliError:
            _hang_up(sink, answers)
            raise
        _hang_up(sink, answers)


def _hang_up(sink: IO[bytes], answers: IO[bytes]) -> None:
    """Waits until the receiver has unlocked the claim, so that the next command finds it free."""
    with suppress(BrokenPipeError):
        sink.close()
    answers.read()


def change(kubectl: Kubectl, folder: Claim, compared: Exchange, *, delete: bool) -> None:
    """Makes the change. Runs that mount the folder wait meanwhile, and go on waiting if it is interrupted."""
    kept = [folder.model_copy(update={"path": path}) for path in ([] if delete else compared.extra)]

    def finish(record: ClaimHistory) -> None:
        # An interrupted change below this folder is made good too, unless files of it may have stayed.
        record.unfinished = [
            it
            for it in record.unfinished
            if not folder.is_same(it) and (not folder.contains(it) or any(map(it.contains, kept)))
        ]

    if compared.wanted or (delete and compared.extra):
        _record(kubectl, folder.name, lambda record: record.begin(folder))
    try:
        compared.change(delete=delete)
    except BaseException:
        log.warning(f"Runs that mount {folder.text} wait until the same command has continued to its end.")
        raise
    for it in _record(kubectl, folder.name, finish).unfinished:
        log.warning(f"A change to {it.text} was interrupted, so its runs wait. Repeat that command.")


def _record(kubectl: Kubectl, name: str, update: Callable[[ClaimHistory], None]) -> ClaimHistory:
    """Updates the claim's history. The receiver's lock keeps any other command from doing the same."""
    record = history(kubectl.get("pvc", name) or {"metadata": {"name": name}})
    before = record.annotations()
    update(record)
    if record.annotations() != before:
        kubectl.patch("pvc", name, {"metadata": {"annotations": record.annotations()}})
    return record


@contextmanager
def _loader(kubectl: Kubectl, manifest: Json) -> Iterator[str]:
    """Yields the name of the pod once it runs, and deletes it afterwards."""
    name = kubectl.create(manifest)["metadata"]["name"]
    try:
        deadline = time.monotonic() + START_SECONDS
        shown = ""
        while not ((pod := kubectl.get("pod", name)) and is_ready(pod)):
            warnings = kubectl.items("events", f"--field-selector=involvedObject.name={name},type=Warning")
            if warnings and warnings[-1]["message"] != shown:
                shown = warnings[-1]["message"]
                log.warning(escapes.hanging(f"Waiting for the pod {name}: {shown}"))
            if not pod or pod["status"].get("phase") == "Failed" or time.monotonic() > deadline:
                raise CliError(f"the pod that mounts the claim did not start. {shown}")
            time.sleep(1)
        yield name
    finally:
        with suppress(CliError):
            kubectl.run("delete", f"pod/{name}", "--wait=false")


def datasets_in(folder: Claim, settings: Settings) -> list[str]:
    return [name for name, it in settings.datasets.items() if any(map(folder.overlaps, it.parts().values()))]
