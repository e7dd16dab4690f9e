"""What a queue costs the API server and Codabench, and the services' memory over many runs.

Writes are the API server's own count, beside that of the last release. The waiting Submissions are on a
paused site, and a restart lasts until `status` answers. Memory is read once the runs have expired.
"""

import time

from tests.bench.instruments import api_writes, row
from tests.bench.latency import CODE, RESULT, through_queue
from tests.support.waiting import eventually

WINDOW_SECONDS = 30
SERVICES = ("controller", "gateway", "bridge")
# Finished runs must leave the cluster.
ENDURANCE_VALUES = {"cleanup": {"afterSeconds": 0, "expireAfterSeconds": 1}}
BATCH = 10


def writes_of_one(lab):
    """The operator's writes for one submission, until it is reported and archived. Conflicts count too."""
    release, found = lab.release, []
    for _ in range(5):
        before = api_writes(release)
        run = lab.run(entry := lab.submit(CODE))
        lab.scored(entry)
        run.archived()
        time.sleep(2)
        made = api_writes(release) - before
        own = [("secrets", "PATCH"), ("submissions", "PATCH")]
        own += [(it, "POST") for it in ("submissions", "secrets", "jobs", "persistentvolumeclaims")]
        found.append(sum(made[key] for key in own) + len(run.events()))
    return sorted(found)[len(found) // 2]


def writes(lab, released_lab, commit):
    ours, earlier = writes_of_one(lab), writes_of_one(released_lab)
    measured = f"{ours}, {ours / earlier:.2f}x"
    row(
        "API writes for one queue submission", measured, f"{earlier} at {commit}", "0.5x", 2 * ours <= earlier
    )


def waiting(lab, count, memory):
    release, arguments = lab.release, lab.prepare(CODE).run_args(scoring=False)
    release.cli("pause")
    entries = [lab.prepare(CODE) for _ in range(count)]
    for entry in entries:
        entry.queue.send(arguments | {"id": entry.row.id, "secret": entry.row.secret})
    pending = 'codabench_submissions{phase="Pending"}'
    eventually(lambda: release.metrics("controller")[pending] == count, deadline=3600)

    def calls():
        return sum(len(entry.row.received) for entry in entries)

    def window():
        before, called = api_writes(release), calls()
        time.sleep(WINDOW_SECONDS)
        return (api_writes(release) - before).total(), (calls() - called) / WINDOW_SECONDS

    window()  # The first hundred are told `Preparing`, and Events drain.
    entries[0].queue.revoke("None")
    made, rate = window()
    measured = f"{made} API writes in {WINDOW_SECONDS} s, {rate:.1f} calls a second"
    row(f"{count:,} waiting, after a stray revoke", measured, "", "0, and 2 calls", not made and rate <= 2)

    release.kill("controller")
    began = time.monotonic()
    eventually(lambda: release.cli("status", check=False).returncode == 0)
    seconds, peak = time.monotonic() - began, memory.megabytes["controller"]
    measured, met = f"{seconds:.1f} s, {peak:.0f} MB", seconds <= 15 and 0 < peak < 400
    row("The controller's restart with those stored", measured, "", "15 s, 400 MB", met)


def endurance(lab, count):
    def resident_after(runs):
        for _ in range(runs // BATCH):
            through_queue(lab, RESULT, BATCH, queue="withholding")
        eventually(lambda: not lab.release.api.items("submissions"))
        return [lab.release.metrics(it)["process_resident_memory_bytes"] / 1e6 for it in SERVICES]

    # The gateway's caches fill during the first half.
    halfway, at_the_end = resident_after(count // 2), resident_after(count // 2)
    for service, before, after in zip(SERVICES, halfway, at_the_end, strict=True):
        work = f"The {service}'s memory after {count:,} real runs"
        row(work, f"{after:.0f} MB", f"{before:.0f} MB at half", "+5%", after <= 1.05 * before)
