"""Keeps what programs send to the run port out of the gateway's log, which collectors ship off-site."""

import logging
import traceback

from aiohttp.http import HttpProcessingError


def without_peer_input(record: logging.LogRecord) -> bool:
    """A filter for log handlers. Libraries quote the bytes that they choke on, so only the place is kept."""
    if record.name.startswith("codabench_operator."):
        return True
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, HttpProcessingError):  # a malformed request, of which a program can send any number
        return False
    record.msg = f"A complaint from {record.module}:{record.lineno}."
    if error:
        record.msg += f" {type(error).__name__} at:\n{''.join(traceback.format_tb(error.__traceback__))}"
    record.args, record.exc_info, record.exc_text = None, None, None
    return True
