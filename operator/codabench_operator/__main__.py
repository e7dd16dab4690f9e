"""The image's entry point, `python -m codabench_operator PART`. It imports only the part that it runs."""

import importlib
import sys

PARTS = {
    "controller": "controller.main",
    "gateway": "gateway.main",
    "bridge": "bridge.main",
    "runner": "runner.main",
    "preflight": "runner.preflight",
    "evictor": "runner.evictor",
    "loader": "loader.idle",
    "receiver": "loader.receiver",
    "selftest": "hooks.selftest",
    "uninstall": "hooks.uninstall",
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in PARTS:
        sys.exit(f"usage: python -m codabench_operator {' | '.join(PARTS)}")
    importlib.import_module(f"codabench_operator.{PARTS[sys.argv[1]]}").main()
