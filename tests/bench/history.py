"""Questions about a month with very many runs, put to a real gateway through its port-forward.

The runs are generated, with eight sendings each, and restored into a release.
"""

import os
import statistics
import tempfile
from datetime import timedelta
from pathlib import Path

from codabench_operator.admin_api.audit import Record, Scope, Sending
from codabench_operator.admin_api.history import Period, RunFilter, Search, UsageQuery
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.client.queries import SiteClient
from codabench_operator.errors import CliError
from codabench_operator.gateway.upkeep import backup
from tests.bench.instruments import row, seconds_taken
from tests.support.gateway import START, finished_run, open_context, write_run
from tests.support.waiting import eventually

MONTH = Period(since=START, until=START + timedelta(days=31))
SENDINGS = ("status", "status", "status", "status", "log", "log", "predictions", "scores")


def write_backup(folder, count):
    context, records = open_context(folder), []
    for number in range(count):
        created = START + timedelta(days=30) * number / count
        run = finished_run(
            f"run-{number}",
            created.replace(microsecond=0),
            queue=f"queue-{number % 3}",
            participant=str(number % 500),
            status={"scores": {"accuracy": number * 7919 % 1000 / 1000, "loss": number % 97}},
        )
        write_run(context.archive.root, run)
        for output in SENDINGS:
            sending = Sending(output=output, outcome="Sent", host="codabench.test", bytes=100, time=created)
            records.append(Record.of_sending(run, sending, created))
    context.journal.chain.append(records)
    with (file := folder / "backup.tar.gz").open("wb") as sink:
        backup.write(context.archive.root, backup.chain_sizes(context.archive.root), backup.Site(), sink)
    return file


def history(release, count):
    with tempfile.TemporaryDirectory(dir=release.cluster.kubeconfig.parent) as folder:
        file = write_backup(Path(folder), count)
        restored = seconds_taken(lambda: release.cli("restore", file))
    row(f"Restoring and indexing {count:,} runs", f"{restored:.0f} s", "")
    os.environ.update(release.environment())
    kubectl = Kubectl({"namespace": release.namespace})
    with SiteClient(kubectl) as site:
        assert site.search(Search(limit=0)).total == count
        chosen = RunFilter(queue="queue-1", participant="7", **dict(MONTH))
        pages = {
            "newest": Search(limit=200),
            "filtered": Search(filter=chosen, limit=200),
            "last by score": Search(score="accuracy", offset=count - 200, limit=200),
        }
        summaries = {
            "audit": lambda: site.audit_summary(Scope(**dict(MONTH))),
            "usage": lambda: site.usage(UsageQuery(by="participant", **dict(MONTH))),
        }
        for title, questions in (
            ("A page of 200", {name: lambda it=it: site.search(it) for name, it in pages.items()}),
            ("A month's summary", summaries),
        ):
            times = {
                name: statistics.median(seconds_taken(question) for _ in range(5))
                for name, question in questions.items()
            }
            measured = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items())
            row(f"{title} of those runs", measured, "", "1 s", max(times.values()) < 1)

    def answers():
        try:
            with SiteClient(kubectl) as site:
                return site.search(Search(limit=0)).total == count
        except CliError:
            return False

    release.kill("gateway")
    row(
        "From killing the gateway to its next page", f"{seconds_taken(lambda: eventually(answers)):.1f} s", ""
    )
