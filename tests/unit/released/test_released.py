"""The checkout keeps what each release offered. The checks that need a cluster are in tests/cluster."""

import json
import shutil
import tarfile

import pytest
import yaml

from codabench_operator.admin_api.audit import Trust
from codabench_operator.admin_api.control import Control, OrderKey
from codabench_operator.api.spec import Spec
from codabench_operator.api.submission import Submission
from codabench_operator.bridge.progress import Progress
from codabench_operator.config.settings import Settings
from codabench_operator.gateway.audit.verify import verify
from codabench_operator.gateway.upkeep import backup
from codabench_operator.gateway.upkeep.restore import restore
from devcluster import ClusterError
from tests.support import surfaces
from tests.support.gateway import close_context, open_context
from tests.support.release import CHART
from tests.support.released import LATEST, RELEASES, Released, kept_part, lost, render, samples, settings_text

each_release = pytest.mark.parametrize("released", RELEASES, ids=str)


def each_sample(pattern):
    return pytest.mark.parametrize(("released", "name"), samples(pattern), ids=str)


def upgraded_values(values):
    """Takes the steps that the changelog asks of whoever upgrades."""
    for name, queue in values["queues"].items():
        if "inputData" in queue.get("ingestion", {}):
            folders = {
                "input": queue["ingestion"].pop("inputData"),
                "reference": queue["scoring"].pop("referenceData"),
            }
            values["datasets"], queue["datasets"] = {name: folders}, [name]
    return values


def texts(value):
    if isinstance(value, dict | list):
        children = value.values() if isinstance(value, dict) else value
        return [text for child in children for text in texts(child)]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize("defaults", ["new defaults", "released defaults"])
@each_sample("chart/values*.yaml")
def test_chart_values_reach_the_objects_and_the_services(released, name, defaults, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    if defaults == "released defaults":
        # This is what `helm upgrade --reuse-values` does, so keys that were added later are absent.
        shutil.copy(released.folder / "chart/defaults.yaml", chart / "values.yaml")

    given = upgraded_values(released.read(name))
    (tmp_path / "values.yaml").write_text(json.dumps(given))
    objects = render(chart, tmp_path / "values.yaml")

    # The chart puts a broker's URL in a Secret, and keeps it from the settings.
    for queue in given["queues"].values():
        queue.pop("brokerUrl", None)
    # The evictors exist only with a cache, which some of the other values turn off.
    (tmp_path / "evictor.yaml").write_text(json.dumps({"evictor": given.get("evictor", {})}))
    rendered = json.dumps(objects + render(chart, tmp_path / "evictor.yaml"))
    assert [text for text in texts(given) if text not in rendered] == []
    keys = [*released.read("chart/settings-keys.json"), "datasets"]
    for_services = {key: given[key] for key in keys if key in given}
    assert lost(for_services, Settings.model_validate_json(settings_text(objects)).dump()) == []


def test_a_queues_own_data_is_refused_with_the_way_to_upgrade():
    with pytest.raises(ClusterError, match=r"datasets\.NAME\.input .* queues\.lab\.datasets: \[NAME\]"):
        render(CHART, LATEST.folder / "chart/values.yaml")


def test_alerts_keep_their_names(tmp_path):
    (tmp_path / "values.yaml").write_text(json.dumps(upgraded_values(LATEST.read("chart/values.yaml"))))
    objects = render(CHART, tmp_path / "values.yaml")
    assert set(LATEST.read("alerts.json")) - surfaces.alerts(objects) == set()


@each_sample("manifests/*.yaml")
def test_the_models_keep_every_field_of_a_manifest(released, name):
    documents = yaml.safe_load_all((released.folder / name).read_text())
    specs = [document["spec"] for document in documents if document["kind"] == "Submission"]
    assert specs
    for spec in specs:
        assert lost(spec, Spec.model_validate(spec).dump()) == []


@each_sample("submissions/*.yaml")
def test_a_stored_submission_is_read_whole(released, name):
    stored = released.read(name)
    assert lost(kept_part(stored), Submission.model_validate(stored).dump()) == []


@each_sample("progress/*.json")
def test_the_progress_on_a_secret_is_read_whole(released, name):
    stored = released.read(name)
    assert lost(stored, Progress.model_validate_json(json.dumps(stored)).dump()) == []


@each_release
def test_the_progress_on_a_submission_is_read_whole(released):
    found = [
        text
        for path in released.folder.glob("submissions/queue-*.yaml")
        for key, text in yaml.safe_load(path.read_text())["metadata"]["annotations"].items()
        if key.startswith("codabench.org/progress")
    ]
    assert found
    for text in found:
        assert lost(json.loads(text), Progress.model_validate_json(text).dump()) == []


@each_sample("site/control.yaml")
def test_pauses_and_blocks_are_read_whole(released, name):
    stored = released.read(name)
    control = Control.read(stored)
    read = {OrderKey("pause", queue).text: order for queue, order in control.pauses.items()}
    for queue, blocks in control.blocks.items():
        read |= {OrderKey("block", queue, participant).text: order for participant, order in blocks.items()}
    assert {key: order.dump() for key, order in read.items()} == {
        key: json.loads(text) for key, text in stored.items()
    }


@each_sample("site/backup.tar.gz")
async def test_a_backup_is_restored_whole_and_its_audit_chain_verifies(released, name, tmp_path):
    context, noted = open_context(tmp_path), released.read("site/backup.json")["head"]
    root, own = context.archive.root, context.journal.chain
    with (released.folder / name).open("rb") as file:
        result = await restore(context, file, backup.Site(), "host-1")

    with tarfile.open(released.folder / name) as tar:
        closed = {f"{run.path}/submission.json" for run in result.open_runs}
        for member in tar:
            stored, path = tar.extractfile(member).read(), root / member.name
            if path.name == "submission.json":
                assert member.name in closed or lost(json.loads(stored), json.loads(path.read_bytes())) == []
            elif path.name not in ("FORMAT", "receipt.jsonl"):
                assert path.read_bytes() == stored
    checked = verify(root, own.name, own.head, Trust(heads=[noted["sha256"]]))
    assert checked.problems == []
    assert checked.records == noted["number"] + 1
    close_context(context)


def test_the_plugin_keeps_its_commands_flags_and_arguments():
    old, new = LATEST.read("plugin.yaml"), surfaces.plugin()
    for name in old.keys() & new.keys():
        assert set(new[name].pop("required")) <= set(old[name].pop("required")), f"{name} requires more"
    assert lost(old, new) == []


def test_a_commit_that_the_history_lacks_is_explained(tmp_path):
    with pytest.raises(AssertionError, match="git fetch --unshallow"):
        Released("0" * 40).tree(tmp_path)


@pytest.mark.parametrize(
    ("new", "paths"),
    [
        ({"a": [0, 1, {"b": True, "c": 3}], "d": 4}, []),
        ({}, [".a"]),
        ({"a": [1]}, [".a[1]"]),
        ({"a": [1, {}]}, [".a[1].b"]),
        ({"a": [1, {"b": 1}]}, [".a[1].b"]),
        ({"a": [{"b": True}, 1]}, [".a[1]"]),
    ],
)
def test_the_comparison_allows_additions_only(new, paths):
    assert lost({"a": [1, {"b": True}]}, new) == paths
