"""The `rerun` command, which runs entries again as new Submissions, and ranks the results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from codabench_operator.admin_api.history import RunFilter, RunSummary
from codabench_operator.api.status import Phase
from codabench_operator.api.submission import Submission
from codabench_operator.bundle import leaderboard, naming, ranking
from codabench_operator.bundle.competition import Column
from codabench_operator.cli import filters, follow, options, printing, terminal
from codabench_operator.cli.flags import From
from codabench_operator.cli.printing import ResultFormat, print_table
from codabench_operator.client import copies, runs
from codabench_operator.client.queries import SiteClient
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError
from codabench_operator.views import score_tables
from codabench_operator.views.tables import Cell

SCORED = (Phase.SUCCEEDED, Phase.AWAITING_APPROVAL)
TABLE_COLUMNS = 6


@dataclass(frozen=True, kw_only=True)
class RerunFlags:
    """The arguments of `rerun`."""

    names: options.RunNames = None
    dataset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Run on this site dataset instead.", callback=filters.label_value),
    ] = None
    filter: Annotated[RunFilter, From(filters.filter_without_dataset)]
    from_dataset: filters.DatasetFlag = None
    last_per_participant: Annotated[
        bool, typer.Option("--last-per-participant", help="Only each participant's newest of these.")
    ] = False
    rank_by: Annotated[
        str | None, typer.Option(metavar="KEY", help="The score that ranks. The default is the first.")
    ] = None
    ascending: Annotated[bool, typer.Option("--ascending", help="The lowest score ranks first.")] = False
    run_id: options.RunId = None
    new_name: options.NewName = None
    image: options.ImageFlag = None


def main(
    kubectl: options.Cluster,
    request: Annotated[RerunFlags, From(RerunFlags)],
    wait: options.WaitFlag = True,
    output: options.ResultsFlag = None,
) -> None:
    request.filter.dataset = request.from_dataset or ""
    if request.names or not request.last_per_participant:
        filters.require_names_or_filter(request.names, request.filter)
    has_one_name = len(request.names or ()) == 1
    if (request.run_id or request.new_name) and not has_one_name:
        flag = "--run" if request.run_id else "--name"
        raise typer.BadParameter("it goes with exactly one name", param_hint=flag)
    with SiteClient(kubectl) as site:
        originals = _select(site, request)
        drafts = _draft_all(site, originals, request)
        used = runs.used_names(kubectl, site.archive)
    created = []
    for draft in drafts:
        stem = re.sub(r"-rerun-\d+$", "", draft.name) + "-rerun"
        used.add(name := request.new_name or naming.free_names(stem, used)[0])
        created.append(copies.create(kubectl, draft, name))
    results = follow.results(kubectl, created, wait=wait)
    if not (wait or output):
        terminal.say("\n".join(submission.name for submission in created))
    elif output or request.dataset or not has_one_name:
        _show_ranking(request, originals, results, output)
    elif results[0].scores:
        terminal.say(score_tables.table((), {created[0].name: results[0].scores}))
    options.exit_unless(follow.conclude(kubectl, results))


def _select(site: SiteClient, request: RerunFlags) -> list[Submission]:
    """Returns the runs, oldest first."""
    if request.names:
        named = (runs.find(site.kubectl, site.archive, name, request.run_id) for name in request.names)
        by_path = {run.path: run.submission for run in named}
        chosen = sorted((RunSummary.of(it, live=True) for it in by_path.values()), key=_age)
        return [by_path[it.path] for it in (_last_ones(chosen) if request.last_per_participant else chosen)]
    matching = sorted((it for it in site.runs(request.filter).runs if not (it.origin or it.erased)), key=_age)
    chosen = [run for run in matching if request.filter.phases or run.phase in SCORED]
    if unscored := len(matching) - len(chosen):
        terminal.note(f"Left out {unscored:,} that have no scores. To choose among those, give --phase.")
    if not (chosen := _last_ones(chosen) if request.last_per_participant else chosen):
        raise CliError(f"no scored run matches. See: {site.kubectl.hint('codabench', 'list', '-o', 'wide')}")
    return [site.run(run.path).submission for run in chosen]


def _age(run: RunSummary) -> tuple[object, ...]:
    """Creation times have whole seconds. Within one, Codabench's ids tell which came first."""
    return run.created, run.codabench_id


def _last_ones(chosen: list[RunSummary]) -> list[RunSummary]:
    if anonymous := sum(not run.participant for run in chosen):
        terminal.note(f"Left out {anonymous:,} that have no participant.")
    # A message can be delivered late, so the id that Codabench gave it counts before its arrival.
    in_order = sorted((run for run in chosen if run.participant), key=lambda run: run.codabench_id)
    last = {(run.queue, run.participant): run.path for run in in_order}
    return [run for run in chosen if last.get((run.queue, run.participant)) == run.path]


def _draft_all(site: SiteClient, originals: list[Submission], request: RerunFlags) -> list[Submission]:
    """Returns a draft for every run, or raises one CliError that names each run that cannot have one."""
    settings = site.settings()
    drafts = []
    problems = []
    for original in originals:
        try:
            drafts.append(_draft(site, original, request, settings))
        except CliError as error:
            problems.append(f"{original.name}: {error}")
    if problems:
        raise CliError("\n".join(["nothing was run again.", *problems]))
    return drafts


def _draft(site: SiteClient, original: Submission, request: RerunFlags, settings: Settings) -> Submission:
    if site.archive.removal(original.archive_path).erased:
        raise CliError("it was erased, so it cannot run again.")
    if request.dataset and not original.spec.scoring:
        raise CliError("it never got its scoring program, so it cannot be ranked.")
    draft = copies.detached(copies.with_kept_zips(site.archive, original))
    if dataset := request.dataset or original.dataset:
        copies.use_dataset(draft, original, dataset, settings)
        _require_same_input_for_results(original, dataset, settings)
    for label, source in draft.all_sources().items():
        if copies.available(site.kubectl, site.archive, original, source):
            continue
        if source.stored:
            raise CliError(f"the gateway no longer holds its {label}. Submit the bundle again.")
        raise CliError(
            f"the URL of its {label} has expired, or its Secret is gone. Rerun the submission in Codabench. "
            "A queue's `keep` and its site datasets spare later runs this."
        )
    draft.spec.image = request.image or draft.spec.image
    return draft


def _require_same_input_for_results(original: Submission, dataset: str, settings: Settings) -> None:
    """A submission of results answers one input, so it cannot be run on another."""
    has_code = original.ingestion.program or original.status.runs_command
    made_elsewhere = original.spec.predictions and not original.ingestion.during_scoring
    before = original.status.dataset and original.status.dataset.input
    after = settings.datasets[dataset].input
    if (made_elsewhere or not has_code) and before and not before.is_same(after):
        raise CliError(f"it has only results for {before.text}, and no code to run on the dataset {dataset}.")


def _show_ranking(
    request: RerunFlags,
    originals: Sequence[Submission],
    results: Sequence[follow.RunResult],
    output: ResultFormat | None,
) -> None:
    columns = _columns(request, results)
    standings = ranking.rank(columns, [[result.scores] for result in results])
    lines = [(it.rank, originals[it.entry], results[it.entry]) for it in standings]
    if printing.wants_document(output):
        documents = [
            result.dump({})
            | {
                "rank": rank,
                "queue": original.queue or None,
                "participant": original.participant or None,
                "original": original.name,
                "dataset": result.submission.dataset or None,
            }
            for rank, original, result in lines
        ]
        return printing.dump(documents, output)
    columns = columns if output else columns[:TABLE_COLUMNS]
    rows: list[list[Cell]] = [
        ["RANK", "PARTICIPANT", "ORIGINAL", "NAME", "PHASE", *(it.title for it in columns)]
    ]
    for rank, original, result in lines:
        new = result.submission
        about = [rank, original.participant, original.name, new.name, new.status.phase]
        rows.append([*about, *score_tables.cells(columns, result.scores, exact=bool(output))])
    print_table(rows, as_csv=bool(output))


def _columns(request: RerunFlags, results: Sequence[follow.RunResult]) -> list[Column]:
    """Returns a column for each score. The first ranks, and is the only one that does."""
    columns = leaderboard.columns_for(result.scores for result in results)
    if not columns:
        return []
    primary = next((it for it in columns if it.key == request.rank_by), columns[0])
    order = "lowest" if request.ascending else "highest"
    if request.rank_by not in (None, primary.key):
        terminal.note(f"No run has the score {request.rank_by}, so they are ranked by {primary.key}.")
    elif len(results) > 1 and not request.rank_by:
        terminal.note(f"Ranked by {primary.key}, the {order} first. See --rank-by and --ascending.")
    others = [replace(it, hidden=True) for it in columns if it is not primary]
    return [replace(primary, primary=True, ascending=request.ascending), *others]
