import json
import stat
from typing import NamedTuple

import pytest

from codabench_operator.formats.scores import MAX_SCORES_BYTES, read_scores
from codabench_operator.reasons import Failure, Reason
from tests.unit.formats.builders import ENCODINGS, LINE_ENDS, Link, Moded, said, tree

JSON, TEXT = "scores.json", "scores.txt"


class Read(NamedTuple):
    values: dict
    notes: list


def scores(folder, entries):
    return Read(*read_scores(tree(folder / "output", entries), max_keys=10, max_key_length=30)[:2])


def refused(folder, entries):
    with pytest.raises(Failure) as caught:
        scores(folder, entries)
    assert caught.value.reason is Reason.INVALID_SCORES
    return caught.value


@pytest.mark.parametrize("name", [JSON, TEXT])
@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_flat_json_is_read_under_either_file_name(tmp_path, name, indent):
    text = json.dumps({"a": 1, "b, c: #": -0.5, "é": " 0.25", 'q"': True, "e": 1e-7}, indent=indent)
    assert scores(tmp_path, {name: text}) == ({"a": 1, "b, c: #": -0.5, "é": 0.25, 'q"': 1, "e": 1e-7}, [])


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("end", LINE_ENDS)
@pytest.mark.parametrize(("name", "text"), [(JSON, '{\n"é": 0.5,\n"b": 1\n}'), (TEXT, "é: 0.5\n\nb=1\n")])
def test_scores_are_read_in_any_unicode_encoding_and_with_any_line_end(tmp_path, encoding, end, name, text):
    assert scores(tmp_path, {name: text.replace("\n", end).encode(encoding)}) == ({"é": 0.5, "b": 1}, [])


@pytest.mark.parametrize("separator", [": ", " : ", ":\t", "\t", "\t:\t", ":\xa0", "\uff1a"])
def test_a_colon_or_a_tab_separates_a_key_from_its_value(tmp_path, separator):
    text = f"---\n# scores\n\n  top 1{separator}1e-05  \n   'b'{separator}+.5 # best\nc{separator}\u22122"
    assert scores(tmp_path, {TEXT: text}) == ({"top 1": 1e-05, "b": 0.5, "c": -2}, [])


@pytest.mark.parametrize("separator", [":", "=", " = ", " :"])
def test_a_colon_or_an_equals_sign_needs_no_space_after_it(tmp_path, separator):
    text = f"f1{separator}0.5\nb{separator}tensor(-2., device='cuda:0')\nc: 3\n"
    assert scores(tmp_path, {TEXT: text}) == ({"f1": 0.5, "b": -2, "c": 3}, [])


@pytest.mark.parametrize(
    ("line", "key"),
    [("mAP@.5:.95: 1", "mAP@.5:.95"), ("mAP@.5:.95=1", "mAP@.5:.95"), ("k=5: 1", "k=5"), ("1:1", "1")],
)
def test_a_key_may_be_a_number_or_hold_a_separator(tmp_path, line, key):
    assert scores(tmp_path, {TEXT: line}) == ({key: 1}, [])


@pytest.mark.parametrize(
    "value",
    [
        *("np.float64(0.91)", "numpy.float32(0.91)", "[0.91]", "[[0.91]]", "(0.91,)", "[np.float64(0.91)]"),
        *("tensor(0.91)", "tensor(0.9100, device='cuda:0', grad_fn=<MeanBackward0>)", "Decimal('0.91')"),
        *("array(0.91, dtype=float32)", "tf.Tensor(0.91, shape=(), dtype=float32)"),
    ],
)
@pytest.mark.parametrize(
    ("name", "form"), [(TEXT, "a: %s"), (TEXT, "a=%s"), (TEXT, "{'a': %s}"), (JSON, '{"a": "%s"}')]
)
def test_a_wrapped_number_is_unwrapped(tmp_path, value, name, form):
    assert scores(tmp_path, {name: form % value}) == ({"a": 0.91}, [])


@pytest.mark.parametrize("value", ["array([0.91])", "tensor([0.9100], device='cuda:0')"])
def test_a_wrapped_list_is_read_on_a_line_but_not_in_a_printed_dict(tmp_path, value):
    assert scores(tmp_path, {TEXT: f"a: {value}\nb={value}"}) == ({"a": 0.91, "b": 0.91}, [])
    assert "not valid JSON" in refused(tmp_path, {TEXT: f"{{'a': {value}}}"}).message


@pytest.mark.parametrize("value", ["\n- 0.91", "\n  - 0.91", "\n  0.91", " [\n0.91\n]", " [1] 0.91"])
def test_a_list_of_one_in_yaml_or_r_gives_its_number(tmp_path, value):
    assert scores(tmp_path, {TEXT: f"a:{value}\nb: 1"}) == ({"a": 0.91, "b": 1}, [])


UNUSABLE = {
    **dict.fromkeys(["NaN", "nan", ".nan", "-Infinity", "inf", "NA", '"N/A"', "null", "None", ""], "finite"),
    **dict.fromkeys(["np.float64(nan)", "[NaN]"], "finite"),
    **dict.fromkeys(["0,91", "1,234", '"1.234,5"', "1,234.5", "1,5e-3"], "comma"),
    **dict.fromkeys(["1e10", "-12345678901", "1e999", "9" * 400], "too large"),
    "91%": "percent",
}


@pytest.mark.parametrize("value", UNUSABLE, ids=lambda value: value[:12])
@pytest.mark.parametrize(
    ("name", "alone", "among"),
    [(JSON, '{"bad": %s}', '{"bad":%s,"a":1}'), (TEXT, "bad: %s", "bad=%s\na: 1")],
    ids=["json", "text"],
)
def test_an_unusable_value_is_named(tmp_path, value, name, alone, among):
    result = scores(tmp_path, {name: among % value})
    assert result.values == {"a": 1}
    for problem in (*result.notes, refused(tmp_path, {name: alone % value})):
        assert UNUSABLE[value] in problem.message
        assert "'bad'" in problem.detail
    assert len(result.notes) == 1


@pytest.mark.parametrize("name", [JSON, TEXT])
def test_extra_keys_are_listed(tmp_path, name):
    content = {
        JSON: json.dumps({"text": "it's } fine", "list": [1, 2], "a": 1, "nested": {"a": 2, "b": [{}]}}),
        TEXT: "text: it's lr=0.1\nlist: [1,2]\na: 1\nnested:\n  a: 2\n  b:\n  - 3\n",
    }
    result = scores(tmp_path, {name: content[name]})
    assert result.values == {"a": 1}
    assert [note.detail for note in result.notes] == ["Left out: 'text', 'list', 'nested'."]


@pytest.mark.parametrize(
    "extra",
    [
        *("x: [[1 2]\n [3 4]]", "x: {\n'b': 1\n}", "x:\n- 1\n- 2", "x: |\n  b: 2", "x:\n- b: 1\n  c: 2"),
        *("x:12:30", "x: 0.5 0.6", "x: log(2)", "x: - 1", "x: []", "x=1, b=2", "x: 1 b: 2"),
        *("All done", "0.5", "0,5", "=====", "x: [0, 1)", "x: [" + "1, " * 5000 + "1]", "Finished epoch 3"),
        *("Epoch 3", "x,0.5", "x;0.5", "0.5\t0.6", "x: best: yes", '"\\ud83d": 1'),
    ],
    ids=lambda extra: extra[:20],
)
def test_nothing_else_becomes_a_score(tmp_path, extra):
    result = scores(tmp_path, {TEXT: f"{extra}\na: 1\n"})
    assert result.values == {"a": 1}
    assert len(result.notes) == 1


@pytest.mark.parametrize(
    ("entries", "words", "detail"),
    [
        ({}, "folder is empty", ""),
        ({"log": ""}, "only other files", "'log'"),
        ({"score.json": "{}", "log": ""}, "similar name", "Found 'score.json'."),
        ({"Scores.TXT": ""}, "similar name", "'Scores.TXT'"),
        ({"d/scores.json": "{}"}, "subfolder", "'d/scores.json'"),
        ({JSON: Moded(stat.S_IFIFO)}, "a pipe", ""),
        ({JSON: Link("../secret")}, "a link", ""),
    ],
)
def test_a_missing_file_is_reported_with_what_was_found_instead(tmp_path, entries, words, detail):
    tree(tmp_path, {"secret": '{"a": 1}'})
    failure = refused(tmp_path, entries)
    assert "scores.json or scores.txt in /app/output" in failure.message
    assert words in failure.message
    assert detail in failure.detail


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (JSON, "", "is empty"),
        (TEXT, "\ufeff\r\n", "is empty"),
        (JSON, "{}", "no usable score"),
        (TEXT, "0.91", "'name: 0.91'"),
        (TEXT, "a,b\n0.5,0.6", "no usable score"),
        (JSON, '{"a": 1, "b": 0.', "cut short"),
        (JSON, '{"a": 1, "b', "cut short"),
        (TEXT, "a: 1\nb: [1, 2", "cut short"),
        (JSON, "[0.91]", "not a JSON object"),
        (JSON, '{"a": 1 "b": 2}', "not valid JSON"),
        (JSON, '{"a": 1, "b"}', "no usable score"),
        (TEXT, '// scores\n{"a": 1,\n"b": 2}', "not valid JSON"),
        (JSON, '{"a": [1}}', "not valid JSON"),
        (JSON, '{"a": 1}\n{"a": 2}', "one object"),
        (JSON, b"\x80\x04\x95\x0f\0\0\0\0\0\0\0}\x94\x8c\x01a\x94G?\xe0" + bytes(range(32, 127)), "binary"),
        (JSON, '{"a": ' + "[" * 100_000, "nested too deeply"),
        (TEXT, "a: 1" + " " * MAX_SCORES_BYTES, "32 MiB"),
        (TEXT, "a: 1\n" * 100_001, "100,000 entries"),
        (TEXT, "".join(f"a{number}: 1\n" for number in range(11)), "limit of 10 scores"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_broken_file_is_named_with_what_is_wrong(tmp_path, name, content, words):
    message = refused(tmp_path, {name: content}).message
    assert name in message
    assert words in message


def test_json_is_preferred_even_when_broken(tmp_path):
    assert scores(tmp_path, {JSON: '{"a": 1}', TEXT: "a: 2\nb: 3"}) == ({"a": 1}, [])
    refused(tmp_path, {JSON: "{"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (JSON, '{"a":1,"b":1,"a":2}'),
        (TEXT, "a: 1\nb: 1\na: 2"),
        (TEXT, "a=x\nb=1\na=2"),
        (TEXT, "{a: 1, b: 1, a: 2}"),
    ],
)
def test_the_last_value_of_a_repeated_key_counts_with_a_note(tmp_path, name, text):
    result = scores(tmp_path, {name: text})
    assert result.values == {"a": 2, "b": 1}
    assert said(result.notes).endswith("its last value counts. This applies to 'a'.")


@pytest.mark.parametrize("key", ["", " ", "a\nb", "\x1b[0m", "\0", "\ud800", "k" * 31], ids=ascii)
def test_keys_are_short_printable_text(tmp_path, key):
    result = scores(tmp_path, {JSON: json.dumps({key: 1, "k" * 30: 2})})
    assert result.values == {"k" * 30: 2}
    assert said(result.notes).isprintable()
    assert len(result.notes) == 1


def test_an_inside_link_is_followed(tmp_path):
    assert scores(tmp_path, {"d/s": '{"a": 1}', JSON: Link("/app/output/d/s")}).values == {"a": 1}


def test_a_quoted_yaml_key(tmp_path):
    assert scores(tmp_path, {TEXT: "'Cohen''s: #k': 1"}).values == {"Cohen's: #k": 1}


def test_escapes_in_a_key(tmp_path):
    assert scores(tmp_path, {TEXT: '"\\xE9\\u00e9\\U0001F600\\/": 1'}).values == {"éé\U0001f600/": 1}


def test_comments_in_an_object(tmp_path):
    text = "# scores\n{ # flat\n" + "# it's a, b: c\n" * 50_000 + "a: 1, # first\nb: 2 # last\n# really\n}"
    assert scores(tmp_path, {TEXT: text}) == ({"a": 1, "b": 2}, [])


def test_a_key_that_is_not_utf8_is_not_guessed(tmp_path):
    result = scores(tmp_path, {TEXT: "précision: 1\nb: 2".encode("latin-1")})
    assert result.values == {"b": 2}
    assert "UTF-8" in result.notes[0].message


def test_aliases_are_never_expanded(tmp_path):
    levels = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}], " for n in range(60))
    assert scores(tmp_path, {TEXT: f"{{a0: &a0 [1, 2], {levels}b: 1}}"}).values == {"b": 1}


def test_endless_nesting_is_refused(tmp_path):
    refused(tmp_path, {TEXT: "{'a': 1, 'b': " + "[" * 100_000})


def test_the_limits_and_the_notes_are_for_the_keys_that_may_leave(tmp_path):
    cases = "".join(f"patient {number} with a name that is long: 0.5\n" for number in range(50))
    folder = tree(tmp_path, {TEXT: f"dice: 0.9\npatient x: nan\n{cases}"})
    found = read_scores(folder, max_keys=1, max_key_length=4, patterns=[["dice", "iou"]])
    assert (len(found.values), found.notes, found.forgiven) == (51, [], [])


@pytest.mark.parametrize(
    ("name", "content", "is_forgiven"),
    [
        (TEXT, "a: 0.75\nb: true\nc: 1e-05\nd: some text", False),
        (JSON, '{"a": 0.75, "b": false, "c": "0.5", "d": [1, 2]}', False),
        (TEXT, "{'a': 0.75}", False),
        (TEXT, "a:0.75", True),
        (TEXT, "a: np.float64(0.75)", True),
        (JSON, "{'a': 0.75}", True),
        (JSON, '{"a": 0.75, "b": NaN}', True),
        (JSON, '\ufeff{"a": 0.75}', True),
        (TEXT, "a: 0.75".encode("utf-16"), True),
    ],
)
def test_what_the_stock_worker_cannot_post_is_marked(tmp_path, name, content, is_forgiven):
    found = read_scores(tree(tmp_path, {name: content}), max_keys=10, max_key_length=30)
    assert (found.values["a"], bool(found.forgiven)) == (0.75, is_forgiven)


def test_a_wrapped_value_matters_only_to_its_own_column(tmp_path):
    folder = tree(tmp_path, {TEXT: "a: 0.9\nb: nan\nc: [0.5]"})
    assert [it.column for it in read_scores(folder, max_keys=9, max_key_length=9).forgiven] == ["b", "c"]


def test_a_bad_file_is_not_quoted_under_rules_for_the_scores(tmp_path):
    with pytest.raises(Failure) as caught:
        read_scores(
            tree(tmp_path, {JSON: '{"case 7": 0.123'}), max_keys=9, max_key_length=9, patterns=[["*"]]
        )
    assert "case 7" not in str(caught.value)
