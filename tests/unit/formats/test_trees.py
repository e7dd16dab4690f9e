import errno
import os
import stat

import pytest

from codabench_operator.formats.zip_writer import pack
from codabench_operator.reasons import Failure, Reason
from codabench_operator.safefs import descriptors, trees
from codabench_operator.safefs.mirror import mirror
from codabench_operator.safefs.walk import walk
from tests.unit.formats.builders import Link, Moded, listing, mode_of, run_python, said, tree

OUTPUT = "/app/output"
PIPE = Moded(stat.S_IFIFO | 0o666)
both_ways = pytest.mark.parametrize("link", [True, False])


def mirrored(folder, entries, *, link=True, name="source"):
    source = tree(folder / name, entries)
    return mirror(source, tree(folder / "target", {}), mounted_at=OUTPUT, link=link)


@both_ways
def test_mirror_opens_modes_and_drops_set_uid(tmp_path, link):
    entries = {"d/a": Moded(0o600, b"1"), "run": Moded(0o6700, b"2"), "empty/": ""}
    assert mirrored(tmp_path, entries, link=link) == []
    target = tmp_path / "target"
    assert listing(target) == {"d/a": b"1", "run": b"2"}
    assert [mode_of(target / name) for name in ("d", "empty", "run", "d/a")] == [0o777, 0o777, 0o777, 0o666]
    assert (target / "d/a").samefile(tmp_path / "source/d/a") == link


def test_mirror_copies_where_links_are_refused(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EXDEV, "another file system")

    monkeypatch.setattr(os, "link", refuse)
    mirrored(tmp_path, {"a": "1"})
    assert listing(tmp_path / "target") == {"a": b"1"}


@both_ways
def test_the_first_tree_wins_and_no_link_is_written_through(tmp_path, link):
    first = {"metadata": b"new", "d/a": b"1", "l": Link("d"), "m": Link("d/a"), "f": b"1"}
    mirrored(tmp_path, first, link=link)
    second = {"metadata": "old", "d/b": "2", "l/c": "2", "m": "2", "f/g": "2", "d/a": Link("b")}
    mirrored(tmp_path, second, link=link, name="second")
    assert listing(tmp_path / "target") == first | {"d/b": b"2"}


@pytest.mark.parametrize("text", ["../a", "/app/output/a", "../../output/a", "//app/./output/d/../a", "../l"])
def test_mirror_keeps_inside_links_working(tmp_path, text):
    assert mirrored(tmp_path, {"a": "1", "l": Link("a"), "d/x": Link(text)}) == []
    assert os.readlink(tmp_path / "target/d/x") == "../a"


@pytest.mark.parametrize(
    "entry",
    [
        PIPE,
        Moded(stat.S_IFSOCK | 0o666),
        *map(
            Link, ["gone", "bad", "a/b", "..", "../input/ref", "/app/output2/a", "/app/output/../input", "/"]
        ),
    ],
    ids=str,
)
def test_mirror_leaves_out_what_leads_nowhere_or_outside(tmp_path, entry):
    (note,) = mirrored(tmp_path, {"a": "1", "bad": entry})
    assert note.detail == "This applies to 'bad'."
    assert listing(tmp_path / "target") == {"a": b"1"}


@pytest.mark.parametrize("order", [1, -1])
def test_two_trees_cannot_combine_into_an_escape(tmp_path, order):
    tree(tmp_path, {"ref/labels": "secret"})
    pair = [{"x": Link("d/../ref/labels"), "d/": "", "ref/labels": "decoy"}, {"d": Link(".")}]
    for number, entries in enumerate(pair[::order]):
        mirrored(tmp_path, entries, name=f"source{number}")
    assert (tmp_path / "target/x").read_text() == "decoy"


def test_copying_does_not_multiply_holes_or_hard_links(tmp_path):
    source = tree(tmp_path / "source", {"a": os.urandom(200_000)})
    for number in range(20):
        os.link(source / "a", source / f"a{number}")
    with open(source / "sparse", "wb") as file:
        file.seek(1 << 30)
        file.write(b"middle")
        file.truncate(1 << 32)
    mirrored(tmp_path, {}, link=False)
    target = tmp_path / "target"
    assert trees.disk_usage([target]).size < 1 << 20
    assert trees.fingerprint(target) == trees.fingerprint(source)
    with open(target / "sparse", "rb") as file:
        assert os.pread(file.fileno(), 8, (1 << 30) - 1) == b"\0middle\0"


@pytest.mark.parametrize("action", ["link", "copy", "pack"])
@pytest.mark.parametrize("replacement", [Link("../ref/labels"), Link("../ref"), PIPE], ids=str)
@pytest.mark.parametrize("victim", ["file", "folder"])
def test_an_entry_swapped_after_it_was_listed_is_not_followed(
    tmp_path, monkeypatch, action, replacement, victim
):
    tree(tmp_path, {"ref/labels": Moded(0o600, b"secret"), "target/": ""})
    source = tree(tmp_path / "source", {"file": "1", "folder/labels": "1"})

    def look_then_swap(folder, name):
        info = descriptors.look(folder, name)
        if name == victim and not (tmp_path / "moved").exists():
            (source / victim).rename(tmp_path / "moved")
            tree(source, {victim: replacement})
        return info

    monkeypatch.setattr("codabench_operator.safefs.walk.look", look_then_swap)
    if action == "pack":
        notes = pack(source, tmp_path / "target/out.zip", mounted_at=OUTPUT)
    else:
        notes = mirrored(tmp_path, {}, link=action == "link")
    assert f"'{victim}'" in said(notes)
    assert not any(b"secret" in content for content in listing(tmp_path / "target").values())
    assert mode_of(tmp_path / "ref/labels") == 0o600


def test_a_folder_moved_during_a_walk_does_not_lead_out(tmp_path):
    tree(tmp_path, {"a/secret": "", "b/secret": ""})
    source = tree(tmp_path / "source", {"d/a/file": "", "d/b/file": ""})
    seen = []
    for node in walk(source):
        seen.append(node.name)
        if node.name == "file" and not (tmp_path / "moved").exists():
            (source / node.path).parent.rename(tmp_path / "moved")
    assert sorted(seen) == ["a", "b", "d", "file", "file"]


def test_a_very_deep_tree(tmp_path, monkeypatch):
    source = tree(tmp_path / "source", {"a": "1"})
    fd = os.open(source, os.O_RDONLY)
    for _ in range(2500):
        os.mkdir("d", dir_fd=fd)
        with descriptors.closing(fd):
            fd = os.open("d", os.O_RDONLY, dir_fd=fd)
    os.close(fd)
    try:
        assert trees.disk_usage([source]).entries == 2501
        assert "levels deep" in said(mirrored(tmp_path, {}))
        assert "levels deep" in said(pack(source, tmp_path / "out.zip", mounted_at=OUTPUT))
        with pytest.raises(Failure, match="levels deep"):
            trees.check_links(source, what="the data")
        monkeypatch.setattr(trees, "MAX_MEASURED_DEPTH", 2000)
        assert trees.disk_usage([source]).size == trees.UNMEASURABLE
    finally:
        trees.clear(source)
    assert os.listdir(source) == []


def test_files_that_a_program_of_our_own_uid_locked(tmp_path):
    tmp_path.chmod(0o777)
    code = """
        import os, tempfile, zipfile, encodings.cp437
        from pathlib import Path
        from codabench_operator.formats import zip_writer
        from codabench_operator.safefs.mirror import mirror
        from codabench_operator.safefs import trees
        if os.geteuid() == 0:
            os.setuid(65534)
        source, target = Path("source"), Path("target")
        (source / "d/e").mkdir(parents=True)
        (source / "d/e/a").write_text("1")
        target.mkdir()
        def locked():
            for path, mode in (("d/e/a", 0), ("d/e", 0o400), ("d", 0), ("", 0)):
                (source / path).chmod(mode)
            return source
        assert trees.disk_usage([locked()]).entries == 3
        os.close(os.open(source / "d/e", os.O_RDONLY))
        assert trees.open_inside(locked(), "d/e/a", mounted_at="/app").read() == b"1"
        assert zip_writer.pack(locked(), Path("out.zip"), mounted_at="/app") == []
        assert zipfile.ZipFile("out.zip").read("d/e/a") == b"1"
        assert mirror(locked(), target, mounted_at="/app", link=True) == []
        assert (target / "d/e/a").read_text() == "1"
        trees.clear(locked())
        assert os.listdir(source) == []
    """
    run_python(code, tmp_path)


def test_check_links_accepts_inside_and_dangling_links(tmp_path):
    trees.check_links(tree(tmp_path, {"a": "1", "d/l": Link("../a"), "m": Link("gone")}), what="the data")


@pytest.mark.parametrize("text", ["/etc", "..", "here/..", "bad", "d/../" * 300 + ".."], ids=lambda t: t[:9])
def test_check_links_refuses_the_rest(tmp_path, text):
    with pytest.raises(Failure) as caught:
        trees.check_links(tree(tmp_path, {"here": Link("."), "d/": "", "bad": Link(text)}), what="the data")
    assert (caught.value.reason, caught.value.detail) == (Reason.INVALID_ARCHIVE, "See 'bad'.")


def test_disk_usage_counts_hard_links_once_and_follows_no_link(tmp_path):
    tree(tmp_path, {"one/a": os.urandom(1 << 20), "big": os.urandom(1 << 20), "two/l": Link("../big")})
    os.link(tmp_path / "one/a", tmp_path / "two/a")
    usage = trees.disk_usage(tmp_path / name for name in ("one", "two", "absent"))
    assert usage.entries == 3
    assert 1 << 20 <= usage.size < 1.1 * (1 << 20)


def test_fingerprint_follows_names_sizes_and_times_only(tmp_path):
    file = tree(tmp_path, {"d/a": "1"}) / "d/a"
    os.utime(file, (5, 5))
    prints = [trees.fingerprint(tmp_path)]
    file.chmod(0o777)
    assert trees.fingerprint(tmp_path) == prints[0]
    for change in (
        lambda: (file.write_text("22"), os.utime(file, (5, 5))),
        lambda: os.utime(file, (6, 6)),
        lambda: file.rename(tmp_path / "a"),
    ):
        change()
        prints.append(trees.fingerprint(tmp_path))
    assert len(set(prints)) == 4


def test_clear_keeps_the_folder_and_what_links_point_at(tmp_path):
    tree(tmp_path, {"ref/labels": "1", "out/l": Link("../ref"), "out/d/pipe": PIPE, "out/d/e/a": "1"})
    trees.clear(tmp_path / "out")
    assert os.listdir(tmp_path / "out") == []
    assert listing(tmp_path) == {"ref/labels": b"1"}


def test_open_inside_opens_only_regular_files_of_the_tree(tmp_path):
    tree(tmp_path, {"secret": "2"})
    out = tree(tmp_path / "out", {"d/a": "1", "in": Link("/app/output/d"), "up": Link(".."), "pipe": PIPE})
    with trees.open_inside(out, "in/a", mounted_at=OUTPUT) as file:
        assert file.read() == b"1"
    for name in ("up/secret", "../secret", str(tmp_path / "secret"), "pipe", "d", "", "no", "\0", "x" * 300):
        assert trees.open_inside(out, name, mounted_at=OUTPUT) is None


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({}, None),
        ({"detailed_results.html": ""}, None),
        ({"a.html": "1", "detailed_results.html": "1"}, "detailed_results.html"),
        ({"detailed_results.html": "", "a.html": "", "z.html": "1", "scores.html": "1"}, "scores.html"),
        ({"a.html": PIPE, "b.html/c.html": "1", "detailed_results.html": Link("../page")}, None),
    ],
)
def test_the_page_to_show_is_a_regular_html_file_that_is_not_empty(tmp_path, entries, expected):
    tree(tmp_path, {"page": "1"})
    assert trees.detailed_results(tree(tmp_path / "out", entries)) == expected
