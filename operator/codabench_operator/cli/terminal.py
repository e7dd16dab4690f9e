"""Terminal output. All of it is escaped, since it may quote a participant."""

import logging
import sys

from codabench_operator.views.escapes import hanging, plain


def say(text: str = "") -> None:
    print(plain(text), flush=True)


def note(text: str) -> None:
    """Prints to stderr, so that the text stays out of piped output."""
    print(plain(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    note(f"error: {hanging(text)}")


class NoteHandler(logging.Handler):
    """Prints what the client logs."""

    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())
