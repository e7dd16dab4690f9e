"""A terminal for a command's stdin, on which the user's answers have been typed ahead."""

import pty
from contextlib import contextmanager


@contextmanager
def typed(answers):
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write("".join(f"{answer}\n" for answer in answers).encode())
        yield stdin
