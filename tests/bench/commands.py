"""The plugin's commands and the console's pages, as a user calls them, on a small site and a large one.

Each time is that of one call. A command's includes the start of Python and of its port-forward.
"""

import subprocess
from dataclasses import dataclass
from functools import partial

import requests

from tests.bench.history import write_backup
from tests.bench.instruments import row, seconds_taken
from tests.support.release import ROOT
from tests.support.specs import spec

SCORER = """
print("a line of the log\\n" * {lines})
Path("/app/output/detailed_results.html").write_text("<script>1</script>" + "<p>a case</p>" * {lines})
for number in range({files}):
    Path(f"/app/output/{{number}}.csv").write_text("a,b\\n" * 100)
score(accuracy=1)
"""


@dataclass
class Size:
    archived: int
    waiting: int
    data_files: int
    output_files: int
    lines: int


SMALL = Size(archived=30, waiting=3, data_files=10, output_files=3, lines=20)
LARGE = Size(archived=23_000, waiting=400, data_files=37_000, output_files=4_000, lines=700_000)


def _fill(release, storage, folder, size):
    """Returns the names of two runs that await a review."""
    release.cli("restore", write_backup(folder, size.archived))
    for number in range(size.data_files):
        (path := folder / f"data/{number % 100}/{number}").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(number))
    release.cli("data", "put", folder / "data", "scans/all")
    reviews = []
    for _ in range(2):
        destinations, _ = storage.destinations(release, "scoring.stdout", "scoringOutput", "detailedResults")
        scorer = SCORER.format(lines=size.lines, files=size.output_files)
        wanted = spec(None, scorer, scoring={"destinationsFrom": destinations}, requireApproval=True)
        reviews.append(release.submit(wanted))
        reviews[-1].reaches("AwaitingApproval")
    release.cli("pause")
    for number in range(size.waiting):
        last = release.submit(spec(), labels={"codabench.org/participant": str(number % 50)})
    last.waits("Paused")
    return reviews


def _pages(release, run):
    where = run.status["archivePath"].removeprefix("submissions/")
    pages = {
        "Rankings": "rankings",
        "One ranking": "ranking?queue=queue-1",
        "Runs, by dataset": "runs?dataset=scans",
        "Held logs": "reviews?list=held",
        "A review": f"reviews/{where}",
        "Its page as text": f"reviews/{where}/pages",
        "A search of all that leaves": f"reviews/{where}/search?text=absent",
        "Audit": "audit?since=2020-01&until=2020-02",
        "Verification": "audit/verification",
    }
    command = ["kubectl", "codabench", "ui", "-n", release.namespace]
    env = release.environment() | {"BROWSER": "true"}
    with (
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as ui,
        requests.Session() as browser,
    ):
        browser.trust_env = False
        try:
            home = browser.get(ui.stdout.readline().strip()).url.partition("?")[0]
            return {
                f"Page: {name}": seconds_taken(lambda path=path: browser.get(home + path).raise_for_status())
                for name, path in pages.items()
            }
        finally:
            ui.terminate()


def measure(release, storage, folder, size):
    folder.mkdir()
    first, second = _fill(release, storage, folder, size)
    times = _pages(release, first)
    commands = {
        "list --phase Pending": (),
        "list --held": (),
        "list --dataset scans": (),
        "audit --since 2020-01 --until 2020-02": (),
        "audit --verify": (),
        "check --dry-run": (ROOT / "examples/starter",),
        "describe": (first.name,),
        "approve --withhold log --yes": (first.name,),
        "reject --message No --yes": (second.name,),
        "erase --yes --owner-of": ("run-7",),
        "backup": (folder / "again.tar.gz",),
        "data ls": ("scans",),
        "data put --delete --yes": (folder / "data", "scans/all"),
        "data rm --yes": ("scans/all",),
    }
    for words, arguments in commands.items():
        times[f"`{words}`"] = seconds_taken(partial(release.cli, *words.split(), *arguments))
    return times


def compare(small, large):
    for name, seconds in large.items():
        row(name, f"{seconds:.1f} s", f"{small[name]:.1f} s on the small site")
