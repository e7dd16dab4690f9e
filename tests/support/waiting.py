"""Waiting for a condition. The deadline only keeps a broken test from hanging, and asserts no speed."""

import threading
import time

DEADLINE = 240


def eventually(check, describe=None, *, deadline=DEADLINE):
    """Returns the first true value of `check()`."""
    give_up, pause = time.monotonic() + deadline, 0.1
    while not (value := check()):
        if time.monotonic() > give_up:
            raise AssertionError(
                f"Never came true: {describe() if callable(describe) else describe or check}"
            )
        threading.Event().wait(pause := min(pause * 1.3, 0.5))
    return value
