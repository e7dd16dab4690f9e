"""Metadata files, the commands in them, and the status that each leads to."""

import codecs

from tests.support.specs import IMAGE, spec
from tests.unit.inputs.podless import Script


def ingests(command, files=(), **changes):
    return spec({"files": {"metadata": f"command: {command}", **dict(files)}}, **changes)


def test_metadata_yaml_with_comments_is_preferred(podless):
    files = {
        "metadata": "command: false",
        "metadata.yaml": "# how to run\ndescription: It runs. \ncommand: python main.py $program  ",
    }
    assert podless.run(spec(podless.source(files))).scores() == {"ok": 1}
    assert podless.words["ingestion"] == ["python", "main.py", "/app/program"]
    assert podless.status["stages"]["ingestion"]["exitCodes"] == {"ingestion": 0}


def test_metadata_that_was_saved_on_windows_is_read(podless):
    metadata = codecs.BOM_UTF8 + b"command: python main.py $shared\r\ndescription: x\r\n"
    assert podless.run(spec(None, podless.source({"metadata": metadata}))).scores() == {"ok": 1}
    assert podless.words["scoring"] == ["python", "main.py", "/app/shared"]


def test_quotes_group_words_and_shell_syntax_stays_literal_with_a_note(podless):
    assert podless.run(ingests("python main.py 'two words' && rm x > out  ")).scores() == {"ok": 1}
    assert podless.words["ingestion"] == ["python", "main.py", "two words", "&&", "rm", "x", ">", "out"]
    assert podless.noted('bash -c "first && second > file"')


def test_a_submission_with_only_a_description_is_scored_as_results(podless):
    files = {"metadata": "description: my best try", "answer.txt": "3"}
    podless.run(spec(None, submission={"files": files}, runSubmissionCommand=True))
    assert podless.scores() == {"ok": 1}
    assert list(podless.words) == ["scoring"]
    assert podless.files["scoring"]["/app/input/res"]["answer.txt"] == b"3"


def test_a_metadata_file_with_a_similar_name_is_pointed_out(podless):
    podless.run(spec({"files": {"metadata.yml": "command: true"}}))
    words = "The ingestion program has no metadata", "'metadata.yaml' or 'metadata'"
    podless.fails("InvalidMetadata", "Organizer", *words, detail=["metadata.yml"])


def test_a_missing_space_is_reported_with_the_file_the_line_and_the_form(podless):
    podless.run(spec({"files": {"metadata": "description: x\ncommand:python private.py"}}))
    words = "'metadata' of the ingestion program", "line 2", "'command: python3 program.py'"
    podless.fails("InvalidMetadata", "Organizer", *words, detail=["private.py"])


def test_a_script_that_the_submission_lacks_is_the_participants_fault(podless):
    podless.run(ingests("$submission_program/private.sh"), ingestion=Script(exit_code=127, unstartable=True))
    podless.fails("ProgramNotStarted", "Participant", "Check its path", detail=["private.sh"])


def test_a_first_line_that_ends_in_crlf_is_named(podless):
    files = {"private.py": "#!/usr/bin/env python3\r\nprint(1)\r\n"}
    failure = Script(exit_code=127, stderr="/usr/bin/env: 'python3\\r': No such file or directory")
    podless.run(ingests("./private.py", files), ingestion=failure)
    podless.fails("ProgramNotStarted", "Organizer", IMAGE, "CRLF", detail=["private.py"])


def test_a_python_file_that_names_no_interpreter_is_told_so(podless):
    failure = Script(exit_code=2, stderr="/app/program/private.py: line 2: syntax error")
    podless.run(ingests("private.py", {"private.py": "import os\nprint(1)\n"}), ingestion=failure)
    podless.fails("ProgramNotStarted", "Organizer", IMAGE, "no #! line", detail=["private.py"])


def test_a_failed_shell_script_is_told_of_its_crlf_and_of_the_literal_shell_syntax(podless):
    files = {"private.sh": "cd /tmp\r\nprivate-tool\r\n"}
    failure = Script(exit_code=127, stderr="private.sh: line 2: $'private-tool\\r': command not found")
    podless.run(ingests("bash private.sh && true", files, ingestion={"failOnError": True}), ingestion=failure)
    words = IMAGE, "CRLF", "no shell is involved"
    podless.fails("IngestionFailed", None, *words, detail=["private-tool"])
