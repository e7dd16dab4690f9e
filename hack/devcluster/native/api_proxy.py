"""Carries connections from a port on the host's loopback to the API server in the hub."""

import resource
import socket
import sys

from devcluster.native.layout import API_PORT
from devcluster.relay import Relay


def main() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    outside = socket.socket(fileno=int(sys.argv[1]))
    # The same address inside the hub lets one kubeconfig work under `hack/cluster exec` too.
    inside = socket.create_server(outside.getsockname())
    Relay([outside, inside], API_PORT).wait()


if __name__ == "__main__":
    main()
