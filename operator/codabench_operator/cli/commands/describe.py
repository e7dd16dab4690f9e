"""The `describe` command, which summarises one run."""

from codabench_operator.admin_api.history import Removal
from codabench_operator.cli import options, printing, terminal
from codabench_operator.client import runs
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.queries import SiteClient
from codabench_operator.errors import CliError
from codabench_operator.views import escapes, review, run_facts, tables, timeline

_LABEL_WIDTH = 12


def main(
    kubectl: options.Cluster,
    name: options.RunName,
    run_id: options.RunId = None,
    output: options.OutputFlag = None,
) -> None:
    with ArchiveClient(kubectl) as archive:
        run = runs.find(kubectl, archive, name, run_id)
        if output and run.submission.status.score_count:
            try:
                run.submission.status.scores = runs.all_scores(archive, run.submission)
            except CliError as error:
                terminal.note(f"Only some of the scores are shown: {error}")
        removal = Removal() if run.live else archive.removal(run.path)
        preview = None
        if run.live and run.submission.is_reviewable:
            try:
                preview = SiteClient(kubectl, archive).preview(name)
            except CliError as error:
                terminal.note(f"What an approval would send cannot be shown: {error}")
    if output:
        intervals = [
            {"step": step.label, "start": step.start.isoformat(), "seconds": step.seconds}
            for step in run_facts.steps(run)
        ]
        more = {
            "stoppedBy": run_facts.stopped_by(run.submission),
            "removed": removal.dump(),
            "preview": preview and preview.dump(),
        }
        document = {**run.submission.dump(), "live": run.live, "timeline": intervals}
        printing.dump(document | {key: value for key, value in more.items() if value}, output)
    else:
        terminal.say(
            "\n\n".join([text(run), *run_facts.losses(removal), *([review.text(preview)] if preview else [])])
        )


def text(run: run_facts.Run) -> str:
    status, found = run.submission.status, run_facts.steps(run)
    lines = [
        f"{label}:".ljust(_LABEL_WIDTH) + escapes.hanging(value, _LABEL_WIDTH)
        for label, value in run_facts.facts(run).items()
    ]
    sections = {
        "Scores": _scores(run),
        "Programs": tables.table(run_facts.programs(status), 2),
        "Notes": "\n".join(f"  {escapes.hanging(note.full, 4)}" for note in status.notes),
        "Retries": tables.table(
            [[f"{retry.stage}-{retry.attempt}", retry.reason, retry.message] for retry in status.retries], 2
        ),
        "Timeline": timeline.table(found, 2) if found else "",
    }
    return "\n".join([*lines, *(f"\n{title}:\n{body}" for title, body in sections.items() if body)])


def _scores(run: run_facts.Run) -> str:
    status, scores = run.submission.status, run.submission.status.scores or {}
    table = tables.table([[key, str(value)] for key, value in scores.items()], 2)
    if not status.score_count:
        return table
    older = "" if run.live else f" --run {run_facts.run_id(run.submission.metadata.uid)}"
    return (
        f"{table}\n  These are {len(scores):,} of {status.score_count:,} scores. "
        f"`kubectl codabench get {run.submission.name}{older}` saves them all as scores.json."
    )
