"""The init container of a pod that mounts the site's claims. Nothing of the competition's image has run yet.

It checks that the claims' folders exist, before the kubelet would create them. It also waits for the pod's
NetworkPolicy, since the image's ENTRYPOINT will see those folders before the runner can make that check.
"""

import json
import os
import signal
import sys

from codabench_operator.protocol import FIRST_MISSING_PATH, NOT_ISOLATED_CODE, Stage
from codabench_operator.reasons import Failure
from codabench_operator.runner.client import Gateway
from codabench_operator.runner.isolation import check_isolation


def _is_missing(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:  # The kubelet can mount a folder whose parent this user may not search.
        return isinstance(error, FileNotFoundError)
    return False


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    for index, path in enumerate(json.loads(os.environ["CODABENCH_FOLDERS"])):
        if _is_missing(path):
            sys.exit(FIRST_MISSING_PATH + index)
    if timeout := os.environ.get("CODABENCH_ISOLATION_TIMEOUT"):
        try:
            check_isolation(Gateway.from_environment(Stage(os.environ["CODABENCH_STAGE"])), int(timeout))
        except Failure:
            sys.exit(NOT_ISOLATED_CODE)
