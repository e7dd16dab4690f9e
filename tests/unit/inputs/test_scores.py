"""What scorers leave in /app/output, and the status that it leads to."""

from tests.support.specs import spec
from tests.unit.inputs.podless import SCORES_OK, Script

JSON = """{"count": 3, "decimal": 0.5, "quoted": "0.25", "passed": true, "listed": [0.75],
"private_nan": NaN, "private_text": "good", "private_nested": {"a": 1}}"""
USABLE_IN_JSON = {"count": 3, "decimal": 0.5, "quoted": 0.25, "passed": 1, "listed": 0.75}
TEXT = (
    "plain: 1\r\nspaced : 2\r\n\r\ntabbed:\t3\r\nsmall: 1e-05\r\n"
    "tight:4\r\nequal=5\r\nnumpy: np.float64(0.91)\r\n"
)


def scored(podless, files):
    return podless.run(spec(None), scoring=Script(files))


def test_json_gives_its_numbers_and_notes_name_the_keys_that_were_left_out(podless):
    assert scored(podless, {"scores.json": JSON}).scores() == USABLE_IN_JSON
    assert podless.noted("NaN", "private_nan")
    assert podless.noted("nested object", "'private_text', 'private_nested'")


def test_json_is_preferred_to_text(podless):
    files = {"scores.json": JSON, "scores.txt": "count: 9\nother: 9"}
    assert scored(podless, files).scores() == USABLE_IN_JSON


def test_text_is_read_in_every_ordinary_spelling(podless):
    expected = {"plain": 1, "spaced": 2, "tabbed": 3, "small": 1e-05, "tight": 4, "equal": 5, "numpy": 0.91}
    assert scored(podless, {"scores.txt": TEXT}).scores() == expected


def test_a_file_with_no_usable_score_fails_and_says_why(podless):
    scored(podless, {"scores.txt": "private_a: nan\nprivate_b: 0,5"})
    podless.fails("InvalidScores", "Organizer", "NaN", "comma", detail=["private_a", "private_b"])


def test_scores_in_a_subfolder_are_pointed_out(podless):
    scored(podless, {"private/scores.json": '{"a": 1}'})
    words = "scores.json or scores.txt in /app/output", "subfolder"
    podless.fails("InvalidScores", "Organizer", *words, detail=["private/scores.json"])


def test_a_page_is_sent(podless):
    assert scored(podless, SCORES_OK.writes | {"detailed_results.html": "<p>"}).scores() == {"ok": 1}
    assert podless.gateway.pages == [b"<p>"]


def test_an_empty_page_is_not_sent_and_is_no_failure(podless):
    assert scored(podless, SCORES_OK.writes | {"detailed_results.html": ""}).scores() == {"ok": 1}
    assert podless.gateway.pages == []
