"""Submissions whose logs and outputs go to the test's storage, where they are cheap to read."""

import json

from tests.support.outcomes import assert_failed, has_note
from tests.support.release import Run, merged
from tests.support.specs import program_files
from tests.support.waiting import eventually

_OUTPUTS = {
    "ingestion": ("predictions", "submission.stdout", "submission.stderr"),
    "scoring": ("scoringOutput", "detailedResults", "scoring.stdout", "scoring.stderr"),
}

# For `Case.seen`: a program calls `report(name=value, ...)`.
REPORTING = """
def report(**facts):
    print("SEEN", json.dumps(facts), flush=True)
def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text(errors="replace") for path in files}
"""


def reporter(code, command="python main.py"):
    """The files of a program with `report` and `tree`."""
    files = program_files(code, command)
    prelude = program_files()["main.py"]
    return files | {"main.py": prelude + REPORTING + files["main.py"].removeprefix(prelude)}


class Case(Run):
    """Whatever must stay out of a public message has `private` in it."""

    def __init__(self, release, storage, spec):
        self._storage, self._paths = storage, {}
        for name, keys in _OUTPUTS.items():
            if name == "ingestion" or name in spec:
                logs = ("ingestion.stdout", "ingestion.stderr")
                destinations, paths = storage.destinations(release, *keys, *logs)
                spec = merged(spec, {name: {"destinationsFrom": destinations}})
                together = spec["ingestion"].get("duringScoring")
                self._paths = self._paths | paths if together else paths | self._paths
        super().__init__(release, release.submit(spec).name)

    def uploads(self, key):
        return [request.body for request in self._storage.asked(self._paths[key])]

    def uploaded(self, key):
        self.finished()
        return eventually(lambda: self.uploads(key), f"an upload of {key}", deadline=60)[-1]

    def seen(self, role):
        lines = self.uploaded(f"{role}.stdout").splitlines()
        facts = [json.loads(line[5:]) for line in lines if line.startswith(b"SEEN ")]
        assert facts, (self.status["message"], self.uploaded(f"{role}.stderr"))
        return {key: value for fact in facts for key, value in fact.items()}

    def fails(self, reason, fault, *words, detail=()):
        """`words` must be in the public message, `detail` in the full one alone."""
        registry = self.release.cluster.private_registry
        return assert_failed(self.finished(), reason, fault, *words, detail=detail, registry=registry)

    def noted(self, words, detail=""):
        return has_note(self.finished(), words, detail)


def submit_all(release, storage, specs):
    """All at once, so that they share the waiting."""
    return {name: Case(release, storage, spec) for name, spec in specs.items()}
