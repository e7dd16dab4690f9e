"""`python -m codabench_operator PART`: the image's entry points. Each imports only what it needs."""

import importlib
import sys

PARTS = {
    "controller": "controller.main",
    "gateway": "gateway.main",
    "bridge": "bridge.main",
    "runner": "runner.main",
    "evictor": "runner.evictor",
    "selftest": "hooks.selftest",
    "uninstall": "hooks.uninstall",
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in PARTS:
        sys.exit(f"usage: python -m codabench_operator {' | '.join(PARTS)}")
    importlib.import_module(f"codabench_operator.{PARTS[sys.argv[1]]}").main()
