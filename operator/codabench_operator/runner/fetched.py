"""The variables by which a program finds what the setup stage has fetched."""

from collections.abc import Container

from codabench_operator.protocol import APP_FETCHED
from codabench_operator.runner.program import ShimCommand

# Older libraries have a variable each, and an image may have set any of them.
_HUB_CACHES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
_OLDER_CACHES = ("TRANSFORMERS_CACHE", "SENTENCE_TRANSFORMERS_HOME")


def make_available(command: ShimCommand, sources: Container[str]) -> None:
    if "packages" in sources:
        folder = APP_FETCHED["packages"]
        command.search_first |= {"PATH": f"{folder}/bin", "PYTHONPATH": f"{folder}/start"}
    if "models" in sources:
        folder = APP_FETCHED["models"]
        command.variables |= dict.fromkeys(_HUB_CACHES, f"{folder}/hub")
        command.variables |= {"HF_HOME": folder, "HF_HUB_OFFLINE": "1", "TRANSFORMERS_OFFLINE": "1"}
        command.unset += _OLDER_CACHES
