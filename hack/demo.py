"""From nothing to scores: a local cluster, the image, the chart, and a few runs to look at."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from devcluster import Cluster, ClusterError

NAMESPACE = "--namespace=codabench"
EXAMPLE = "moons"
# These are left for the console, each with the phase that it ends in.
MORE = {"hello": "Succeeded", "results": "Succeeded", "review": "AwaitingApproval"}


def demo() -> None:
    cluster = Cluster().up()
    repository, tag = cluster.build_operator()
    env = {**os.environ, **cluster.env()}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"

    def start(*argv: str, stdout: int | None = None) -> subprocess.Popen[str]:
        print(f"\n$ {shlex.join(argv)}", flush=True)
        return subprocess.Popen([*argv, NAMESPACE], env=env, cwd=cluster.checkout, stdout=stdout, text=True)

    def run(*argv: str, stdout: int | None = None) -> None:
        if start(*argv, stdout=stdout).wait():
            sys.exit(f"The demo failed at: {shlex.join(argv)}")

    cluster.ensure_namespace()
    image = (f"--set=image.repository={repository}", f"--set=image.tag={tag}")
    chart = ("codabench", "helm/codabench-operator", "--wait")
    run("helm", "upgrade", "--install", *chart, *image, stdout=subprocess.DEVNULL)
    run("kubectl", "delete", "submission", EXAMPLE, *MORE, "--ignore-not-found")
    run("kubectl", "apply", "-f", f"manifests/examples/{EXAMPLE}.yaml")
    with start("kubectl", "get", "submission", EXAMPLE, "--watch", stdout=subprocess.PIPE) as watch:
        shown = None
        for line in watch.stdout or ():
            words = line.split()
            if words[1:3] != shown:
                shown = words[1:3]
                print(line, end="", flush=True)
            if words[1:2] in (["Succeeded"], ["Failed"], ["Cancelled"]):
                watch.terminate()
                break
    run("kubectl", "codabench", "logs", EXAMPLE)
    run("kubectl", "wait", "--for=condition=Succeeded", "--timeout=0", f"submission/{EXAMPLE}")
    run("kubectl", "get", "submission", EXAMPLE, "--output=jsonpath={.status.scores}")
    print()
    run("kubectl", "apply", *(f"--filename=manifests/examples/{name}.yaml" for name in MORE))
    for name, phase in MORE.items():
        run(
            "kubectl",
            "wait",
            f"--for=jsonpath={{.status.phase}}={phase}",
            "--timeout=5m",
            f"submission/{name}",
        )
    print(
        "\nThe cluster is still up, and one result awaits your review. To open the console:\n"
        '  eval "$(hack/cluster env)"; . .venv/bin/activate\n'
        "  kubectl codabench ui -n codabench\n"
        "`make down` removes it."
    )


if __name__ == "__main__":
    try:
        demo()
    except ClusterError as error:
        sys.exit(f"demo: {error}")
