"""What scorers leave in /app/output."""

import pytest

from tests.cluster.inputs.cases import submit_all
from tests.support.specs import spec
from tests.support.waiting import eventually

JSON = """{"count": 3, "decimal": 0.5, "quoted": "0.25", "passed": true, "listed": [0.75],
"private_nan": NaN, "private_text": "good", "private_nested": {"a": 1}}"""
TEXT = (
    "plain: 1\r\nspaced : 2\r\n\r\ntabbed:\t3\r\nsmall: 1e-05\r\n"
    "tight:4\r\nequal=5\r\nnumpy: np.float64(0.91)\r\n"
)
REWRITES_PAGE = """
page = Path("/app/output/scores.html")
page.write_text("")
page.write_text("early")
gate()
for number in range(100):
    page.write_text(f"version {number}")
"""


def writes(files, before=""):
    lines = [
        f"path = Path('/app/output', {name!r})\npath.parent.mkdir(exist_ok=True)\n"
        f"path.write_bytes({text.encode()!r})"
        for name, text in files.items()
    ]
    return spec(None, "\n".join([before, *lines]))


@pytest.fixture(scope="module")
def runs(release, storage):
    specs = {
        "json": writes({"scores.json": JSON, "scores.txt": "count: 9\nother: 9"}, REWRITES_PAGE),
        "text": writes({"scores.txt": TEXT, "detailed_results.html": ""}),
        "unusable": writes({"scores.txt": "private_a: nan\nprivate_b: 0,5"}),
        "misplaced": writes({"private/scores.json": '{"a": 1}'}),
    }
    runs = submit_all(release, storage, specs)
    runs["json"].running("scoring")
    eventually(lambda: runs["json"].uploads("detailedResults"))
    runs["json"].unblock("scoring")
    return runs


def scores(run, *keys):
    found = run.scores()
    return [found[key] for key in keys]


def test_flat_json(runs):
    assert scores(runs["json"], "count", "decimal", "quoted", "passed") == [3, 0.5, 0.25, 1]


def test_spaces_tabs_blank_lines_and_crlf(runs):
    assert scores(runs["text"], "plain", "spaced", "tabbed", "small") == [1, 2, 3, 1e-05]


def test_tight_separators(runs):
    assert scores(runs["text"], "tight", "equal") == [4, 5]


def test_a_wrapped_number(runs):
    assert scores(runs["text"], "numpy") + scores(runs["json"], "listed") == [0.91, 0.75]


def test_an_unusable_score_is_left_out_and_named(runs):
    assert "private_nan" not in runs["json"].scores()
    assert runs["json"].noted("NaN", "private_nan")


def test_no_usable_score(runs):
    runs["unusable"].fails("InvalidScores", "Organizer", "NaN", "comma", detail=["private_a", "private_b"])


def test_extra_keys_are_listed(runs):
    assert not {"private_text", "private_nested"} & runs["json"].scores().keys()
    assert runs["json"].noted("nested object", "'private_text', 'private_nested'")


def test_scores_in_a_subfolder(runs):
    words = "scores.json or scores.txt in /app/output", "subfolder"
    runs["misplaced"].fails("InvalidScores", "Organizer", *words, detail=["private/scores.json"])


def test_json_is_preferred(runs):
    assert runs["json"].scores()["count"] == 3
    assert "other" not in runs["json"].scores()


def test_the_page_is_live_and_its_last_version_stays(runs):
    runs["json"].scores()
    first, *_, last = runs["json"].uploads("detailedResults")
    assert (first, last) == (b"early", b"version 99")


def test_an_empty_page_is_no_failure(runs):
    runs["text"].scores()
    assert runs["text"].uploads("detailedResults") == []
