"""A zip that needs more memory than the runner has is the fault of whose zip it is."""

import threading
from unittest.mock import Mock

import pytest

from codabench_operator.formats import unzip
from codabench_operator.reasons import Failure, Reason
from codabench_operator.runner.sources import Sources
from tests.unit.formats.builders import many_entries, refused, run_python, zipped

# Fetches three sources side by side from the files NAME.given, in a container of 64 MiB.
FETCH = """
    import shutil
    from pathlib import Path
    from codabench_operator.reasons import Failure
    from codabench_operator.runner import main, sources
    sources.download = lambda _, name, target, **options: shutil.copy(f"{name}.given", target)
    source = {"cached": False, "copy": True, "files": None, "claim": False, "sha256": None}
    source |= {"keep": False, "refuse_placeholder": False}
    plan = {"takes_entry": False, "disk_limit": 1 << 30, "entry_limit": 1 << 20, "download_timeout": 1}
    plan["sources"] = {path.stem: source for path in Path().glob("*.given")}
    main.limit_memory(64 << 20)
    try:
        sources.Sources(None, plan, Path()).fetch(plan["sources"])
    except Failure as failure:
        print(type(failure).__name__, failure.reason, failure.fault, failure.message)
"""


@pytest.fixture(scope="module")
def zips():
    return {"small": zipped({"a": "1"}), "many entries": many_entries()}


def fetched(folder, zips, **kinds):
    for name in ("submission", "ingestionProgram", "inputData"):
        (folder / f"{name}.given").write_bytes(zips[kinds.get(name, "small")])
    return run_python(FETCH, folder)


def test_ordinary_zips_fit_a_small_limit(tmp_path, zips):
    assert fetched(tmp_path, zips) == ""
    assert (tmp_path / "input-data/a").read_text() == "1"


@pytest.mark.parametrize(
    ("name", "words"),
    [("submission", "Participant The submission"), ("inputData", "Organizer The input data")],
)
def test_a_zip_that_exhausts_the_memory_is_a_bad_archive(tmp_path, zips, name, words):
    printed = fetched(tmp_path, zips, **{name: "many entries"})
    assert printed.startswith(f"Failure InvalidArchive {words} needs more memory")


def test_a_shortage_that_python_reports_as_a_system_error_is_a_bad_archive_too(tmp_path, monkeypatch):
    monkeypatch.setattr(unzip, "open_zip", Mock(side_effect=SystemError("returned NULL")))
    assert "needs more memory" in refused(tmp_path, {"a": "1"}).message


@pytest.mark.parametrize("shortage", [MemoryError, SystemError])
def test_a_download_that_meets_the_shortage_does_not_hide_the_zip(tmp_path, monkeypatch, shortage):
    starved = threading.Event()

    def fetch(_, name):
        if name == "inputData":
            starved.set()
            raise shortage
        starved.wait()
        raise Failure(Reason.INVALID_ARCHIVE, "It needs more memory.")

    monkeypatch.setattr(Sources, "_fetch", fetch)
    plan = {"disk_limit": 1, "entry_limit": 1, "sources": {"inputData": {}, "submission": {}}}
    with pytest.raises(Failure) as caught:
        Sources(None, plan, tmp_path).fetch(plan["sources"])
    assert caught.value.fault == "Participant"
