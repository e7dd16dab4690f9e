"""The `erase` command, which removes what runs have left in the cluster, but for their receipts."""

import time
from typing import Annotated

import typer

from codabench_operator.admin_api.access import Right
from codabench_operator.admin_api.history import RunFilter, RunSummary
from codabench_operator.api import names
from codabench_operator.api.status import Phase
from codabench_operator.cli import filters, options, printing, terminal
from codabench_operator.client.actions import Actions
from codabench_operator.client.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.client.queries import SiteClient
from codabench_operator.errors import CliError
from codabench_operator.views import figures, tables
from codabench_operator.views.audit import head_text

DELETE_SECONDS = 180
NAMES_PER_CALL = 200


def main(
    kubectl: options.Cluster,
    run_names: options.RunNames = None,
    participant: filters.ParticipantFlag = None,
    queue: filters.QueueFlag = None,
    owner_of: Annotated[
        str | None, typer.Option(metavar="NAME", help="All runs of the participant whose run this is.")
    ] = None,
    run_id: options.RunId = None,
    yes: options.Yes = False,
    output: options.OutputFlag = None,
) -> None:
    ways = [bool(run_names), bool(owner_of), bool(participant or queue)]
    if sum(ways) != 1 or bool(participant) != bool(queue):
        message = "give either names, or --owner-of, or both --participant and --queue"
        raise typer.BadParameter(message, param_hint="NAME")
    if run_id is not None and (not run_id or len(run_names or ()) != 1):
        raise typer.BadParameter("it takes an id, and goes with exactly one name", param_hint="--run")
    with SiteClient(kubectl) as site:
        if run_names:
            wanted = [RunFilter(name=name) for name in run_names]
        elif owner_of:
            wanted = [_owner_of(site, owner_of)]
        else:
            wanted = [RunFilter(queue=queue or "", participant=participant or "")]
        chosen = _choose(site, wanted, run_id)
        if chosen and not yes:
            _confirm(chosen, kubectl.whereabouts())
        site.archive.prepare(Right.HOST)  # A user without the right must fail before anything is deleted.
        Actions(kubectl).note_erasures([run.path for run in chosen])
        left = _delete(site, [run for run in chosen if run.live])
        gone = [run for run in chosen if run.uid not in left]
        head = site.archive.erase([run.path for run in gone])
    if output:
        results = [{"name": it.name, "path": it.path, "erased": it.uid not in left} for it in chosen]
        printing.dump({"runs": results, "head": head.dump()}, output)
    else:
        lines = (
            [f"{run.name} erased" for run in gone] if chosen else ["All of those runs were erased earlier."]
        )
        terminal.say("\n".join([*lines, head_text(head)]))
    for run in chosen:
        if run.uid in left:
            terminal.complain(
                f"{run.name} is not erased, since its Submission or its workspace is still being deleted. "
                "That waits for its pods to end and for Codabench to be told. Run this command again later."
            )
    options.exit_unless(not left)


def _owner_of(site: SiteClient, name: str) -> RunFilter:
    """Returns the filter for all runs of the participant whose run this is."""
    owners = {(run.queue, run.participant) for run in site.runs(RunFilter(name=name)).runs}
    if len(owners) != 1:
        found = "several people's runs have" if owners else "no run has"
        raise CliError(f"{found} the name {name}, so nothing was erased")
    ((queue, participant),) = owners
    if not (queue and participant):
        raise CliError(f"{name} did not come from a participant of a queue. Erase it by its name.")
    return RunFilter(queue=queue, participant=participant)


def _choose(site: SiteClient, wanted: list[RunFilter], run_id: str | None) -> list[RunSummary]:
    found = []
    for chosen in wanted:
        matching = [run for run in site.runs(chosen).runs if run.uid.startswith(run_id or "")]
        if not matching:
            subject = chosen.name or f"participant {chosen.participant} of queue {chosen.queue}"
            raise CliError(f"there is no such run of {subject}, so nothing was erased")
        found += matching
    return list({run.path: run for run in [*found, *site.copies(found)] if not run.erased}.values())


def _confirm(chosen: list[RunSummary], place: str) -> None:
    rows = [["NAME", "QUEUE", "USER ID", "SUBMISSION ID", "FILE", "SUBMITTED", "PHASE"]]
    for run in chosen:
        about = [run.name, run.queue, run.participant, str(run.codabench_id or ""), run.file_name]
        rows.append([*(cell or "-" for cell in about), figures.moment(run.created), run.phase])
    terminal.note(tables.table(rows))
    if any(run.codabench_id for run in chosen):
        terminal.note(
            "Compare these with Codabench's list of submissions. Its list of participants has other ids."
        )
    if unfinished := sum(run.live and not Phase(run.phase).final for run in chosen):
        terminal.note(f"Of these, {unfinished} have not ended, and would be cancelled.")
    question = (
        f"Erase the logs, outputs, zips and workspaces of these {len(chosen)} runs in {place} for good?"
    )
    typer.confirm(question, abort=True, err=True)


def _delete(site: SiteClient, live: list[RunSummary]) -> set[str]:
    """Deletes the Submissions, and returns the uids of those that still exist or still have a workspace."""
    if not live:
        return set()
    kubectl, uids = site.kubectl, {run.uid for run in live}
    present = _uids(kubectl, SUBMISSIONS, ".metadata.uid")  # The name may have been taken again meanwhile.
    doomed = [run.name for run in live if run.uid in present]
    for start in range(0, len(doomed), NAMES_PER_CALL):
        some = doomed[start : start + NAMES_PER_CALL]
        kubectl.run("annotate", SUBMISSIONS, "--overwrite", *some, f"{names.ERASED_ANNOTATION}=true")
        kubectl.run("delete", SUBMISSIONS, "--wait=false", "--ignore-not-found", *some)
        site.archive.await_stop(some)
    deadline = time.monotonic() + DELETE_SECONDS
    label = names.UID_LABEL.replace(".", r"\.")
    while True:
        left = uids & (
            _uids(kubectl, SUBMISSIONS, ".metadata.uid") | _uids(kubectl, "pvc", f".metadata.labels.{label}")
        )
        if not left or time.monotonic() > deadline:
            return left
        time.sleep(1)


def _uids(kubectl: Kubectl, kind: str, field: str) -> set[str]:
    return set(kubectl.run("get", kind, f"--output=jsonpath={{.items[*]{field}}}").split())
