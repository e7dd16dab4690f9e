"""Zips as people's tools make them."""

import io
import stat
import tarfile
import zipfile

import pytest

from tests.cluster.inputs.cases import reporter, submit_all
from tests.support.specs import spec, zip_bytes
from tests.unit.formats.builders import Link, Moded, bzip2_bomb, raw_zip, zipped

MACOS = {"__MACOSX/._model.py": b"\0\5\26\7", ".DS_Store": b"\0", "data/.DS_Store": b"\0"}
NAMES = ["my model.txt", "résumé.txt", "模型.txt"]
UNMARKED = "größe.txt".encode()
MANY = 20_000

INGESTION = """
import subprocess
def output(*words):
    return subprocess.run(words, capture_output=True, text=True).stdout
report(uid=os.getuid(), submission=tree("/app/ingested_program"))
report(many=len(os.listdir("/app/input_data/many")))
report(tool=output("/app/ingested_program/bin/tool"), helper=output("./helper.sh"))
Path("/app/output/prediction.txt").write_text("1")
"""
SCORER = "report(ref=tree('/app/input/ref'), res=tree('/app/input/res')); score(ok=1)"


class _Stream(io.BytesIO):
    def seek(self, *_):
        raise OSError


def streamed_zip64():
    with zipfile.ZipFile(stream := _Stream(), "w") as archive:
        for number in range(MANY):
            with archive.open(f"many/{number}", "w", force_zip64=True):
                pass
    return stream.getvalue()


def tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("private.py"))
    return buffer.getvalue()


def enclosed(files):
    return {f"private folder/{name}": content for name, content in files.items()}


@pytest.fixture(scope="module")
def runs(cluster, release, storage):
    source = storage.source
    ingestion = reporter(INGESTION, "./main.py")
    ingestion |= {
        "main.py": "#!/usr/bin/env python3\n" + ingestion["main.py"],
        "helper.sh": "#!/bin/sh\necho hi",
    }
    submission = {
        **MACOS,
        **dict.fromkeys(NAMES, "named"),
        "windows\\sub\\file.txt": "nested",
        "owner.txt": Moded(stat.S_IFREG | 0o600, b"mine"),
        "locked/": Moded(stat.S_IFDIR | 0o700),
        "locked/none.txt": Moded(stat.S_IFREG, b"modeless"),
        "bin/tool": "#!/bin/sh\necho tool",
        "alias.txt": Link("windows/sub/file.txt"),
    }
    messy = spec(
        source(zipped(enclosed(ingestion) | MACOS)),
        source(zipped(enclosed(reporter(SCORER)), zipfile.ZIP_BZIP2)),
        image=cluster.build_image("inputs-user", f"FROM {cluster.base_image}\nUSER 1234\n"),
        submission=source(zipped(submission, zipfile.ZIP_LZMA)),
        ingestion={"inputData": source(streamed_zip64())},
        scoring={"referenceData": source(raw_zip(UNMARKED, b"truth"))},
    )
    reads_answer = "report(res=tree('/app/input/res')); open('/app/input/res/answer.txt')"
    specs = {
        "messy": messy,
        "folder": spec(
            None, {"files": reporter(reads_answer)}, submission=source(enclosed({"answer.txt": "1"}))
        ),
        "link": spec(None, submission=source(zipped({"private.txt": Link("/app/input/ref/truth")}))),
        "tar": spec(None, submission=source(tar())),
        "truncated": spec(ingestion={"inputData": source(zip_bytes({"private.csv": "1,2"})[:-30])}),
        "password": spec(None, submission=source(raw_zip(b"private.txt", b"0" * 20, flags=1))),
        "bomb": spec(None, submission=source({"private.bin": bytes(9 << 20)}), workspaceSize="8Mi"),
        "twice": spec(None, submission=source({"private.bin": bytes(5 << 20)}), workspaceSize="8Mi"),
    }
    return submit_all(release, storage, specs)


@pytest.fixture(scope="module")
def seen(runs):
    assert runs["messy"].scores() == {"ok": 1}
    return runs["messy"].seen("ingestion") | runs["messy"].seen("scoring")


def test_programs_meet_no_macos_side_files(seen):
    assert "owner.txt" in seen["submission"]
    assert not MACOS.keys() & {*seen["submission"], *seen["res"]}


def test_a_programs_enclosing_folder_is_stepped_into(runs):
    for program in ("ingestion", "scoring"):
        assert runs["messy"].noted(f"The {program} program was zipped with its enclosing", "private folder")


def test_a_submissions_folder_is_kept_and_pointed_out(runs):
    hint = "All of the submission is inside one folder"
    runs["folder"].fails("ScoringFailed", "Participant", hint, detail=["private folder"])
    assert "private folder/answer.txt" in runs["folder"].seen("scoring")["res"]


def test_backslashes_become_folders(seen):
    assert seen["submission"]["windows/sub/file.txt"] == "nested"


def test_names_are_those_that_codabench_gives(seen):
    assert [seen["submission"][name] for name in NAMES] == ["named"] * 3
    assert seen["ref"] == {UNMARKED.decode("cp437"): "truth"}


def test_any_user_reads_everything(seen):
    assert seen["uid"] == 1234
    for files in (seen["submission"], seen["res"]):
        assert (files["owner.txt"], files["locked/none.txt"]) == ("mine", "modeless")


def test_scripts_run_without_their_execute_bit(seen):
    assert (seen["helper"], seen["tool"]) == ("hi\n", "tool\n")


def test_an_inside_link_works(seen):
    assert seen["submission"]["alias.txt"] == seen["res"]["alias.txt"] == "nested"


def test_an_outside_link_is_named(runs):
    runs["link"].fails("InvalidArchive", "Participant", "link that leads outside", detail=["private.txt"])


def test_a_streamed_zip64_of_many_files(seen):
    assert seen["many"] == MANY


def test_a_renamed_tar(runs):
    runs["tar"].fails("InvalidArchive", "Participant", "The submission", "tar")


def test_a_truncated_dataset(runs):
    runs["truncated"].fails("InvalidArchive", "Organizer", "The input data", "end is missing")


def test_bzip2_and_lzma_are_read(seen):
    assert seen["res"]["owner.txt"] == "mine"


def test_a_password_is_named(runs):
    runs["password"].fails("InvalidArchive", "Participant", "The submission", "password")


def test_the_allowance_is_stated(runs):
    runs["bomb"].fails("DiskLimitExceeded", "Participant", "The submission", "8 MiB")


def test_files_that_do_not_fit_together_are_not_blamed_on_the_scorer(runs):
    runs["twice"].fails("DiskLimitExceeded", "Participant", "together exceed", "8 MiB")


def test_a_zip_that_exhausts_the_runners_memory_is_not_tried_again(install, storage):
    small = install({"runs": {"runnerResources": {"limits": {"memory": "128Mi"}}}})
    run = small.submit(spec(ingestion={"inputData": storage.source(bzip2_bomb(150 << 20))}))
    assert "The input data needs more memory" in run.failure("InvalidArchive", "Organizer")
    assert not run.status.get("retries")
