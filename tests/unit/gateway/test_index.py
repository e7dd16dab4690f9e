"""The index answers as the archive's folders would, and can be thrown away."""

import random
import shutil
from datetime import timedelta

import pytest

from codabench_operator.admin_api.history import RunFilter, RunSummary, Search, UsageQuery
from codabench_operator.gateway.archive.files import folder_size
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.gateway.index import run_queries
from codabench_operator.gateway.index.indexer import IndexNotReady
from codabench_operator.gateway.upkeep import retention
from tests.support.gateway import START, finished_run, write_run

HOUR = timedelta(hours=1)


async def names(context, **search):
    return [run.name for run in (await context.index.ask(run_queries.search, Search(**search))).runs]


def fill(context, *runs):
    for run in runs:
        write_run(context.archive.root, run)


async def test_the_index_and_the_plugin_filter_alike(start):
    context, pick = start(), random.Random(1).choice
    runs = [
        finished_run(
            pick("abc"),
            START + number * HOUR,
            queue=pick(["lab", "gpu", ""]),
            participant=pick("12"),
            metadata={"labels": {"team": pick("xy")}},
            status={"phase": pick(["Succeeded", "Failed", "Cancelled"])},
        )
        for number in range(60)
    ]
    fill(context, *runs)
    sizes = set()
    for _ in range(200):
        chosen = RunFilter(
            since=pick([None, START + 9 * HOUR]),
            until=pick([None, START + 50 * HOUR]),
            name=pick(["", "", "a"]),
            phases=pick([[], ["Failed"], ["Failed", "Cancelled"]]),
            queue=pick(["", "lab"]),
            participant=pick(["", "1"]),
            labels=pick([{}, {"team": "x"}, {"team": "x", "codabench.org/queue": "gpu"}]),
        )
        page = await context.index.ask(run_queries.search, Search(filter=chosen, ascending=True))
        summaries = [RunSummary.of(run, live=False) for run in runs]
        assert page.runs == list(filter(chosen.matches, summaries))
        sizes.add(page.total)
    assert len(sizes) > 10


async def test_runs_are_sorted_by_any_score_and_those_without_it_come_last(start):
    context, key = start(), 'odd "key"\'.$'
    scores = {"a": {key: 2}, "b": {}, "c": {key: -1}, "d": {key: 10}}
    fill(context, *(finished_run(name, status={"scores": it}) for name, it in scores.items()))
    assert await names(context, score=key) == ["d", "a", "c", "b"]
    assert await names(context, score=key, ascending=True, offset=1, limit=2) == ["a", "d"]


async def test_a_live_submission_replaces_its_record_but_not_its_namesake(start):
    context, live = start(), finished_run("one", START + HOUR, status={"phase": "Ingesting"})
    fill(context, finished_run("one"), live)
    live.status.phase = "Scoring"
    context.store.put(live.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False))

    async def listed():
        return [(it.phase, it.live) for it in (await context.index.ask(run_queries.search, Search())).runs]

    assert await listed() == [("Scoring", True), ("Succeeded", False)]
    context = start()  # The Submission was deleted while the gateway was down.
    assert await listed() == [("Cancelled", False), ("Succeeded", False)]


async def test_a_start_and_a_pruning_read_only_the_runs_that_are_new(start, monkeypatch):
    context = start()
    fill(context, *(finished_run(f"old-{number}") for number in range(5)))
    await context.index.update()
    fill(context, finished_run("new"))
    shutil.rmtree(context.archive.root / "submissions/old-0")
    read, runs = [], Archive.runs
    monkeypatch.setattr(Archive, "runs", lambda self, name="": read.append(name) or runs(self, name))

    context = start({"archive": {"retentionDays": 1}})
    await retention.prune(context)

    assert sorted(read) == ["new", "old-0"]
    assert sorted(await names(context)) == ["new", "old-1", "old-2", "old-3", "old-4"]
    used, outputs = folder_size(context.archive.root)
    assert (context.archive.used, context.archive.output_bytes) == (used - len("2\n"), outputs)


@pytest.mark.parametrize("damage", [b"", b"not a database" * 1000])
async def test_a_damaged_index_is_built_again(start, damage):
    fill(context := start(), finished_run("one"))
    assert await names(context) == ["one"]
    context.index.database.close()
    (context.archive.root / "index/runs.sqlite").write_bytes(damage)
    assert await names(start()) == ["one"]


@pytest.mark.parametrize("damage", [lambda file: file.write_text(""), lambda file: file.mkdir()])
async def test_one_bad_file_drops_no_other_run_and_its_own_only_while_it_cannot_be_read(start, damage):
    context, runs = start(), [finished_run(f"run-{number}") for number in range(50)]
    fill(context, *runs)
    context.store.put(runs[7].dump())
    damage(file := context.archive.folder(runs[7]) / "removed.json")
    assert len(await names(context)) == (49 if file.is_dir() else 50)
    file.rename(file.with_name("aside"))
    assert len(await names(context)) == 50


async def test_an_unreadable_record_hides_no_other(start):
    fill(context := start(), finished_run("good"))
    (write_run(context.archive.root, finished_run("bad")) / "submission.json").write_text("{")
    assert await names(context) == ["good"]


async def test_an_index_that_is_being_built_gives_no_partial_answer(start, monkeypatch):
    monkeypatch.setattr("codabench_operator.gateway.index.indexer.PATIENCE_SECONDS", 0)
    fill(context := start(), finished_run("one"))
    with pytest.raises(IndexNotReady):
        await names(context)
    await context.index.update()


async def test_hours_are_cut_at_the_ends_of_the_period(start):
    failed = {"phase": "Failed"}
    runs = finished_run("a"), finished_run("b", START + HOUR, status=failed), finished_run("c", queue="gpu")
    fill(context := start(), *runs, finished_run("d", START + HOUR, participant="10"))
    query = UsageQuery(since=START + HOUR / 2, until=START + HOUR * 1.25, by="participant")

    rows = await context.index.ask(run_queries.usage, query)

    assert [(it.queue, it.participant, it.runs, it.failed, it.cpu_hours, it.gpu_hours) for it in rows] == [
        ("gpu", "7", 0, 0, 1, 0.5),
        ("lab", "7", 1, 1, 1.5, 0.75),
        ("lab", "10", 1, 0, 0.5, 0.25),
    ]
    assert rows[0].memory_gib_hours == 0.5
