"""The result types of the `doctor` checks."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    """The outcome of a check."""

    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"


@dataclass(frozen=True)
class Finding:
    """The result of one check, with a suggested fix if there is a problem."""

    check: str
    verdict: Verdict
    message: str
    fix: str = ""


def ok(check: str, message: str) -> Finding:
    return Finding(check, Verdict.OK, message)


def warn(check: str, message: str, fix: str) -> Finding:
    return Finding(check, Verdict.WARN, message, fix)


def fail(check: str, message: str, fix: str) -> Finding:
    return Finding(check, Verdict.FAIL, message, fix)


def skip(check: str, message: str) -> Finding:
    return Finding(check, Verdict.SKIP, message)
