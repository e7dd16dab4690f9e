"""Codabench's worker reads `scores.txt` with PyYAML, so PyYAML gives the right answers here."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.formats.score_pairs import text_pairs
from codabench_operator.formats.score_values import read_number
from codabench_operator.formats.scores import read_scores
from tests.support.seeding import seeded
from tests.unit.formats.builders import run_python, tree


def numbers(document):
    return {key: float(value) for key, value in document.items() if isinstance(value, int | float)}


def read(folder, name, text):
    return read_scores(tree(folder, {name: text}), max_keys=100_000, max_key_length=128)


@pytest.mark.parametrize(
    "text",
    [
        "a: &best 0.9\nb: *best",
        "folds: [0.1, 0.2, 0.3, &last 0.4, 0.5]\na: *last",
        "base: &base {a: 1, b: 2, c: 3, d: 4}\n<<: *base\nb: 5",
        "x: &x {a: 1}\ny: &y {a: 2, b: 2}\nz: &z {<<: *y, c: 3}\n<<: [*x, *z, {d: 4, e: 5, f: 6}]",
        "{a: &best 0.9, b: *best, <<: {c: 0x10}}",
        "a: 0x1F\nb: 010\nc: 0b11\nd: 1:30\ne: 1_000.5\nf: .5\ng: +1",
        "a: on\nb: Off\nc: YES",
        "? a\n: 1\nb:\n  2",
        "%YAML 1.1\n--- !!map\na: !!float '1'\n...\n",
        "  a: 1\n  b: 2",
        "note: |\n  a: 0\n  b = 0\na: 1",
        'note: "one\nb: 0"\na: 1',
        "---\na: 1 # main\nfolds:\n- 0.1\n- 0.2\n",
        "a: 1\nwhen: 2024-01-01\nloop: &loop [*loop]",
    ],
)
def test_values_are_those_of_pyyaml(tmp_path, text):
    assert read(tmp_path, "scores.txt", text).values == numbers(yaml.safe_load(text))


_KEYS = st.text("abc :#'-=é", min_size=1, max_size=8).filter(lambda key: key != "=")
_NUMBERS = st.integers(-(10**9), 10**9) | st.floats(-1e9, 1e9) | st.booleans()
_OTHERS = st.lists(_NUMBERS, min_size=2, max_size=4) | st.dictionaries(_KEYS, _NUMBERS, max_size=3)


@seeded
@given(st.dictionaries(_KEYS, _NUMBERS | _OTHERS, min_size=1), st.sampled_from([True, False, None]))
def test_whatever_pyyaml_writes_is_read_back(document, flow):
    text = yaml.safe_dump(document, default_flow_style=flow, width=20)
    assert numbers({key: read_number(value) for key, value in text_pairs(text, lambda _: None)}) == numbers(
        document
    )


def test_mappings_that_merge_each_other_many_times_are_read(tmp_path):
    levels = "".join(f"m{n + 1}: &m{n + 1} {{<<: [*m{n}, *m{n}]}}\n" for n in range(80))
    assert read(tmp_path, "scores.txt", f"m0: &m0 {{a: 1}}\n{levels}<<: *m80").values == {"a": 1}


def test_results_for_each_case_are_not_kept_in_memory(tmp_path):
    text = "cases:\n" + "- {id: 1, dice: 0.5}\n" * 2000 + "a: 1"
    (tmp_path / "scores.txt").write_text(text)
    # It takes a process of its own, because tracemalloc also counts the threads of other tests' servers.
    measure = """
        import json, tracemalloc
        from codabench_operator.formats import yaml_mapping
        text = open("scores.txt").read()
        tracemalloc.start()
        keys = [key.value for key, _ in yaml_mapping.top_level(text)]
        print(json.dumps([keys, tracemalloc.get_traced_memory()[1]]))
    """
    keys, peak = json.loads(run_python(measure, tmp_path))
    assert keys == ["cases", "a"]
    assert peak < 10 * len(text)


def test_a_hundred_thousand_keys_are_all_read(tmp_path):
    written = {f"case{number}": 0.5 for number in range(99_999)} | {"accuracy": 1}
    assert read(tmp_path, "scores.json", json.dumps(written)) == (written, [], [])
