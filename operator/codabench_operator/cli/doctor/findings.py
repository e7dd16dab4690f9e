"""What a check found."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"


@dataclass(frozen=True)
class Finding:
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
