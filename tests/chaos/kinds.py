"""The submissions in the mix, and how each must end whatever happens on the way."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support.codabench import MODEL, PREDICT, RESULT, SCORE, program
from tests.support.specs import zip_bytes
from tests.support.suppliers import wheel

CANARY = "hidden5f3a9"
"""Programs write it, so no status text may hold it."""

SLOW = "import time; time.sleep(4)"
AWAIT_ANSWER = "import os, time\nwhile not os.path.exists('/app/shared/done'): time.sleep(0.05)"
LEAVES_TEXT = f"json.dump({{'accuracy': 1, '{CANARY}': 'text'}}, open('/app/output/scores.json', 'w'))"

_WHEEL, _CONTENT = wheel("tiny", "1")
WITH_PACKAGE = zip_bytes(
    {"model.py": "import tiny\n" + MODEL["model.py"], "requirements.txt": _WHEEL, _WHEEL: _CONTENT}
)


@dataclass(frozen=True)
class Kind:
    weight: int
    ends: str = "Finished"
    says: str = ""
    files: object = field(default_factory=lambda: MODEL)
    task: dict = field(default_factory=dict)
    queue: str = "main"
    prepare: Callable = lambda entry: None
    """What is done to it before its message is sent."""


def _refuse_uploads(entry):
    entry.site.front.refused |= {entry.folder + key for key in ("prediction_result", "scoring_result")}


KINDS = {
    "code": Kind(5),
    "slow code": Kind(3, task={"ingestion": program(SLOW, PREDICT), "scoring": program(SLOW, SCORE)}),
    "results": Kind(3, files=RESULT, task={"ingestion": None, "input_data": None}),
    "during scoring": Kind(
        2,
        task={
            "during_scoring": True,
            "ingestion": program(PREDICT, "open('/app/shared/done', 'w')"),
            "scoring": program(AWAIT_ANSWER, SCORE),
        },
    ),
    "uploads off": Kind(2, queue="private"),
    "own package": Kind(2, files=WITH_PACKAGE, queue="private"),
    "crash": Kind(
        1, "Failed", "ingestion program exited", files={"model.py": f"raise ValueError('{CANARY}')"}
    ),
    "key left out": Kind(1, says="left out", task={"scoring": program(SCORE, LEAVES_TEXT)}),
    "uploads refused": Kind(1, says="Could not upload", prepare=_refuse_uploads),
    "deleted by the host": Kind(
        1, "Failed", "stopped this run", task={"ingestion": program("import time; time.sleep(999)")}
    ),
    "too slow": Kind(
        1,
        "Failed",
        "time limit",
        task={"ingestion": program("import time; time.sleep(999)"), "time_limit": 2},
    ),
    "bad zip": Kind(1, "Failed", "submission", files=b"not a zip"),
    "cancelled": Kind(1, "Cancelled", task={"ingestion": program("import time; time.sleep(999)")}),
}
