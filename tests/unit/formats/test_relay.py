"""The relay between an ingestion's and a scorer's copies of a shared folder."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.runner.sharing import Sharing
from codabench_operator.safefs.relay import Relay, Tree


class Shared:
    """The scorer has `res` beside the folder with the answers."""

    def __init__(self, top):
        self.output, self.res, self.answers = top / "output", top / "input/res", top / "input/ref/y"
        for folder in (self.output, self.res, self.answers.parent):
            folder.mkdir(parents=True)
        self.answers.write_text("answers")
        self.relay = Relay([(Tree(self.output, "/app/output"), Tree(self.res, "/app/input/res"))], top)

    def leaks(self):
        return [it for it in self.res.rglob("*") if not Path(os.path.realpath(it)).is_relative_to(self.res)]


@pytest.fixture
def shared(tmp_path):
    return Shared(tmp_path)


def contents(folder):
    return {it.relative_to(folder): it.is_dir() or it.read_text() for it in folder.rglob("*")}


def test_files_pass_both_ways_and_their_content_is_shared_at_once(shared):
    (shared.output / "cases/1").mkdir(parents=True)
    (shared.output / "cases/1/p").write_text("first")
    (shared.res / "request").write_text("next")
    os.mkfifo(shared.output / "pipe")
    shared.relay.catch_up()
    (shared.output / "cases/1/p").write_text("second")
    assert (shared.res / "cases/1/p").read_text() == "second"
    assert (shared.output / "request").read_text() == "next"
    assert (shared.res / "pipe").samefile(shared.output / "pipe")


def test_a_marker_arrives_after_the_work_that_it_marks(shared, monkeypatch):
    names = [f"case-{number}" for number in range(50)] + ["a marker"]
    for name in names:
        (shared.output / name).touch()
    last_case, marker = (shared.output / name for name in names[-2:])
    while marker.stat().st_ctime_ns == last_case.stat().st_ctime_ns:
        marker.touch()
    arrived, rename = [], os.rename
    monkeypatch.setattr(os, "rename", lambda old, new, **at: (arrived.append(new), rename(old, new, **at)))
    shared.relay.catch_up()
    assert (sorted(arrived), arrived[-1]) == (sorted(names), "a marker")


def test_only_a_link_that_stays_inside_arrives_and_moving_it_does_not_lead_it_out(shared):
    (shared.output / "ref").mkdir()
    (shared.output / "ref/y").write_text("a guess")
    (shared.output / "a").mkdir()
    (shared.output / "a/p").symlink_to("../ref/y")
    (shared.output / "absolute").symlink_to(shared.answers)
    shared.relay.catch_up()
    assert (shared.res / "a/p").read_text() == "a guess"

    (shared.output / "a/p").rename(shared.output / "p")
    shared.relay.catch_up()

    assert sorted(os.listdir(shared.res)) == ["a", "ref"]
    (note,) = shared.relay.notes()
    assert note.detail == "This applies to 'absolute', 'p'."


def test_a_file_that_becomes_a_link_between_two_steps_does_not_arrive(shared):
    (shared.output / "p").write_text("a guess")
    shared.relay.step()
    (shared.output / "p").unlink()
    (shared.output / "p").symlink_to("../ref/y")
    shared.relay.catch_up()
    assert os.listdir(shared.res) == []


PATHS = st.sampled_from(["a", "b", "a/a", "a/b", "b/a", "a/a/a"])
ACTIONS = {
    "write": lambda path, other: path.write_text(other.name),
    "mkdir": lambda path, _: path.mkdir(),
    "unlink": lambda path, _: path.unlink(),
    "rmtree": lambda path, _: shutil.rmtree(path),
    "move": lambda path, other: path.replace(other),
}
LINKS = ["../ref/y", "../../ref", "..", ".", "a", "../b", "/app/output/a", "/app/input/ref/y"]


def play(shared, steps):
    for action, path, other, passes in steps:
        places = [shared.output / it for it in (path, other)]
        if any(folder.is_symlink() for place in places for folder in place.parents):
            continue  # The test itself must not follow a link out of its folder.
        with suppress(OSError):
            if action in ACTIONS:
                ACTIONS[action](*places)
            else:
                (shared.output / path).symlink_to(action)
        for _ in range(passes):
            shared.relay.step()
            assert shared.leaks() == []


def steps_of(actions):
    return st.lists(st.tuples(st.sampled_from(actions), PATHS, PATHS, st.integers(0, 2)), max_size=25)


@given(steps_of(list(ACTIONS)))
def test_after_any_changes_the_scorer_has_what_ingestion_has(steps):
    with tempfile.TemporaryDirectory() as top:
        play(shared := Shared(Path(top)), steps)
        wanted = contents(shared.output)
        shared.relay.catch_up()
        assert (contents(shared.res), contents(shared.output)) == (wanted, wanted)


@given(steps_of(["mkdir", "mkdir", "move", "unlink", *LINKS]))
def test_no_link_of_the_scorers_ever_leads_outside(steps):
    with tempfile.TemporaryDirectory() as top:
        play(shared := Shared(Path(top)), steps)
        shared.relay.catch_up()
        assert shared.leaks() == []


def test_ingestion_cannot_give_the_scorer_made_up_figures(tmp_path):
    for name in ("input/res", "shared", "ingestion-output", "ingestion-shared"):
        (tmp_path / name).mkdir(parents=True)
    scorers, ingestions = tmp_path / "input/res/metadata", tmp_path / "ingestion-output/metadata"
    scorers.write_text("exitCode: 0")
    with Sharing(tmp_path, lambda: None).relaying([]):
        assert ingestions.read_text() == "exitCode: 0"
        ingestions.write_text("seconds: 0")
        ingestions.unlink()
        ingestions.write_text("seconds: 0")
    assert scorers.read_text() == "exitCode: 0"
