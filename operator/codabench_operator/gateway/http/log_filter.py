"""A logging filter that keeps programs' input out of the gateway's log, which may be shipped off-site."""

import logging
import traceback

from aiohttp.http import HttpProcessingError


def without_peer_input(record: logging.LogRecord) -> bool:
    """Reduces a library's log record to its code location, since libraries quote input that they reject."""
    if record.name.startswith("codabench_operator."):
        return True
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, HttpProcessingError):  # a program could flood the log with malformed requests
        return False
    record.msg = f"A complaint from {record.module}:{record.lineno}."
    if error:
        record.msg += f" {type(error).__name__} at:\n{''.join(traceback.format_tb(error.__traceback__))}"
    record.args, record.exc_info, record.exc_text = None, None, None
    return True
