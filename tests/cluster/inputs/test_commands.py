"""Metadata files, and the commands in them."""

import codecs

import pytest

from tests.cluster.inputs.cases import reporter, submit_all
from tests.support.specs import IMAGE, spec

ARGUMENTS = """
report(arguments=sys.argv[1:], folder=os.getcwd(), missing=[
    word for word in sys.argv[1:] if word.startswith("/") and not os.path.isdir(word)
])
"""
COMMON = "$program $ingestion_program $submission_program $input $output $tmp $predictions"
SCRIPT = "for word in a b; do echo $word $((1 + 1)) ${word}s; done > /tmp/said && python main.py $0 $@"


def files(contents):
    return {"files": contents}


@pytest.fixture(scope="module")
def runs(release, storage):
    ingestion = reporter(ARGUMENTS) | {
        "metadata": "command: false",
        "metadata.yaml": f"# how to run\ndescription: It runs. \n"
        f"command: python main.py {COMMON} 'two words' && rm x > out  ",
    }
    scorer = reporter(f"{ARGUMENTS}\nreport(said=Path('/tmp/said').read_text()); score(ok=1)")
    del scorer["metadata.yaml"]
    command = f"command: bash -c '{SCRIPT}' {COMMON} $hidden $shared\r\ndescription: x\r\n"
    scorer["metadata"] = codecs.BOM_UTF8 + command.encode()
    own = {"metadata": "command: predict.sh $output", "predict.sh": "echo 7 > $1/answer.txt\n"}
    reads_answer = "score(answer=int(Path('/app/input/res/answer.txt').read_text()))"

    def ingests(command, **more):
        return spec(files({"metadata": f"command: {command}", **more}))

    specs = {
        "spelt": spec(storage.source(ingestion), storage.source(scorer)),
        "own": spec(None, reads_answer, submission=storage.source(own), runSubmissionCommand=True),
        "described": spec(
            None,
            reads_answer,
            submission=files({"metadata": "description: my best try", "answer.txt": "3"}),
            runSubmissionCommand=True,
        ),
        "yml": spec(files({"metadata.yml": "command: true"})),
        "space": spec(files({"metadata": "description: x\ncommand:python private.py"})),
        "crlf": ingests("./private.py", **{"private.py": "#!/usr/bin/env python3\r\nprint(1)\r\n"}),
        "headless": ingests("private.py", **{"private.py": "import os\nprint(1)\n"}),
        "theirs": ingests("$submission_program/private.sh"),
    }
    specs["shell"] = ingests("bash private.sh && true", **{"private.sh": "cd /tmp\r\nprivate-tool\r\n"})
    specs["shell"]["ingestion"]["failOnError"] = True
    return submit_all(release, storage, specs)


def test_a_submissions_own_script_runs_by_its_bare_name(runs):
    assert runs["own"].scores() == {"answer": 7}


def test_a_script_that_the_submission_lacks_is_the_participants_fault(runs):
    runs["theirs"].fails("ProgramNotStarted", "Participant", "Check its path", detail=["private.sh"])


def test_metadata_yaml_with_comments_is_preferred(runs):
    assert runs["spelt"].seen("ingestion")["arguments"][0] == "/app/program"
    assert runs["spelt"].status["stages"]["ingestion"]["exitCodes"] == {"ingestion": 0}


def test_metadata_saved_on_windows(runs):
    assert runs["spelt"].scores() == {"ok": 1}


def test_the_near_miss_is_named(runs):
    words = "The ingestion program has no metadata", "'metadata.yaml' or 'metadata'"
    runs["yml"].fails("InvalidMetadata", "Organizer", *words, detail=["metadata.yml"])


def test_the_file_the_line_and_the_form_are_named(runs):
    words = "'metadata' of the ingestion program", "line 2", "'command: python3 program.py'"
    runs["space"].fails("InvalidMetadata", "Organizer", *words, detail=["private.py"])


def test_a_description_is_no_command(runs):
    assert runs["described"].scores() == {"answer": 3}


@pytest.mark.parametrize(
    ("role", "folders"),
    [
        ("ingestion", "input_data output output output"),
        ("scoring", "input output output input/res input/ref shared"),
    ],
)
def test_the_older_names_point_at_folders_that_exist(runs, role, folders):
    seen = runs["spelt"].seen(role)
    expected = [f"/app/{name}" for name in f"program program ingested_program {folders}".split()]
    assert seen["arguments"][: len(expected)] == expected
    assert (seen["folder"], seen["missing"]) == ("/app/program", [])


def test_quotes_group_words_and_a_script_is_unchanged(runs):
    assert "two words" in runs["spelt"].seen("ingestion")["arguments"]
    assert runs["spelt"].seen("scoring")["said"] == "a 2 as\nb 2 bs\n"


def test_shell_syntax_stays_literal_with_a_note(runs):
    assert runs["spelt"].seen("ingestion")["arguments"][-5:] == ["&&", "rm", "x", ">", "out"]
    assert runs["spelt"].noted('bash -c "first && second > file"')


def test_a_failure_repeats_the_note(runs):
    runs["shell"].fails("IngestionFailed", "Participant", "no shell is involved")


def test_a_first_line_that_ends_in_crlf(runs):
    runs["crlf"].fails("ProgramNotStarted", "Organizer", IMAGE, "CRLF", detail=["private.py"])


def test_a_crlf_script_that_is_given_to_a_shell(runs):
    runs["shell"].fails("IngestionFailed", "Participant", IMAGE, "CRLF", detail=["private-tool"])


def test_a_python_file_that_names_no_interpreter(runs):
    runs["headless"].fails("ProgramNotStarted", "Organizer", IMAGE, "no #! line", detail=["private.py"])
