"""The password file of the private registry."""

import secrets

from devcluster.backend import PRIVATE_PASSWORD, PRIVATE_USER
from devcluster.system import ClusterError, run


def private_registry_users() -> str:
    # The registry accepts only bcrypt, which Perl reaches through the C library and Python does not.
    setting = f"$2b$04${secrets.token_hex(11)}"
    hashed = run("perl", "-e", "print crypt($ARGV[0], $ARGV[1])", PRIVATE_PASSWORD, setting)
    if not hashed.startswith("$2b$"):
        raise ClusterError("the private registry needs bcrypt, which this host's crypt(3) lacks")
    return f"{PRIVATE_USER}:{hashed}\n"
