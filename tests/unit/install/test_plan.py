"""What a second run of `install` keeps, changes and names."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from codabench_operator.client.install import plan as plans
from codabench_operator.client.install.choices import leaves, nested
from codabench_operator.client.install.state import State
from codabench_operator.client.install.values_file import ValuesFile
from codabench_operator.errors import CliError
from tests.support.seeding import seeded
from tests.unit.install.builders import GPU, dotted, node, survey

URL = "pyamqp://user:s3cret@broker.test/lab"
NO_LOGS = {"COMPUTE_WORKER_DISABLE_LOG_UPLOAD": "True"}
CPU = "defaults.ingestion.resources.requests.cpu"


class Host:
    """Makes plans one after another, each from the file and the state that the last one would leave."""

    def __init__(self, path):
        self.path, self.state, self.survey = path, State(), survey(node(gpus=1))

    def install(self, variables=None, url=URL, image="operator:1"):
        request = plans.Request(variables, url, image)
        plan = self.plan = plans.make(ValuesFile(self.path), self.state, self.survey, request)
        plan.file.save()
        plan.record.release = nested(values := plan.file.values())
        self.state = State(values=values | plan.hidden, secrets=plan.secrets, record=plan.record)
        self.said = "\n".join(plan.changes + plan.notes + plan.obstacles)
        assert "s3cret" not in self.said + self.path.read_text()
        return dotted(values)

    def edit(self, old, new):
        assert old in self.path.read_text()
        self.path.write_text(self.path.read_text().replace(old, new))

    def use_helm(self, values):
        self.state.values = (self.state.values or {}) | leaves(values)


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "values.yaml")


def test_edits_and_comments_survive_byte_for_byte(host):
    host.install(NO_LOGS | {"LOG_LEVEL": "debug"})
    assert host.plan.new_broker == "broker-main"
    host.edit('logLevel: "debug" # From LOG_LEVEL.\n', "# Ours.\narchive:\n    size:   1Ti\n")
    host.edit("logs: false", "logs: true")
    host.edit('cpu: "5"', "cpu: 3")
    edited = host.path.read_bytes()
    for variables in (NO_LOGS | {"LOG_LEVEL": "debug"}, None):
        host.install(variables)
        assert (host.path.read_bytes(), host.said, host.plan.new_broker) == (edited, "", "")


def test_a_changed_variable_takes_effect_unless_its_value_was_edited(host):
    host.install(NO_LOGS | {"LOG_LEVEL": "debug", "MAX_CACHE_DIR_SIZE_GB": "1"})
    host.edit('"1G"', "5G")
    host.edit("\nlogLevel", "\n# Ours.\nlogLevel")
    values = host.install({"LOG_LEVEL": "error", "MAX_CACHE_DIR_SIZE_GB": "2", "HUMAN_IN_THE_LOOP": "1"})
    assert (values["logLevel"], values["cache.size"]) == ("error", "5G")
    assert yaml.safe_load(host.path.read_text())["policy"] == {"requireApproval": True}
    assert "# Ours.\n" in host.path.read_text()
    assert "policy.upload.logs is unset" in host.said
    assert 'cache.size stays "5G"' in host.said


def test_what_was_set_with_helm_is_copied_to_the_file(host):
    host.install(NO_LOGS)
    host.use_helm({"policy": {"confidential": True}, "limits": {"maxRunning": 7}})
    host.edit("maxRunning: 3", "maxRunning: 9")
    values = host.install()
    assert (values["policy.confidential"], values["limits.maxRunning"]) == (True, 9)
    assert "limits.maxRunning stays 9" in host.said


def test_what_helm_has_dropped_comes_back_from_the_file(host):
    values = host.install(NO_LOGS)
    host.state.values = {("logLevel",): "debug"}
    assert host.install() == values | {"logLevel": "debug"}


def test_a_lost_file_is_made_again_from_the_release(host):
    values = host.install(NO_LOGS)
    host.path.unlink()
    assert host.install(url=None, image=None) == values


def test_a_release_from_plain_helm_is_taken_over_without_its_passwords(host):
    proxy = {"http": "http://user:s3cret@proxy.test"}
    queue = {"brokerUrl": URL, "priority": 2}
    host.use_helm({"queues": {"lab": queue}, "proxy": proxy, "runs": {"proxy": proxy}})
    values = host.install({})
    assert host.plan.secrets == {"broker-lab": URL, "http_proxy": proxy["http"]}
    assert host.plan.hidden == {("runs", "proxy", "http"): proxy["http"]}
    assert (values["queues.lab.priority"], values["proxy.secretName"]) == (2, "codabench-install")
    assert (host.plan.queue, host.plan.new_broker) == ("lab", "")
    assert CPU not in values
    assert f"{CPU} stays unset" in host.said

    host.install(url=URL.replace("/lab", "/other"))
    assert (host.plan.queue, host.plan.secrets["broker-lab"]) == ("main", URL)


def test_a_queue_with_the_hosts_own_secret_is_left_alone(host):
    host.path.write_text("queues: {lab: {brokerUrlFrom: {secretKeyRef: {name: ours, key: url}}}}")
    assert host.install()["queues.lab.brokerUrlFrom.secretKeyRef.name"] == "ours"
    assert host.plan.secrets == {}
    assert "The broker URL is not used" in host.said


def test_a_proxys_password_comes_and_goes_with_the_variable(host):
    assert "proxy.secretName" in host.install({"https_proxy": "user:s3cret@proxy.test"})
    assert host.plan.secrets["https_proxy"] == "user:s3cret@proxy.test"
    assert "proxy.secretName" not in host.install({})
    assert "https_proxy" not in host.plan.secrets


def test_a_changed_cluster_is_named_and_a_changed_gpu_switch_is_followed(host):
    first = host.install({})
    host.survey = survey(node(gpus=1), node(gpus=1))
    assert host.install({}) == first
    assert "limits.maxRunning stays 3" in host.said
    values = host.install({"USE_GPU": "True"})
    assert (values[f"defaults.ingestion.resources.limits.{GPU}"], values["limits.maxRunning"]) == (1, 2)
    assert GPU not in str(host.install({}))


def test_the_data_stays_mounted_once_its_folder_is_gone(host, tmp_path):
    (tmp_path / "data/images").mkdir(parents=True)
    variables = {"HOST_DIRECTORY": str(tmp_path)}
    values = host.install(variables)
    (tmp_path / "data/images").rmdir()
    assert host.install(variables) == values
    assert values["queues.main.volumes.data.name"] == "worker-data"


def test_an_edited_dry_run_is_installed_as_it_is(host):
    host.install()
    host.edit(f"        {GPU}: 1 # Each program gets one GPU.\n", "")
    host.state = State()
    assert GPU not in str(host.install())


@pytest.mark.parametrize(
    ("image", "values"),
    [
        ("registry.test:5000/operator:1e3", {"repository": "registry.test:5000/operator", "tag": "1e3"}),
        ("registry.test:5000/operator", {"repository": "registry.test:5000/operator"}),
        ("operator@sha256:0123", {"repository": "operator@sha256", "tag": "0123"}),
    ],
)
def test_an_image_replaces_the_last_one(host, image, values):
    host.install()
    host.install(image=image)
    assert yaml.safe_load(host.path.read_text())["image"] == values


def test_an_image_that_is_missing_or_of_another_version_is_named(host):
    host.install(image=None)
    assert "--image" in host.plan.obstacles[0]
    host.install()
    host.install(image=None)
    assert "image.tag stays 1," in host.said


@pytest.mark.parametrize(
    "content",
    [
        b"# Ours.\n",
        b"---\n# Ours.\nlimits: {retries: 1}\npolicy: {}\n",
        b"\xef\xbb\xbf# Ours.\r\npolicy:\r\n",
        b"policy: {upload: {predictions: no}} # Ours.\n",
    ],
)
def test_a_file_of_the_hosts_own_is_filled_in(host, content):
    host.path.write_bytes(content)
    own = dotted(ValuesFile(host.path).values())
    assert host.install(NO_LOGS).items() >= (own | {"policy.upload.logs": False, CPU: "5"}).items()
    assert host.path.read_text().count("# Ours.") == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a: 1\nbrokerUrl: [s3cret\nb: 2", "not valid YAML at line 3"),
        (b"a: s3cret\na: 2", "at line 2, or has a key twice"),
        (b"BROKER_URL=s3cret", "keys at the top"),
        ("a: s3cret".encode("utf-16"), "not UTF-8"),
        (b"queues: {lab: s3cret}", "queues.lab"),
        (b"defaults: {ingestion: {resources: {requests: {cpu: lots}}}}", "not a quantity"),
    ],
)
def test_a_broken_file_is_named_and_not_quoted(host, content, words):
    host.path.write_bytes(content)
    with pytest.raises(CliError, match=words) as caught:
        host.install()
    assert "s3cret" not in str(caught.value)


keys = st.tuples(*[st.sampled_from(["a", "b.c/d"])] * 3)
values = st.text(max_size=5) | st.sampled_from([True, 1, "no", "1e3", ["x"], [{"y": "z"}], None])


texts = st.sampled_from(
    ["# Ours.\n", "a: {a: {a: 1}}\n# Ours.\n", "# Ours.\na: &both\n  a:\n    a: 1\nb.c/d: *both\n"]
)


@settings(seeded, max_examples=60)
@given(texts, st.lists(st.tuples(keys, values), max_size=6))
def test_any_changes_read_back_and_keep_the_comments(tmp_path_factory, text, changes):
    (path := tmp_path_factory.getbasetemp() / "values.yaml").write_text(text)
    file = ValuesFile(path)
    expected = file.values()
    for key, value in changes:
        if value is not None:
            file.set(key, value, "Why.")
            expected[key] = value
        elif key in expected:
            file.remove(key)
            del expected[key]
    assert (yaml.safe_load(file.text) or {}) == nested(expected)
    assert file.text.count("# Ours.") == 1
