"""The `ui` command, which serves the console until it is interrupted."""

import threading
import webbrowser
from typing import Annotated

import typer

from codabench_operator.cli import options, terminal
from codabench_operator.console.server import serve


def main(
    kubectl: options.Cluster,
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, metavar="N", show_default=False, help="The default is a free one."),
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
) -> None:
    def announce(link: str) -> None:
        terminal.say(link)
        terminal.note(
            f"The console of {kubectl.whereabouts()} is at this link until you press Ctrl-C. "
            "The link acts in your name."
        )
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    serve(kubectl, port, announce)
