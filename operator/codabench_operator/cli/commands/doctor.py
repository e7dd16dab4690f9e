"""The `doctor` command, which prints what the checks of a site find."""

from dataclasses import asdict
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from codabench_operator.cli import options, printing
from codabench_operator.client.doctor.checks import check_cluster
from codabench_operator.client.doctor.findings import Verdict
from codabench_operator.views import escapes

_COLOURS = {Verdict.OK: "green", Verdict.WARN: "yellow", Verdict.FAIL: "bold red", Verdict.SKIP: "dim"}
_INDENT = 20


def main(
    kubectl: options.Cluster,
    trial: Annotated[bool, typer.Option("--trial/--no-trial", help="Make small real runs.")] = True,
    image: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="For the trials, with a shell. The default is the operator's."),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, metavar="SECONDS", help="How long the trials may take.")
    ] = 180,
    output: options.OutputFlag = None,
) -> None:
    screen = Console(soft_wrap=True, highlight=False)
    findings = []
    for finding in check_cluster(kubectl, image, timeout if trial else None):
        findings.append(finding)
        if not output:
            text = finding.message + (f"\nFix: {finding.fix}" if finding.fix else "")
            line = f"{finding.check} ".ljust(_INDENT - 6) + escapes.hanging(text, _INDENT)
            screen.print(
                Text.assemble((f"{finding.verdict:6}", _COLOURS[finding.verdict]), escapes.plain(line))
            )
    if output:
        # `mend` is a released name for the fix, which scripts may read.
        documents = [asdict(it) | {"verdict": it.verdict.value, "mend": it.fix} for it in findings]
        printing.dump(documents, output)
    options.exit_unless(all(finding.verdict is not Verdict.FAIL for finding in findings))
