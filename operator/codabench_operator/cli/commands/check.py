"""The `check` command, which examines a bundle and runs its solutions."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from codabench_operator.api.base import Json
from codabench_operator.api.submission import Submission
from codabench_operator.bundle import leaderboard, naming, plan, programs
from codabench_operator.bundle.check.report import CheckReport, examine
from codabench_operator.bundle.competition import DEFAULT_TIME_LIMIT, Column, CompetitionPhase
from codabench_operator.bundle.plan import PlannedRun, RunOptions
from codabench_operator.bundle.reader import Bundle
from codabench_operator.cli import bundle_options, follow, options, printing, terminal
from codabench_operator.cli.printing import print_table
from codabench_operator.cli.upload import upload
from codabench_operator.client import runs
from codabench_operator.client.archive import ArchiveClient
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.errors import CliError
from codabench_operator.protocol import Stage
from codabench_operator.views import escapes, figures, review, run_facts, score_tables
from codabench_operator.views.tables import Cell

Trial = tuple[PlannedRun, follow.RunResult]


def main(
    kubectl: options.Cluster,
    given: bundle_options.BundlePath,
    datasets: bundle_options.Datasets,
    run_options: bundle_options.ChosenRunOptions,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Run no solution. Only --queue then needs a cluster.")
    ] = False,
    output: options.OutputFlag = None,
) -> None:
    report = CheckReport()
    printed = 0
    trials: list[Trial] = []
    with tempfile.TemporaryDirectory(prefix="codabench-") as scratch:
        try:
            bundle = Bundle(given, Path(scratch), datasets)
        except CliError as error:
            report.add("bundle", str(error))
        else:
            report = examine(bundle, run_options)
            planned = _plan(bundle, report, run_options, run=not dry_run)
            if planned and not dry_run:
                if not output:  # The runs take a while, and these can be mended meanwhile.
                    printed = _print_findings(report, 0)
                trials = _run(kubectl, planned, report, run_options)
    if output:
        documents = [_document(*trial) for trial in trials]
        printing.dump({"findings": report.findings, "notes": report.notes, "runs": documents}, output)
    else:
        _print_scores(trials)
        _print_findings(report, printed)
        for note in report.notes:
            terminal.say(f"note: {escapes.hanging(note)}")
        findings = _count(len(report.findings), "finding")
        terminal.say(f"{findings.capitalize()}, and {_count(len(trials), 'run')} of solutions.")
    options.exit_unless(not report.findings)


def _plan(
    bundle: Bundle, report: CheckReport, run_options: RunOptions, *, run: bool
) -> list[tuple[str, PlannedRun]]:
    """Plans each solution on each of its tasks, with the shortest time limit that the task has anywhere."""
    planned = []
    for solution, task in report.runnable:
        remote = task.key or any(map(bundle.only_on_server, task.components.values()))
        if remote and not run:
            continue
        phases = [phase for phase in bundle.competition.phases if task in phase.tasks]
        no_phase = CompetitionPhase(0, "", DEFAULT_TIME_LIMIT, [task])
        phase = min(phases, key=lambda each: each.time_limit, default=no_phase)
        try:
            if plan.runs_own_command(task, run_options):
                programs.inspect(solution.files, "submission", bundle.scratch)
            planned.append((solution.where, plan.plan_run(bundle, phase, task, solution.files, run_options)))
        except CliError as error:
            report.add(solution.where, f"{solution.where} cannot run on task {task.number}: {error}")
    return planned


def _run(
    kubectl: Kubectl, planned: Sequence[tuple[str, PlannedRun]], report: CheckReport, run_options: RunOptions
) -> list[Trial]:
    wanted = [run for _, run in planned]
    endings = naming.endings([f"{Path(run.label).stem} {run.task.number}" for run in wanted])
    try:
        with ArchiveClient(kubectl) as archive:
            used = runs.used_names(kubectl, archive)
            upload(archive, (part for run in wanted for part in run.zips))
        names = naming.free_names(f"{plan.stem(wanted[0].competition)}-check", used, endings)
        manifests = [run.manifest(name) for run, name in zip(wanted, names, strict=True)]
        created = [Submission.model_validate(kubectl.create(manifest)) for manifest in manifests]
        results = follow.results(kubectl, created, wait=True)
    except CliError as error:
        report.add("solutions", f"The solutions could not be run: {error}")
        return []
    for (where, run), result in zip(planned, results, strict=True):
        subject = f"{where} ({run.label}) on task {run.task.number}"
        if problem := _problem(kubectl, run.competition.columns, result):
            report.add(where, f"{subject} {problem}")
        status = result.submission.status
        report.notes += [f"{subject}: {it.full}" for it in status.notes if it.message not in (problem or "")]
        for stage_result in filter(None, map(status.result, Stage)):
            for remark in stage_result.forgiven or ():
                if remark.column in (None, *(column.key for column in run.competition.columns)):
                    report.add_forgiven(where, remark.full, run_options)
        if run_options.queue and status.policy and result.scores:
            report.notes.append(f"{subject}: {review.would_leave(status.policy, result.scores)}")
    return list(zip(wanted, results, strict=True))


def _problem(kubectl: Kubectl, columns: Sequence[Column], result: follow.RunResult) -> str | None:
    status, scores = result.submission.status, result.scores
    logs = kubectl.hint("codabench", "logs", result.submission.name)
    if result.failed or not scores:
        state = "Deleted" if result.deleted and not status.phase.final else run_facts.state(status)
        return f"did not score: {state}. {status.message or ''}\nFor the logs: {logs}"
    if status.crashed_programs:
        return f"crashed. {' '.join(note.full for note in status.notes)}\nFor the logs: {logs}"
    if empty := leaderboard.unfilled(columns, scores):
        return f"left columns unfilled: {', '.join(empty)}. It scored {figures.scores(scores, 10)}"
    rules = status.policy and status.policy.scores
    if rules and (empty := leaderboard.unfilled(columns, rules.applied_to(scores))):
        return f"has columns whose keys policy.scores.keys keeps in the cluster: {', '.join(empty)}"
    return None


def _document(run: PlannedRun, result: follow.RunResult) -> Json:
    row = leaderboard.row(run.competition.columns, result.scores)
    return result.dump(row) | {"submission": run.label, "task": run.task.name}


def _print_scores(trials: Sequence[Trial]) -> None:
    if not trials:
        return
    columns = trials[0][0].competition.columns
    rows: list[list[Cell]] = [["SOLUTION", "TASK", "NAME", "PHASE", *(column.title for column in columns)]]
    for run, result in trials:
        cells = score_tables.cells(columns, leaderboard.row(columns, result.scores), exact=False)
        rows.append(
            [run.label, run.task.name, result.submission.name, result.submission.status.phase, *cells]
        )
    print_table(rows)


def _print_findings(report: CheckReport, start: int) -> int:
    for finding in report.findings[start:]:
        terminal.say(f"finding: {escapes.hanging(finding['message'])}")
    return len(report.findings)


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
