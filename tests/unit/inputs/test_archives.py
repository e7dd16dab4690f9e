"""Zips as people's tools make them, and the status that each leads to."""

import io
import tarfile
import zipfile

import pytest

from tests.support.specs import program_files, spec, zip_bytes
from tests.unit.formats.builders import Link, raw_zip, zipped
from tests.unit.inputs.podless import Script

MACOS = {"__MACOSX/._model.py": b"\0\5\26\7", ".DS_Store": b"\0", "data/.DS_Store": b"\0"}


class _Stream(io.BytesIO):
    def seek(self, *_):
        raise OSError


def tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("private.py"))
    return buffer.getvalue()


def enclosed(files):
    return {f"private folder/{name}": content for name, content in files.items()}


def submitted(podless, content):
    """The submission's files as ingestion sees them. The scorer must see the same."""
    assert podless.run(spec(submission=podless.source(content))).scores() == {"ok": 1}
    files, results = podless.files["ingestion"]["/app/ingested_program"], podless.files["scoring"]
    assert results["/app/input/res"] == files | {"metadata": results["/app/input/res"]["metadata"]}
    return files


def test_programs_meet_no_macos_side_files(podless):
    assert submitted(podless, {**MACOS, "owner.txt": "mine"}) == {"owner.txt": b"mine"}


def test_backslashes_become_folders(podless):
    assert submitted(podless, {"windows\\sub\\file.txt": "nested"}) == {"windows/sub/file.txt": b"nested"}


def test_names_with_spaces_accents_and_chinese_characters_are_kept(podless):
    files = dict.fromkeys(["my model.txt", "résumé.txt", "模型.txt"], b"named")
    assert submitted(podless, files) == files


def test_a_name_without_the_utf8_flag_is_read_as_codabench_reads_it(podless):
    name = "größe.txt".encode()
    podless.run(spec(None, scoring={"referenceData": podless.source(raw_zip(name, b"truth"))}))
    assert podless.files["scoring"]["/app/input/ref"] == {name.decode("cp437"): b"truth"}


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA], ids=["bzip2", "lzma"])
def test_bzip2_and_lzma_are_read(podless, method):
    assert submitted(podless, zipped({"owner.txt": "mine"}, method)) == {"owner.txt": b"mine"}


def test_a_streamed_zip64_of_many_files_is_unpacked_whole(podless):
    names = {f"many/{number}" for number in range(20_000)}
    with zipfile.ZipFile(stream := _Stream(), "w") as archive:
        for name in sorted(names):
            archive.open(name, "w", force_zip64=True).close()
    assert podless.run(spec(ingestion={"inputData": podless.source(stream.getvalue())})).scores() == {"ok": 1}
    assert podless.files["ingestion"]["/app/input_data"].keys() == names


def test_a_submissions_folder_is_kept_and_pointed_out(podless):
    submission = podless.source(enclosed({"answer.txt": "1"}))
    scorer = Script(exit_code=1, stderr="FileNotFoundError: '/app/input/res/answer.txt'")
    podless.run(spec(None, submission=submission), scoring=scorer)
    hint = "All of the submission is inside one folder"
    podless.fails("ScoringFailed", "Participant", hint, detail=["private folder"])
    assert "private folder/answer.txt" in podless.files["scoring"]["/app/input/res"]


def test_each_programs_enclosing_folder_is_stepped_into_with_a_note(podless):
    files = enclosed(program_files())
    assert podless.run(spec(podless.source(files | MACOS), podless.source(files))).scores() == {"ok": 1}
    for role in ("ingestion", "scoring"):
        assert podless.files[role]["/app/program"].keys() == program_files().keys()
        assert podless.noted(f"The {role} program was zipped with its enclosing", "private folder")


def test_a_link_that_leads_outside_is_left_out_and_named(podless):
    podless.run(
        spec(None, submission=podless.source({"private.txt": Link("/app/input/ref/truth"), "a": "1"}))
    )
    assert podless.scores()
    assert sorted(podless.files["scoring"]["/app/input/res"]) == ["a", "metadata"]
    assert podless.noted("Links that lead outside", "private.txt")


def test_an_empty_dataset_is_accepted_and_pointed_out_if_the_run_fails(podless):
    podless.run(spec(None, scoring={"referenceData": podless.source({})}), scoring=Script(exit_code=1))
    podless.fails("ScoringFailed", "Organizer", "There are no files in the reference data")


def test_a_renamed_tar_is_called_a_tar(podless):
    podless.run(spec(None, submission=podless.source(tar())))
    podless.fails("InvalidArchive", "Participant", "The submission", "tar")


def test_a_truncated_dataset_is_the_organizers_fault(podless):
    podless.run(spec(ingestion={"inputData": podless.source(zip_bytes({"private.csv": "1,2"})[:-30])}))
    podless.fails("InvalidArchive", "Organizer", "The input data", "end is missing")


def test_a_password_is_named(podless):
    podless.run(spec(None, submission=podless.source(raw_zip(b"private.txt", b"0" * 20, flags=1))))
    podless.fails("InvalidArchive", "Participant", "The submission", "password")


def test_a_zip_that_unpacks_to_too_much_is_told_the_allowance(podless):
    podless.run(spec(None, submission=podless.source({"private.bin": bytes(9 << 20)}), workspaceSize="8Mi"))
    podless.fails("DiskLimitExceeded", "Participant", "The submission", "8 MiB")


def test_files_that_do_not_fit_together_are_not_blamed_on_the_scorer(podless):
    podless.run(spec(None, submission=podless.source({"private.bin": bytes(5 << 20)}), workspaceSize="8Mi"))
    podless.fails("DiskLimitExceeded", "Participant", "together exceed", "8 MiB")
