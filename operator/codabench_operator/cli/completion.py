"""Tab completion, in the form that kubectl asks of `kubectl_complete-codabench`."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import typer
from typer.core import TyperGroup

from codabench_operator.cli import terminal
from codabench_operator.cli.app import app, summaries
from codabench_operator.client.kubectl import SUBMISSIONS, Kubectl
from codabench_operator.errors import CliError

# The last line tells the shell whether to offer file names too.
WITH_FILES, NO_FILES = ":0", ":4"
_KUBECTL_FLAGS = ("namespace", "context", "kubeconfig", "as")
_LISTS = {
    "NAME": ("get", SUBMISSIONS, "--output=name"),
    "NAMESPACE": ("get", "namespaces", "--output=name"),
    "CONTEXT": ("config", "get-contexts", "--output=name"),
}
_PATHS = ("BUNDLE", "SUBMISSION", "FILE", "FOLDER")


def main() -> None:
    terminal.say("\n".join(answer(sys.argv[1:])))


def answer(words: Sequence[str]) -> list[str]:
    """Returns the completions for a command line whose last word is being typed."""
    *before, typed = words or [""]
    command: Any = typer.main.get_group(app)
    pending_option, position = None, 0
    flags = {"request-timeout": "5s"}
    for word in before:
        if not pending_option and word.startswith("-"):
            pending_option, word = _option(command, word)
            if not word:
                continue
        if pending_option:
            if (flag := pending_option.opts[0].removeprefix("--")) in _KUBECTL_FLAGS:
                flags[flag] = word
            pending_option = None
        elif isinstance(command, TyperGroup):
            command = command.commands.get(word, command)
        else:
            position += 1

    if not pending_option and typed.startswith("--") and "=" in typed:
        pending_option, typed = _option(command, typed)
    elif not pending_option and typed.startswith("-"):
        offers = [
            f"{name}\t{each.help}" for each in command.params for name in each.opts if name.startswith("--")
        ]
        return [*(offer for offer in offers if offer.startswith(typed)), NO_FILES]
    if not pending_option and isinstance(command, TyperGroup):
        offers = [f"{name}\t{text}" for name, text in summaries(command.name or "").items()]
        return [*(offer for offer in offers if offer.startswith(typed)), NO_FILES]

    arguments = [each for each in command.params if not each.opts[0].startswith("-")]
    repeated = arguments[-1:] if arguments and arguments[-1].nargs < 0 else []
    wanted = pending_option or next(iter(arguments[position:] or repeated), None)
    if wanted and wanted.metavar in _PATHS:
        return [WITH_FILES]
    values = _values(wanted, flags) if wanted else []
    return [*(value for value in values if value.startswith(typed)), NO_FILES]


def _option(command: Any, word: str) -> tuple[Any, str]:
    """Returns the option that `word` names, if it takes a value, and any value that is attached."""
    if word.startswith("--"):
        name, _, value = word.partition("=")
    else:
        name = word[:2]
        value = word[2:].removeprefix("=")
    found = next((each for each in command.params if name in each.opts and not each.is_flag), None)
    return found, value if found else ""


def _values(parameter: Any, flags: dict[str, str]) -> list[str]:
    if parameter.metavar in _LISTS:
        with suppress(CliError):
            lines = Kubectl(flags).run(*_LISTS[parameter.metavar]).splitlines()
            return lines if parameter.metavar == "CONTEXT" else [line.rpartition("/")[2] for line in lines]
        return []
    return parameter.metavar.split("|") if "|" in (parameter.metavar or "") else []
