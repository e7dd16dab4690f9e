"""Freezes a release: runs it on the local cluster, and writes its samples to a folder beside this file."""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from devcluster import Cluster
from tests.released.schemas import filled
from tests.support import surfaces
from tests.support.codabench_lab import serve_codabench
from tests.support.release import CHART, ROOT, merged
from tests.support.released import DECISION, Released, kept_part, render, settings_text, store
from tests.support.upgrade import released_at_work
from tests.support.waiting import eventually

KIND = {"apiVersion": "codabench.org/v1alpha1", "kind": "Submission"}

# A route is frozen once with each of these values in the place of a placeholder.


def write(released, name, data):
    path = released.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    plain = json.loads(json.dumps(data, default=sorted))
    if name.endswith(".json"):
        path.write_text(json.dumps(plain, indent=1) + "\n")
    else:
        path.write_text(yaml.safe_dump(plain, sort_keys=False, default_flow_style=None, width=110))
    return path


def freeze_chart(released):
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    values = filled(json.loads((CHART / "values.schema.json").read_text()), defaults)
    (queue,) = values["queues"].values()
    values["queues"] = {"lab": merged(queue, {"brokerUrlFrom": None})}
    # These keys exclude others, or have no effect beside them, so they get a file of their own.
    others = {
        "queues": {"own-secret": {"brokerUrlFrom": queue["brokerUrlFrom"]}},
        "caBundle": {"configMapName": values["caBundle"].pop("configMapName")},
        "archive": {"existingClaim": values["archive"].pop("existingClaim")},
        "cache": {**values["cache"], "enabled": True},
    }
    write(released, "chart/defaults.yaml", defaults)
    write(released, "chart/values-alternatives.yaml", others)
    objects = render(CHART, write(released, "chart/values.yaml", values))
    write(released, "chart/settings-keys.json", list(json.loads(settings_text(objects))))
    write(released, "alerts.json", surfaces.alerts(objects))


def freeze_manifests(released):
    shutil.copytree(ROOT / "manifests/examples", released.folder / "manifests")
    crd = yaml.safe_load((ROOT / "manifests/crd.yaml").read_text())
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    spec = filled(schema["spec"])
    sources = [
        (spec, "submission", ["stored"]),
        (spec, "predictions", ["url", "sha256"]),
        (spec["ingestion"], "program", ["files"]),
        (spec["ingestion"], "inputData", ["claim"]),
        (spec["scoring"], "program", ["files"]),
        (spec["scoring"], "referenceData", ["urlFrom", "sha256"]),
    ]
    # A source comes from exactly one place, so the kinds are shared out among the sources.
    for parent, key, kept in sources:
        parent[key] = {field: parent[key][field] for field in (*kept, "writable")}
    # A new Submission cannot be reviewed, so only the stored one has those fields.
    manifest = {**KIND, "metadata": {"name": "every-field"}, "spec": merged(spec, dict.fromkeys(DECISION))}
    write(released, "manifests/every-field.yaml", manifest)
    return spec, filled(schema["status"]) | {"phase": "AwaitingApproval"}


def freeze_every_status_field(released, release, spec, status):
    """No short run has retries, hints and the like, so the released API server stores a status with all."""
    user = json.loads(release.kubectl("auth", "whoami", "-o=json"))["status"]["userInfo"]["username"]
    signed = merged(spec, {"review": {"reviewer": user}, "cancellation": {"by": user}})
    stored = store(release, signed, status)
    write(released, "submissions/every-field.yaml", KIND | kept_part(stored))


def freeze_stored(released, scenario):
    for source, states in (("queue", scenario.entries), ("kubectl", scenario.applied)):
        for state in states:
            if body := scenario.run(source, state).get():
                write(released, f"submissions/{source}-{state}.yaml", KIND | kept_part(body))
    for state, name in (("finished", "closed"), ("approval", "in-review"), ("unreported", "unreported")):
        write(released, f"progress/{name}.json", *scenario.progress(state))


def freeze_outbox(released, scenario):
    """With the gateway away, the bridge has to keep the receipt entries of its next check."""
    scenario.release.scale("gateway", 0)
    found = eventually(lambda: [it for it in scenario.progress("ingestion") if it.get("outbox")])
    write(released, "progress/mid-run.json", *found)
    scenario.release.scale("gateway", 1)


def freeze_site_records(released, release):
    """The host's orders, and a backup with the head of its audit chain."""
    release.cli("pause", "--message=Back on Monday.")
    release.cli("pause", "--queue=reviewed")
    release.cli("block", "--queue=main", "--participant=7", "--message=Ask the organizers.")
    write(released, "site/control.yaml", release.api.get("configmaps", f"{release.name}-control")["data"])
    release.cli("erase", "failed", "--yes")
    done = release.cli("backup", released.folder / "site/backup.tar.gz", "-o", "json")
    write(released, "site/backup.json", json.loads(done.stdout) | {"file": "backup.tar.gz"})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="the released commit's short hash")
    released = Released(parser.parse_args().commit)
    # The plugin, the routers and the schemas are read from the checkout.
    same = ["git", "diff", "--quiet", released.commit, "--", "operator", "helm", "manifests"]
    if subprocess.run(same, cwd=ROOT, check=False).returncode:
        parser.error(f"the product in this checkout is not that of {released}")
    if released.folder.exists():
        parser.error(f"{released} is frozen already")

    freeze_chart(released)
    spec, status = freeze_manifests(released)
    write(released, "plugin.yaml", surfaces.plugin())
    cluster = Cluster().up()
    with tempfile.TemporaryDirectory() as scratch:
        servers_folder, tree, bundles = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        with (
            serve_codabench(cluster, servers_folder) as servers,
            released_at_work(cluster, servers, released, tree) as scenario,
        ):
            release = scenario.release
            freeze_stored(released, scenario)
            freeze_outbox(released, scenario)
            scenario.go_on()
            write(released, "json-output.json", scenario.json_shapes(bundles))
            write(released, "metrics.json", {it: surfaces.metrics(release, it) for it in surfaces.COMPONENTS})
            freeze_site_records(released, release)
            for component in surfaces.COMPONENTS:
                release.scale(component, 0)
            freeze_every_status_field(released, release, spec, status)


if __name__ == "__main__":
    main()
