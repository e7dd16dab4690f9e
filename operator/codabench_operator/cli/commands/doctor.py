"""The `doctor` command, which prints what the checks of a site find."""

from dataclasses import asdict
from typing import Annotated

import typer

from codabench_operator.cli import findings, options, printing
from codabench_operator.client.doctor.checks import TRIAL_SECONDS, check_cluster
from codabench_operator.client.doctor.findings import Verdict


def main(
    kubectl: options.Cluster,
    trial: Annotated[bool, typer.Option("--trial/--no-trial", help="Make small real runs.")] = True,
    image: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="For the trials, with a shell. The default is the operator's."),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, metavar="SECONDS", help="How long the trials may take.")
    ] = TRIAL_SECONDS,
    output: options.OutputFlag = None,
) -> None:
    found = []
    for finding in check_cluster(kubectl, image, timeout if trial else None):
        found.append(finding)
        if not output:
            findings.show(finding)
    if output:
        # `mend` is a released name for the fix, which scripts may read.
        documents = [asdict(it) | {"verdict": it.verdict.value, "mend": it.fix} for it in found]
        printing.dump(documents, output)
    options.exit_unless(all(finding.verdict is not Verdict.FAIL for finding in found))
