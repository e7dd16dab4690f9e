"""The findings of `doctor`, as lines on the terminal."""

from rich.console import Console
from rich.text import Text

from codabench_operator.client.doctor.findings import Finding, Verdict
from codabench_operator.views import escapes

_COLOURS = {Verdict.OK: "green", Verdict.WARN: "yellow", Verdict.FAIL: "bold red", Verdict.SKIP: "dim"}
_INDENT = 20


def show(finding: Finding) -> None:
    text = finding.message + (f"\nFix: {finding.fix}" if finding.fix else "")
    line = f"{finding.check} ".ljust(_INDENT - 6) + escapes.hanging(text, _INDENT)
    verdict = f"{finding.verdict:6}", _COLOURS[finding.verdict]
    Console(soft_wrap=True, highlight=False).print(Text.assemble(verdict, escapes.plain(line)))
