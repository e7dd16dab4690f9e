"""Zips and commands, as far as they need a pod. The other cases are in `tests/unit/inputs`."""

import stat

import pytest

from tests.cluster.inputs.cases import reporter, submit_all
from tests.support.specs import spec, zip_bytes
from tests.unit.formats.builders import Link, Moded, many_entries, zipped

OLDER_NAMES = "$program $ingestion_program $submission_program $input $output $tmp $predictions"
SCRIPT = "for word in a b; do echo $word $((1 + 1)) ${word}s; done > /tmp/said && python main.py $0 $@"
ARGUMENTS = """
report(arguments=sys.argv[1:], folder=os.getcwd(), missing=[
    word for word in sys.argv[1:] if word.startswith("/") and not os.path.isdir(word)
])
"""
INGESTION = """
import subprocess
def output(*words):
    return subprocess.run(words, capture_output=True, text=True).stdout
report(uid=os.getuid(), submission=tree("/app/ingested_program"), data=tree("/app/input_data"))
report(tool=output("/app/ingested_program/bin/tool"), helper=output("./helper.sh"))
Path("/app/output/prediction.txt").write_text("1")
"""
SCORER = """
report(ref=tree("/app/input/ref"), res=tree("/app/input/res"), said=Path("/tmp/said").read_text())
score(ok=1)
"""


def enclosed(files):
    return {f"private folder/{name}": content for name, content in files.items()}


@pytest.fixture(scope="module")
def runs(cluster, release, storage):
    source = storage.source
    ingestion = reporter(ARGUMENTS + INGESTION, f"./main.py {OLDER_NAMES} 'two words' && rm x > out")
    ingestion |= {
        "main.py": "#!/usr/bin/env python3\n" + ingestion["main.py"],
        "helper.sh": "#!/bin/sh\necho hi",
    }
    scorer = reporter(ARGUMENTS + SCORER, f"bash -c '{SCRIPT}' {OLDER_NAMES} $hidden $shared")
    submission = {
        "sub/模型.txt": "nested",
        "owner.txt": Moded(stat.S_IFREG | 0o600, b"mine"),
        "locked/": Moded(stat.S_IFDIR | 0o700),
        "locked/none.txt": Moded(stat.S_IFREG, b"modeless"),
        "bin/tool": "#!/bin/sh\necho tool",
        "alias.txt": Link("sub/模型.txt"),
    }
    own = {"metadata": "command: predict.sh $output", "predict.sh": "echo 7 > $1/answer.txt\n"}
    reads_answer = "score(answer=int(Path('/app/input/res/answer.txt').read_text()))"
    specs = {
        "messy": spec(
            source(zipped(enclosed(ingestion))),
            source(zipped(enclosed(scorer))),
            image=cluster.build_image("inputs-user", f"FROM {cluster.base_image}\nUSER 1234\n"),
            submission=source(zipped(submission)),
            ingestion={"inputData": source({"folder/x.csv": "1,2"})},
            scoring={"referenceData": source({"y.csv": "truth"})},
        ),
        "own": spec(None, reads_answer, submission=source(own), runSubmissionCommand=True),
        "truncated": spec(ingestion={"inputData": source(zip_bytes({"private.csv": "1,2"})[:-30])}),
        "yml": spec({"files": {"metadata.yml": "command: true"}}),
    }
    return submit_all(release, storage, specs)


@pytest.fixture(scope="module")
def seen(runs):
    """What each program of the messy Submission reported, by role."""
    assert runs["messy"].scores() == {"ok": 1}
    assert runs["messy"].status["stages"]["ingestion"]["exitCodes"] == {"ingestion": 0}
    return {role: runs["messy"].seen(role) for role in ("ingestion", "scoring")}


def test_the_notes_of_both_stages_reach_the_status(runs):
    for program in ("ingestion", "scoring"):
        assert runs["messy"].noted(f"The {program} program was zipped with its enclosing", "private folder")


def test_any_user_reads_everything(seen):
    assert seen["ingestion"]["uid"] == 1234
    assert seen["ingestion"]["data"] == {"folder/x.csv": "1,2"}
    assert seen["scoring"]["ref"] == {"y.csv": "truth"}
    for files in (seen["ingestion"]["submission"], seen["scoring"]["res"]):
        assert (files["owner.txt"], files["locked/none.txt"]) == ("mine", "modeless")


def test_scripts_run_without_their_execute_bit(seen):
    assert (seen["ingestion"]["helper"], seen["ingestion"]["tool"]) == ("hi\n", "tool\n")


def test_an_inside_link_works_in_both_programs_mounts(seen):
    assert seen["ingestion"]["submission"]["alias.txt"] == seen["scoring"]["res"]["alias.txt"] == "nested"


@pytest.mark.parametrize(
    ("role", "folders"),
    [
        ("ingestion", "input_data output output output"),
        ("scoring", "input output output input/res input/ref shared"),
    ],
)
def test_the_older_names_point_at_folders_that_exist(seen, role, folders):
    expected = [f"/app/{name}" for name in f"program program ingested_program {folders}".split()]
    assert seen[role]["arguments"][: len(expected)] == expected
    assert (seen[role]["folder"], seen[role]["missing"]) == ("/app/program", [])


def test_the_words_of_a_command_reach_the_program_unchanged(seen):
    assert seen["ingestion"]["arguments"][-6:] == ["two words", "&&", "rm", "x", ">", "out"]
    assert seen["scoring"]["said"] == "a 2 as\nb 2 bs\n"


def test_a_submissions_own_script_runs_by_its_bare_name(runs):
    assert runs["own"].scores() == {"answer": 7}


def test_a_truncated_dataset_is_the_organizers_fault(runs):
    runs["truncated"].fails("InvalidArchive", "Organizer", "The input data", "end is missing")


def test_a_metadata_file_with_a_similar_name_is_pointed_out(runs):
    words = "The ingestion program has no metadata", "'metadata.yaml' or 'metadata'"
    runs["yml"].fails("InvalidMetadata", "Organizer", *words, detail=["metadata.yml"])


@pytest.mark.long
def test_a_zip_that_exhausts_the_runners_memory_is_not_tried_again(install, storage):
    small = install(
        {"runs": {"runnerResources": {"limits": {"memory": "64Mi"}}}, "cache": {"enabled": False}}
    )
    run = small.submit(spec(ingestion={"inputData": storage.source(many_entries())}))
    assert "The input data needs more memory" in run.failure("InvalidArchive", "Organizer")
    assert not run.status.get("retries")
