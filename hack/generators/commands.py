"""The reference for the kubectl plugin, from the commands' own flags."""

from typing import Any

import typer

from codabench_operator.cli.app import COMMANDS, app
from generators import markdown

INTRO = """\
[Install](../run/install.md#the-kubectl-plugin) it with `pipx install .`. Tab completion works wherever
kubectl's own is set up, from kubectl 1.26.

- A name means the live Submission, or else its newest archived run.
- A time is an age such as `90m` or `30d`, or a time such as `2030-01`, `2030-01-31` or
  `2030-01-31T08:00+01:00`. Without a zone it is in UTC.
- Progress goes to standard error. In CSV, scores are unrounded, and text that a spreadsheet would take for a
  formula gets a `'` before it.
- The exit code is 1 for an error, a failed check, or a followed run that failed, was cancelled, was deleted
  or filled no leaderboard column. It is 2 for wrong usage. A run that stops to await approval gives 0.
- A command stays in the context and namespace where it began, whatever becomes current meanwhile.
- Ctrl-C leaves the runs going."""


def reference() -> str:
    root = typer.main.get_group(app)
    common = {flag.name for flag in root.params}
    sections = [["These flags go anywhere after `codabench`.", "", *_table(root.params)]]
    for name, summary in COMMANDS.items():
        command: Any = root
        for word in name.split():
            command = command.commands[word]
        if hasattr(command, "commands"):
            continue
        own = [parameter for parameter in command.params if parameter.name not in common]
        arguments = [_argument(it) for it in own if it.param_type_name == "argument"]
        usage = " ".join(["kubectl codabench", name, *arguments])
        sections.append([f"## {name}", "", f"`{usage}`", "", summary, "", *_table(own)])
    return markdown.page("The kubectl plugin", INTRO, *sections)


def _argument(argument: Any) -> str:
    text = argument.metavar + ("..." if argument.nargs == -1 else "")
    return text if argument.required else f"[{text}]"


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar}`"
    value = "" if parameter.is_flag else f" {parameter.metavar}"
    return ", ".join(f"`{name}{value}`" for name in parameter.opts + parameter.secondary_opts)


def _meaning(parameter: Any) -> str:
    has_default = parameter.default and not getattr(parameter, "is_flag", False)
    return str(parameter.help) + (f" The default is `{parameter.default}`." if has_default else "")


def _table(parameters: list[Any]) -> list[str]:
    return markdown.table(["Flag", "Meaning"], ([_spelling(it), _meaning(it)] for it in parameters))
