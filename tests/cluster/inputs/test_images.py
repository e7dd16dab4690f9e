"""Competition images of every build."""

import pytest

from tests.cluster.inputs.cases import reporter, submit_all
from tests.support.registry import registry_login
from tests.support.specs import IMAGE, program, spec

# Each run finds every place clean, and then soils it.
WRITES = """
import fcntl
places = [Path(place, "mine") for place in (".", Path.home(), "/tmp")]
report(uid=os.getuid(), home=str(Path.home()), soiled=[str(place) for place in places if place.exists()])
for place in places:
    place.write_text("x")
Path("/app/output/prediction").write_text("x")
"""
LOCKS = """
for name in ("prediction", "model.py", "new.lock"):
    with open(f"/app/input/res/{name}", "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        file.write("x")
score(ok=1)
"""
READS_SETUP = "score(setup=int(os.environ['SETUP']))"
IMAGES = {
    "bare": "RUN rm /usr/local/bin/python /usr/bin/sh /usr/bin/dash /usr/bin/bash\nUSER 1234",
    "exec": 'RUN useradd --create-home --uid 1000 ada\nUSER ada\nCOPY exec /\nENTRYPOINT ["/exec"]',
    "wrapper": 'COPY wrapper /\nENTRYPOINT ["/wrapper"]',
    "deaf": "ENTRYPOINT echo welcome",
}
SCRIPTS = {
    "exec": '#!/bin/sh\nexport SETUP=1\ncd /\nexec "$@"\n',
    "wrapper": '#!/bin/bash\nset -e\nexport SETUP=2\n"$@"\nsleep 1\n',
}


@pytest.fixture(scope="module")
def images(cluster):
    built = {
        name: cluster.build_image(f"inputs-{name}", f"FROM {cluster.base_image}\n{steps}\n", SCRIPTS)
        for name, steps in IMAGES.items()
    }
    # The wrapper is pulled with a login, so that one Submission shows both.
    private = {
        "no login": cluster.publish_private(cluster.base_image),
        "wrapper": cluster.publish_private(built["wrapper"]),
    }
    return built | private | {"typo": f"{private['wrapper'].rpartition(':')[0]}:lastest"}


@pytest.fixture(scope="module")
def runs(cluster, release, storage, images):
    def writer(more=""):
        return {"files": reporter(WRITES + more, "python3 main.py")}

    script = {"metadata": "command: ./private.py", "private.py": "#!/usr/bin/env python\nprint(1)\n"}
    by_name = {"metadata": "command: run", "run": "#!/bin/sh\necho ok: 1 > /app/output/scores.txt\n"}
    secrets = [{"name": registry_login(release)}]
    specs = {
        "bare": spec(writer(), writer(LOCKS)),
        "exec": spec(writer(), writer(LOCKS + READS_SETUP)),
        "wrapper": spec("", READS_SETUP, imagePullSecrets=secrets),
        "deaf": spec(),
        "typo": spec(imagePullSecrets=secrets),
        "no login": spec(),
    }
    specs = {name: it | {"image": images[name]} for name, it in specs.items()} | {
        "python": spec(program(command="python private.py"), image=images["bare"]),
        "env python": spec({"files": script}, image=images["bare"]),
        "replaced": spec(None, {"files": by_name}, image=images["deaf"], entrypoint=["env"]),
    }
    return submit_all(release, storage, specs)


@pytest.mark.parametrize(("name", "first"), [("python", "'python'"), ("env python", "./private.py")])
def test_a_program_that_needs_python_is_told_to_write_python3(runs, images, name, first):
    runs[name].fails("ProgramNotStarted", "Organizer", images["bare"], "write python3", detail=[first])


@pytest.mark.parametrize(("name", "home"), [("exec", "/home/ada"), ("bare", "/tmp")])
def test_a_program_writes_and_locks_and_leaves_no_trace(runs, name, home):
    assert runs[name].scores()
    for role in ("ingestion", "scoring"):
        seen = runs[name].seen(role)
        assert (seen["home"], seen["soiled"]) == (home, [])


def test_an_image_needs_neither_a_shell_nor_root(runs):
    assert runs["bare"].scores() == {"ok": 1}
    assert runs["bare"].seen("scoring")["uid"] == 1234


@pytest.mark.parametrize(("name", "setup"), [("exec", 1), ("wrapper", 2)])
def test_an_entrypoint_sets_up_the_environment(runs, name, setup):
    assert runs[name].scores() == {"setup": setup}
    assert runs[name].status["stages"]["ingestion"]["exitCodes"] == {"ingestion": 0}


def test_an_entrypoint_that_ignores_its_arguments_is_named_and_can_be_replaced(runs, images):
    runs["deaf"].fails("ProgramNotStarted", "Organizer", images["deaf"], "spec.entrypoint")
    assert runs["replaced"].scores() == {"ok": 1}


@pytest.mark.parametrize(("name", "reason"), [("typo", "not found"), ("no login", "authoriz")])
def test_the_image_and_the_registrys_reason_are_named(runs, images, name, reason):
    runs[name].fails("ImagePullFailed", "Organizer", images[name], reason)


def test_a_private_image_is_pulled_with_a_login(runs):
    assert runs["wrapper"].scores() == {"setup": 2}


def run_with_node_copy(cluster, release, image, **more):
    """Runs on a node that has the plain Python image under this name, as a queue's Submission would."""
    node = cluster.node_names[0]
    on_node = {"placement": {"nodeSelector": {"kubernetes.io/hostname": node}}}
    base = f"docker.io/library/{IMAGE}"
    listing = ["ctr", "-n", "k8s.io", "images", "list", "--quiet"]
    if base not in cluster.node_run(node, listing):
        release.submit(spec(None, **on_node)).scores()
    cluster.node_run(node, ["ctr", "-n", "k8s.io", "images", "tag", "--force", base, image])
    scorer = "score(pushed=int('PUSHED' in os.environ))"
    return release.submit(spec(None, scorer, image=image, dialect="newer", **on_node, **more))


def test_a_tag_that_was_pushed_again_is_pulled_again(cluster, release):
    image = cluster.build_image("pushed-again", f"FROM {cluster.base_image}\nENV PUSHED=1\n")
    secrets = [{"name": registry_login(release)}]
    run = run_with_node_copy(cluster, release, cluster.publish_private(image), imagePullSecrets=secrets)
    assert run.scores() == {"pushed": 1}


def test_a_preloaded_image_needs_no_registry_and_costs_no_retry(cluster, release):
    run = run_with_node_copy(cluster, release, "127.0.0.1:1/preloaded:v1")
    assert run.scores() == {"pushed": 0}
    assert run.status["refreshFailed"]
    assert run.status.get("retries") is None
