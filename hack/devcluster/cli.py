"""The `hack/cluster` command."""

import argparse
import os
import shlex

from devcluster import tools
from devcluster.cluster import Cluster
from devcluster.system import ClusterError, say


def main() -> int:
    try:
        _dispatch(_parser().parse_args(), Cluster())
    except ClusterError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hack/cluster",
        description="A two-node Kubernetes cluster: kind where Docker answers, native binaries elsewhere.",
        epilog="Tools, images and state live in $CODABENCH_DEV_HOME (default /var/tmp/codabench-dev).",
    )
    add = parser.add_subparsers(dest="action", required=True, metavar="COMMAND").add_parser
    add("check", help="list what this host lacks for running the linters and the tests")
    add("up", help="start the cluster, or reuse a healthy one")
    add("down", help="remove the cluster, keeping tools and images")
    add("env", help='print exports for eval "$(hack/cluster env)"')
    add("exec", help="run a command on the cluster's network").add_argument("argv", nargs=argparse.REMAINDER)
    add("images", help="let pods use the Python image and the operator's")
    add("build", help="build the operator's image and print repository:tag")
    add("kill-node", help="stop a node without warning").add_argument("node")
    add("start-node", help="boot a killed node and wait until it is Ready").add_argument("node")
    add("restart-api-server", help="kill the API server and wait for a new one")
    add("tools", help="install tool groups and print their bin directories").add_argument(
        "groups", nargs="+", choices=list(tools.GROUPS)
    )
    return parser


def _dispatch(arguments: argparse.Namespace, cluster: Cluster) -> None:
    match arguments.action:
        case "check":
            cluster.check_host(tools.for_tests())
        case "up":
            cluster.up().ensure_namespace()
            say('ready; point your shell at it with: eval "$(hack/cluster env)"')
        case "down":
            cluster.down()
        case "env":
            for name, value in cluster.env().items():
                print(f"export {name}={shlex.quote(value)}")
        case "exec":
            _exec(cluster, arguments.argv)
        case "images":
            cluster.ensure_images()
        case "build":
            print(":".join(cluster.build_operator()))
        case "kill-node":
            cluster.kill_node(arguments.node)
        case "start-node":
            cluster.start_node(arguments.node)
        case "restart-api-server":
            cluster.restart_api_server()
        case "tools":
            for group in arguments.groups:
                print(tools.require(group))


def _exec(cluster: Cluster, argv: list[str]) -> None:
    if argv[:1] == ["--"]:
        argv = argv[1:]
    if not argv:
        raise ClusterError("exec needs a command to run")
    command = cluster.command(argv)
    try:
        os.execvpe(command[0], command, {**os.environ, **cluster.env()})
    except OSError as error:
        raise ClusterError(f"cannot run {command[0]}: {error.strerror}") from error
