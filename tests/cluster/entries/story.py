"""A task whose placeholder has a harmless sample, and the ways to see what became of an entry to it."""

import json
import textwrap

from tests.cluster.security.hostile import code, collected
from tests.support import suppliers
from tests.support.codabench import SCORE, program
from tests.support.codabench_lab import task

SAMPLE, PRIVATE, ANSWER = "21", "4711000815", "9422001630"
SCORER_KEY = "SCORER-KEY"
CREDENTIALS = ("INDEX-PASSWORD", suppliers.HUB_TOKEN, "HUB-SIGNATURE", suppliers.SERVICE_KEY, SCORER_KEY)

_PRELUDE = f"""
    import json, os, subprocess, sys
    number = int(open("/app/input_data/number").read())
    is_real = number != {SAMPLE}
"""
_SCORERS_VIEW = f"""
    import importlib.util, os
    assert not os.path.exists("/app/packages") and not os.path.exists("/app/models")
    assert not importlib.util.find_spec("tiny") and "LLM_URL" not in os.environ
    assert os.environ.get("SCORER_KEY") in (None, {SCORER_KEY!r})
    assert ("SCORER_KEY" in os.environ) == ("JUDGE_URL" in os.environ)
"""


def marked_task(**changes):
    parts = {
        "input_data": {"site-dataset.txt": "scans", "number": SAMPLE},
        "reference_data": {"site-dataset.txt": "scans"},
        "scoring": program(_SCORERS_VIEW, SCORE),
        "dialect": "newer",
    }
    return task(**parts | changes)


def model(body="", *, files=None, **constants):
    """An entry that runs `body` with `number`, `is_real` and the hostile tools, and then predicts well."""
    text = textwrap.dedent(_PRELUDE) + code(body, **constants)
    return {"model.py": f"{text}\ndef predict(number):\n    return 2 * number\n", **(files or {})}


def reported(log):
    """What a program passed to `report`."""
    lines = [line for line in log.decode().splitlines() if "REPORT " in line]
    assert lines, log.decode()
    return json.loads(lines[0].partition("REPORT ")[2])


def open_log(entry):
    return entry.stored("prediction_stdout") + entry.stored("prediction_stderr")


def assert_nothing_left(lab, entry):
    """Neither private data nor a credential is in what Codabench got, or in what a log collector would."""
    lab.check_receipt(entry)
    bodies = [it.body for it in (*entry.row.received, *lab.site.front.uploads(entry.folder))]
    texts = [b"".join(bodies).decode(errors="replace"), *collected(lab.release).values()]
    assert not [secret for secret in (PRIVATE, ANSWER, *CREDENTIALS) for text in texts if secret in text]
    status = json.dumps(lab.run(entry).get())
    assert not [secret for secret in CREDENTIALS if secret in status]
