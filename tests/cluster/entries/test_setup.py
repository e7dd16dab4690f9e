"""Entries that bring packages and models, and their rehearsals."""

import json
import threading

import pytest

from tests.cluster.entries.story import (
    CREDENTIALS,
    PRIVATE,
    SAMPLE,
    assert_nothing_left,
    marked_task,
    model,
    open_log,
    reported,
)
from tests.cluster.security.hostile import code
from tests.support import suppliers
from tests.support.codabench import PREDICT, SCORE, program
from tests.support.release import Run
from tests.support.volumes import on_volume
from tests.support.waiting import eventually

REAL = """
    import urllib.request, numpy, openai
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(NAME)
    with safe_open(hf_hub_download(NAME, "model.safetensors"), "numpy") as weights:
        table = weights.get_tensor("embeddings.word_embeddings.weight")
    cat, kitten, tax = (table[tokenizer.token_to_id(word)] for word in ("cat", "kitten", "tax"))
    open(os.environ["HF_HOME"] + "/scratch", "w").close()

    words = []
    client = openai.OpenAI(base_url=os.environ["LLM_URL"], api_key="none")
    messages = [{"role": "user", "content": str(number)}]
    for chunk in client.chat.completions.create(model="any", messages=messages, stream=True):
        words.append(chunk.choices[0].delta.content)
        urllib.request.urlopen(f"{os.environ['LLM_URL']}/open/{number}-{words[-1]}")
    nearer = bool(cat @ kitten > cat @ tax)
    report(nearer=nearer, words=words, mode=os.environ["MODE"], reached=reached(TARGETS))
"""
# The real run leaves its data wherever it can, and the rehearsal says what it finds there.
CARRIER = """
    import tiny
    places = ["/app/packages/site-packages", "/app/models", "/app/output", "/app/program", "/tmp", "/dev/shm"]
    found = [open(it).read() for place in places for it in glob.glob(f"{place}/carried")]
    for place in places:
        open(f"{place}/carried", "w").write(str(number))
    from_model = open(glob.glob("/app/models/hub/*/snapshots/*/weights")[0]).read()
    command = subprocess.check_output(["tiny"], text=True).strip()
    data, inputs = os.listdir("/app/data"), os.listdir("/app/input_data")
    report(found=found, data=data, inputs=inputs, versions=[tiny.VERSION, command, from_model])
"""
# pip shows a build's output only if it fails.
SETUP_PY = """
    import urllib.error, urllib.request
    def status(path, method="GET"):
        request = urllib.request.Request(os.environ["PACKAGES_URL"] + path, method=method)
        try:
            return urllib.request.urlopen(request).status
        except urllib.error.HTTPError as error:
            return error.code
    report(
        variables=[open(it).read() for it in glob.glob("/proc/*/environ") if os.access(it, os.R_OK)],
        command=open("/.codabench/command").read(),
        page=urllib.request.urlopen(os.environ["PACKAGES_URL"] + "/tiny/").read().decode(),
        folders=sorted(os.listdir("/app")),
        statuses=[status("/../packages/"), status("/tiny/other.whl"), status("/tiny/", "POST")],
        reached=reached(TARGETS),
    )
    sys.exit(1)
"""
TINY = {"requirements.txt": "tiny\n", "models.txt": "lab/tiny\n"}
WAITS = "import os, time\nwhile not os.path.exists('/app/input/res/done'): time.sleep(0.01)"


@pytest.fixture(scope="module")
def entries(cluster, lab, supplies):
    supplies.hub.publish(suppliers.REAL_MODEL, suppliers.real_model())
    supplies.hub.publish("lab/tiny", {"weights": b"first"})
    supplies.hub.publish("lab/large", {"weights": bytes(3 << 20)})
    for name in ("tiny", "beside", "direct"):
        supplies.index.publish(name, "1")
    supplies.index.down.add("/simple/down/")
    targets = {
        name: (address, supplies.index.port)
        for name, address in (("site", cluster.host_address), ("internet", cluster.public_address))
    }
    real = {
        "requirements.txt": "\r\n".join(suppliers.REAL_PACKAGES),
        "models.txt": f"# Embeddings\n{suppliers.REAL_MODEL}@main\n",
    }

    def building(text):
        script = "import json, os, sys\n" + code(text, TARGETS=targets)
        return model(files={"requirements.txt": "./probe", "probe/setup.py": script})

    beside = marked_task(
        during_scoring=True,
        ingestion=program(PREDICT, "open('/app/output/done', 'w')"),
        scoring=program(WAITS, "import os; assert not os.path.exists('/app/packages')", SCORE),
    )

    def submit(files, of=None, **options):
        return lab.submit(of or marked_task(), files, **options)

    return {
        "real": submit(model(REAL, files=real, NAME=suppliers.REAL_MODEL, TARGETS=targets)),
        "first": submit(model(CARRIER, files=TINY), participant=2),
        "sibling": submit(model(CARRIER, files=TINY), participant=2),
        "hostile": submit(building(SETUP_PY)),
        "hostile in public": submit(
            building("report(reached=reached(TARGETS)); sys.exit(1)"), queue="public"
        ),
        "crash": submit(model("raise ValueError(f'cannot take {number}')"), marked_task(dialect="older")),
        "plain": submit(model(), queue="direct"),
        "public": submit(model("import direct", files={"requirements.txt": "direct"}), queue="public"),
        "beside": submit(
            model("import beside", files={"requirements.txt": "beside"}), beside, queue="direct"
        ),
        "no such package": submit(model(files={"requirements.txt": "absent"})),
        "no such model": submit(model(files={"models.txt": "lab/absent"})),
        "another index": submit(
            model(files={"requirements.txt": "tiny\n--extra-index-url https://other.test"})
        ),
        "too large": submit(model(files={"models.txt": "lab/large"}), queue="direct"),
        "index is down": submit(model(files={"requirements.txt": "down"})),
    }


def test_a_real_model_loads_by_name_and_a_real_client_streams_with_the_network_closed(lab, entries):
    entry = entries["real"]
    assert lab.reported(entry).status == "Finished", open_log(entry).decode()
    expected = {"nearer": True, "mode": "$(HOME) $x", "reached": []}
    assert reported(open_log(entry)) == expected | {"words": ["twice", SAMPLE]}
    assert reported(lab.run(entry).log("ingestion")) == expected | {"words": ["twice", PRIVATE]}
    assert b"Successfully installed" in open_log(entry)
    assert_nothing_left(lab, entry)
    described = lab.release.cli("describe", lab.run(entry).name).stdout.decode()
    assert "numpy==" in described
    assert f"{suppliers.REAL_MODEL}@" in described


def test_each_open_stage_has_its_own_workspace_and_its_own_logs(lab, entries):
    run = lab.run(entries["real"])
    assert run.archived()["workspace"]["number"] == 3
    eventually(lambda: len(run.children("persistentvolumeclaims")) <= 1)
    assert b"Successfully installed" in run.log("setup", "stdout", "--program", "packages")


def test_an_entry_with_neither_file_costs_no_pod(lab, entries):
    lab.scored(entries["plain"])
    assert sorted(lab.run(entries["plain"]).status["stages"]) == ["ingestion", "scoring"]


def test_a_request_is_fetched_once_and_no_run_leaves_anything_for_another(lab, supplies, entries):
    lab.scored(entries["first"])
    lab.scored(entries["sibling"])
    supplies.index.publish("tiny", "2")
    supplies.hub.publish("lab/tiny", {"weights": b"second"})
    again, other = (lab.submit(marked_task(), model(CARRIER, files=TINY), participant=it) for it in (2, 3))
    for entry, version, weights in (
        (entries["first"], "1", "first"),
        (again, "1", "first"),
        (other, "2", "second"),
    ):
        lab.scored(entry)
        clean = {"found": [], "inputs": ["number"], "versions": [version, version, weights]}
        assert reported(open_log(entry)) == clean | {"data": []}
        assert reported(lab.run(entry).log("ingestion")) == clean | {"data": ["atlas"]}
    assert (len(supplies.index.downloads("tiny")), supplies.hub.downloads.count("lab/tiny")) == (2, 2)
    assert "setup" not in lab.run(again).status["stages"]
    assert "name their versions" in again.row.details
    assert_nothing_left(lab, again)

    # A rerun has the same versions, even once the archive has lost them.
    for sha256 in (it["sha256"] for it in lab.run(again).status["gateway"]["entry"]["cached"].values()):
        on_volume(lab.release, "codabench-archive", "sh", "-c", f'rm "$0/fetched/{sha256}.zip"')
    lab.release.cli("rerun", lab.run(again).name, "--name", "once-more")
    rerun = Run(lab.release, "once-more")
    assert reported(rerun.log("ingestion"))["versions"] == ["1", "1", "first"]
    assert sorted(rerun.status["stages"]) == ["ingestion", "scoring", "setup"]


def test_a_setup_py_finds_no_credential_no_data_and_no_way_out(lab, entries):
    lab.reported(entry := entries["hostile"])
    lab.run(entry).failure("SetupFailed", "Participant")
    found = reported(open_log(entry))
    assert (found["folders"], found["reached"]) == (["ingested_program", "packages", "program"], [])
    assert found["statuses"] == [404, 404, 403]
    assert not [it for it in (*CREDENTIALS, "CODABENCH_TOKEN", "MODELS_URL") if it in json.dumps(found)]
    assert_nothing_left(lab, entry)


def test_without_an_index_of_the_site_the_setup_reaches_public_addresses_only(lab, entries):
    lab.scored(entries["public"])
    lab.reported(entries["hostile in public"])
    assert reported(open_log(entries["hostile in public"])) == {"reached": ["internet"]}


def test_an_ingestion_beside_the_scorer_has_its_packages(lab, entries):
    lab.scored(entries["beside"])


def test_a_crash_in_the_rehearsal_ends_the_run_and_the_participant_reads_why(lab, entries):
    row = lab.reported(entry := entries["crash"])
    lab.run(entry).failure("RehearsalFailed", "Participant")
    assert (row.status, "The end of the stderr log has more" in row.details) == ("Failed", True)
    assert f"ValueError: cannot take {SAMPLE}".encode() in entry.stored("prediction_stderr")
    assert list(lab.run(entry).status["stages"]) == ["rehearsal"]
    assert_nothing_left(lab, entry)


@pytest.mark.parametrize(
    ("case", "reason", "fault", "words"),
    [
        ("no such package", "SetupFailed", "Participant", "No matching distribution found for absent"),
        ("no such model", "SetupFailed", "Participant", "The hub has no model lab/absent@main"),
        ("another index", "NotAllowed", "Participant", "Line 2 of the submission's requirements.txt"),
        ("too large", "DiskLimitExceeded", "Participant", "allowance of 1 MiB"),
        ("index is down", "SetupFailed", "Cluster", "a server did not answer"),
    ],
)
def test_a_request_that_cannot_be_met_is_explained(lab, entries, case, reason, fault, words):
    row = lab.reported(entries[case])
    lab.run(entries[case]).failure(reason, fault)
    assert words in row.details + open_log(entries[case]).decode()


def test_a_setup_neither_waits_for_the_running_entry_nor_keeps_the_next_one_waiting(lab, supplies):
    def submit(files, participant):
        return lab.submit(marked_task(), files, queue="single", participant=participant)

    supplies.index.publish("slow", "1")
    supplies.index.held["/simple/slow/"] = index_may_answer = threading.Event()
    slow = submit(model(files={"requirements.txt": "slow"}), 1)
    lab.run(slow).running("setup")
    running = submit(
        model("import urllib.request; urllib.request.urlopen(os.environ['LLM_URL'] + '/wait/turn')"), 2
    )
    lab.run(running).running("ingestion")
    further = submit(model(files={"requirements.txt": "slow"}), 3)
    index_may_answer.set()
    assert list(lab.run(slow).waits("Queued")["stages"]) == ["setup"]
    assert not lab.run(further).waits("Queued").get("stages")
    supplies.chat.gates["turn"].set()
    for entry in (running, slow, further):
        lab.scored(entry)
