"""`make chaos`: queue submissions of mixed kinds, through random faults.

The seed fixes the mix and the order of faults. What each fault hits depends on timing.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from devcluster import Cluster
from tests.chaos.faults import Faults, delete_as_host
from tests.chaos.kinds import CANARY, KINDS
from tests.support.codabench_lab import Lab, serve_codabench, task
from tests.support.release import ROOT, Release
from tests.support.storage import serve_storage
from tests.support.waiting import eventually

IN_FLIGHT = 16
SETTLING_SECONDS = 600


def _values(cluster):
    # The archive is node-local here, so the services stay on the node that is never lost.
    safe = {"nodeSelector": {"kubernetes.io/hostname": cluster.node_names[0]}}
    return {
        **dict.fromkeys(("controller", "gateway", "bridge"), safe),
        "limits": {"maxRunning": 8, "retries": 6},
        "timeouts": {"node": 5},
        "cleanup": {"afterSeconds": 0},
    }


def _storm(lab, servers, silent, count, seed, limit):
    mix, dice = random.Random(seed), random.Random(seed + 1)
    plan = mix.choices(list(KINDS), [kind.weight for kind in KINDS.values()], k=count)
    entries, applied, deck = {}, Counter(), []
    faults, give_up = Faults(lab, servers, entries, random.Random(seed + 2), silent), time.monotonic() + limit

    def goes_on():
        """Each fault comes at least once."""
        is_busy = sum(not entry.is_over for entry in entries) > IN_FLIGHT // 4
        return plan or len(applied) < len(faults.all()) or (is_busy and time.monotonic() < give_up)

    while goes_on():
        # Some submissions are kept for the last of the faults.
        kept_back = count * (len(faults.all()) - len(applied) - 1) // len(faults.all())
        while len(plan) > max(kept_back, 0) and (
            sum(not it.is_over for it in entries) < IN_FLIGHT or time.monotonic() > give_up
        ):
            kind = KINDS[name := plan.pop()]
            work = task(dialect=mix.choice(("older", "newer")), **kind.task)
            entry = lab.prepare(work, kind.files, queue=kind.queue, participant=mix.randrange(5))
            kind.prepare(entry)
            entry.send_prediction()
            entries[entry] = name
        deck = deck or dice.sample(faults.all(), len(faults.all()))
        fault = deck.pop()
        print(
            f"{sum(entry.is_over for entry in entries):4} over; {fault.__name__}", file=sys.stderr, flush=True
        )
        fault()
        applied[fault.__name__] += 1
        time.sleep(dice.uniform(2, 6))
        _cancel(entries, lambda row: row.status == "Running", mix)
        delete_as_host(lab, entries, lambda row: row.status == "Running")
    _cancel(entries, lambda row: True, mix)
    delete_as_host(lab, entries, lambda row: True)
    return entries, applied, faults


def _cancel(entries, due, dice):
    for entry, name in entries.items():
        if name == "cancelled" and not entry.is_over and due(entry.row):
            entry.cancel(task_id_lost=dice.random() < 0.3)


def _leftovers(release):
    api, ours = release.api, "codabench.org/submission"
    found = [
        it for kind in ("jobs", "pods", "persistentvolumeclaims", "secrets") for it in api.items(kind, ours)
    ]
    submissions = api.items("submissions")
    owners = {it["metadata"]["uid"] for it in submissions}
    # A Submission's own Secret of URLs lasts as long as it does.
    found = [
        it for it in found if "-tokens-" in it["metadata"]["name"] or "data" not in it or _orphan(it, owners)
    ]
    found += [
        it
        for it in submissions
        if it["metadata"].get("finalizers") or "completionTime" not in it.get("status", {})
    ]
    return [it["metadata"]["name"] for it in found]


def _orphan(body, owners):
    return not any(owner["uid"] in owners for owner in body["metadata"].get("ownerReferences", ()))


def _judge(lab, entries, faults):
    """Returns how many ended in each way, and what is wrong."""
    submissions = lab.release.api.items("submissions", "codabench.org/id")
    statuses = {it["metadata"]["labels"]["codabench.org/id"]: it.get("status", {}) for it in submissions}
    ends, wrong = Counter(), list(faults.wrong)
    for entry, name in entries.items():
        row, kind, status = entry.row, KINDS[name], statuses.get(str(entry.row.id), {})
        ends["attempts retried"] += len(status.get("retries", ()))
        if not entry.is_over:
            verdict = "stuck" if status else "lost"
        elif any(CANARY.encode() in it.body for it in row.received if it.what not in ("frame", "scores")):
            verdict = "leaked"
        elif len(row.scores) > 1:
            verdict = "scored twice"
        elif (
            row.status == kind.ends
            and kind.says in (row.details or "")
            and row.scores in ([], [("accuracy", 1)])
        ):
            verdict = f"{row.status}, as it should"
            if row.status == "Finished" and not _has_logs(entry, kind):
                was_open = entry in faults.open_when_archive_was_lost
                verdict = "Finished, without a log that the lost volume had" if was_open else "lost"
        elif (row.status, status.get("reason")) == (
            "Failed",
            "PredictionsLost",
        ) and "was deleted" in row.details:
            verdict = "Failed with PredictionsLost, as its claim was deleted"
        else:
            verdict = "wrong result"
        ends[verdict] += 1
        if verdict in ("stuck", "lost", "leaked", "scored twice", "wrong result"):
            wrong.append(
                f"{verdict}: {row.id} ({name}) {row.history} {row.details!r} {status.get('message')!r}"
            )
    heads = [f"--head={head}" for head in faults.heads]
    if (checked := lab.release.cli("audit", "--verify", *heads, check=False)).returncode:
        wrong.append((checked.stdout + checked.stderr).decode())
    return ends, wrong


def _has_logs(entry, kind):
    return entry.stored("scoring_stdout") == (b"" if kind.queue == "private" else b"scoring\n")


def main():
    parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--submissions", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=30, help="after which no more faults are made")
    options = parser.parse_args()

    cluster, began = Cluster().up(), time.monotonic()
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(ROOT / "manifests/crd.yaml"))
    with ExitStack() as stack:
        servers = stack.enter_context(
            serve_codabench(cluster, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        )
        release, site = Release(cluster, _values(cluster)), stack.enter_context(servers.site())
        private = {
            "policy": {"upload": {"logs": False, "predictions": False}},
            "brokerUrl": "",
            "brokerUrlFrom": {"secretKeyRef": {"name": "brokers", "key": "url"}},
        }
        lab = Lab(
            release.install, servers, site, {"main": {}, "private": private | {"setup": {"enabled": True}}}
        )
        url = lab.queues["private"].url(cluster.host_address)
        release.api.create("secrets", {"metadata": {"name": "brokers"}, "stringData": {"url": url}})
        silent = stack.enter_context(serve_storage(cluster))
        entries, applied, faults = _storm(
            lab, servers, silent, options.submissions, options.seed, options.minutes * 60
        )
        try:
            eventually(
                lambda: all(it.is_over for it in entries) and not _leftovers(release),
                deadline=SETTLING_SECONDS,
            )
        except AssertionError:
            print("It did not settle.", file=sys.stderr)
        ends, wrong = _judge(lab, entries, faults)
        wrong += [f"left over: {name}" for name in _leftovers(release)]
        if not wrong:
            release.remove()

    print(f"Seed {options.seed}: {len(entries)} submissions in {(time.monotonic() - began) / 60:.1f} minutes")
    print(
        f"{applied.total()} faults:", ", ".join(f"{name} {count}" for name, count in sorted(applied.items()))
    )
    print(*(f"{count:5} {end}" for end, count in ends.most_common()), *wrong, sep="\n")
    sys.exit(f"See the namespace {release.namespace}." if wrong else 0)


main()
