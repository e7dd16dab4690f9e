"""The stock worker's `.env`, from its bytes to chart values."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from codabench_operator.client.install import env_file, worker
from codabench_operator.client.install.choices import nested
from codabench_operator.config.values import Values
from codabench_operator.errors import CliError
from tests.support.release import ROOT
from tests.support.seeding import seeded
from tests.unit.install.builders import dotted

URL = "pyamqp://user:s3cret@broker.test:5672/lab"
CLEAN = f"# Connexion à la file\nBROKER_URL={URL}\n\nUSE_GPU=True\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("env") / ".env"

    def read(content, **environment):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return env_file.read(path, environment, worker.VARIABLES)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \N{NO-BREAK SPACE}\n"),
        f"export BROKER_URL=\"{URL}\"\nexport USE_GPU='True'",
        f"  BROKER_URL = {URL} # ours\n\tUSE_GPU=False\nUSE_GPU=True\n#USE_GPU=False",
    ],
)
def test_a_file_is_read_however_it_was_saved(read, content):
    assert read(content) == {"BROKER_URL": URL, "USE_GPU": "True"}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("a#b", "a#b"),
        ('"a #b"', "a #b"),
        ("pa$word$", "pa$word$"),
        ("pa$$word", "pa$word"),
        ("'pa$$word${OWN}'", "pa$$word${OWN}"),
        ("${OWN}:$OWN:$OUTER", "own:own:outer"),
        ('"${ABSENT:-other}"', "other"),
    ],
)
def test_dollars_and_hashes_mean_what_they_do_to_compose(read, written, value):
    assert read(f"OWN=own\nBROKER_URL={written}", OUTER="outer")["BROKER_URL"] == value


def test_a_name_alone_takes_the_shells_value(read):
    assert read("http_proxy\nno_proxy", http_proxy="http://a") == {"http_proxy": "http://a", "no_proxy": ""}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (f'\n\nBROKER_URL="{URL}\n', "line 3: write it as NAME=VALUE"),
        (f"A=1\r\n\r\nBROKER_URL: {URL}\r\n", "line 3: write it as NAME=VALUE"),
        (f"{URL}?ssl=1", "line 1: write it as NAME=VALUE"),
        ("BROKER_URL=pyamqp://user:\ns3cret", "line 2: write it as NAME=VALUE"),
        ("BROKER_URL=${s3cret}", "not set"),
        ("BROKER_URL=s3creté".encode("cp1252"), "line 1: it is not UTF-8"),
    ],
)
def test_a_mistake_is_named_and_not_quoted(read, content, words):
    with pytest.raises(CliError, match=words) as caught:
        read(content)
    assert "s3cret" not in str(caught.value)


@seeded
@given(st.text(st.characters(categories=("L", "N", "P", "Sm", "Sc"), exclude_characters="'\\")))
def test_single_quotes_keep_any_password(read, password):
    assert read(f"BROKER_URL='{password}' # ours\r\n") == {"BROKER_URL": password}


@seeded
@given(st.lists(st.sampled_from([*worker.VARIABLES, *"=\n\"'#$ {}|[@:1", "s3cret", "${", URL])).map("".join))
@example(f"BROKER_URL={URL}[")
def test_any_file_gives_valid_values_or_an_error_without_its_password(read, text):
    try:
        variables = read(text)
        Values.model_validate(nested(worker.translate(variables, "main").values))
        worker.checked_broker_url(variables.get("BROKER_URL", ""), "BROKER_URL")
    except CliError as error:
        message = str(error)
    else:
        message = ""
    assert "s3cret" not in message


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("BROKER_USE_SSL=True", {"queues.lab.brokerTls": True}),
        ("BROKER_USE_SSL=", {}),
        ("MAX_CACHE_DIR_SIZE_GB=2.5", {"cache.size": "2.5G"}),
        ("LOG_LEVEL=CRITICAL", {"logLevel": "error"}),
        ("COMPETITION_CONTAINER_NETWORK_DISABLED=TRUE", {"policy.network.mode": "None"}),
        ("COMPETITION_CONTAINER_NETWORK_DISABLED=False", {}),
        ("COMPETITION_CONTAINER_HTTP_PROXY=http://a:1", {"runs.proxy.http": "http://a:1"}),
        ("COMPETITION_CONTAINER_HTTPS_PROXY=http://u:s3cret@a:1", {}),
        ("https_proxy=http://a\nHTTPS_PROXY=http://b", {"proxy.https": "http://a"}),
        ("NO_PROXY=a,.b", {"proxy.noProxy": "a,.b"}),
        (
            "WORKER_BUNDLE_URL_REWRITE=http://a:1|http://b",
            {"queues.lab.urlRewrite.prefix": "http://a:1", "queues.lab.urlRewrite.replacement": "http://b"},
        ),
        ("CODALAB_IGNORE_CLEANUP_STEP=1", {"cleanup.enabled": False}),
        ("COMPUTE_WORKER_NO_CLEANUP=True", {"cleanup.enabled": False}),
        ("COMPETITION_ALLOW_IMAGE_PULL=false", {"defaults.imagePullPolicy": "Never"}),
        ("COMPETITION_ALLOW_IMAGE_PULL=True", {}),
        ("HUMAN_IN_THE_LOOP=true", {"policy.requireApproval": True}),
        ("COMPUTE_WORKER_DISABLE_LOG_UPLOAD=True", {"policy.upload.logs": False}),
        ("COMPUTE_WORKER_DISABLE_PREDICTION_UPLOAD=yes", {"policy.upload.predictions": False}),
    ],
)
def test_each_setting_becomes_its_chart_value(read, line, values):
    assert dotted(worker.translate(read(line), "lab").values) == values


def test_the_manual_lists_the_variables_that_are_read():
    table = (ROOT / "docs/run/migration.md").read_text().partition("## Settings")[2].partition("\n## ")[0]
    cells = " ".join(re.findall(r"^\| (.*?) \| ", table, re.M))
    listed = {name.upper() for name in re.findall(r"`(\w+)[`=/]", cells)}
    assert listed == {name.upper() for name in worker.VARIABLES}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("COMPUTE_WORKER_DISABLE_LOGS_UPLOAD=True", "Did you mean COMPUTE_WORKER_DISABLE_LOG_UPLOAD?"),
        ("DB_PASSWORD=s3cret", "DB_PASSWORD is not a known setting"),
        ("CONTAINER_SOCKET=s3cret", "CONTAINER_SOCKET is not needed"),
        ("BROKER_USE_SSL=False", "turns TLS on"),
        ("USE_GPU=1\nGPU_DEVICE=nvidia.com/gpu=1", "cannot pick a device"),
        ("GPU_DEVICE=nvidia.com/gpu=all", "no effect"),
        ("COMPETITION_CONTAINER_HTTP_PROXY=u:s3cret@a:1", "could read its password"),
    ],
)
def test_what_is_not_honoured_is_named(read, line, words):
    (note,) = worker.translate(read(line), "lab").notes
    assert words in note
    assert "s3cret" not in note


@pytest.mark.parametrize(
    "line",
    [
        "COMPUTE_WORKER_DISABLE_LOG_UPLOAD=Ture",
        "COMPUTE_WORKER_DISABLE_LOG_UPLOAD=no",
        "MAX_CACHE_DIR_SIZE_GB=1,5",
        "LOG_LEVEL=loud",
        "WORKER_BUNDLE_URL_REWRITE=http://a",
    ],
)
def test_a_value_that_makes_no_sense_is_refused(read, line):
    with pytest.raises(CliError, match=f"^{line.partition('=')[0]} must"):
        worker.translate(read(line), "lab")


def test_only_a_folder_with_files_is_mounted(tmp_path):
    for name in ("data/images", "reference"):
        (tmp_path / name).mkdir(parents=True)
    found = worker.translate({"HOST_DIRECTORY": f"{tmp_path}/"}, "lab")
    assert found.folders == [tmp_path / "data"]
    assert nested(found.values)["queues"]["lab"]["volumes"] == {
        "data": {"name": "worker-data", "path": "data"}
    }


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("pyamqp://<login>:<password>@broker.test:5672/", "placeholder"),
        ("pyamqp://user:s3cret#1@broker.test/lab", "%23"),
        ("pyamqp://user:1/s3cret@broker.test/lab", "%2F"),
        ("https://user:s3cret@broker.test/queues", "must look like"),
    ],
)
def test_a_broker_url_that_cannot_work_is_refused(url, words):
    with pytest.raises(CliError, match=words) as caught:
        worker.checked_broker_url(url, "BROKER_URL")
    assert "s3cret" not in str(caught.value)
