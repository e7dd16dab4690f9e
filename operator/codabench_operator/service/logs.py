"""Structured logging: each line is a JSON object with the Submission's name and without credentials."""

import json
import logging
import os
import re
from contextvars import ContextVar
from datetime import UTC, datetime

current_submission: ContextVar[str] = ContextVar("submission", default="")

_URL = re.compile(r"\b([a-z][a-z0-9+]*://)(?:[^\s/'\"]*@)?([^\s/?#'\"]*)[^\s'\"]*")


def without_urls(text: str) -> str:
    """Cuts every URL down to its host: a login, a path and a query can each hold a secret."""
    return _URL.sub(r"\1\2", text)


class _Formatter(logging.Formatter):
    """A log formatter that writes JSON and cuts URLs down to their hosts."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name.removeprefix("codabench_operator."),
            "submission": current_submission.get(),
            "message": without_urls(record.getMessage()),
            "traceback": without_urls(self.formatException(record.exc_info)) if record.exc_info else "",
        }
        return json.dumps({key: value for key, value in line.items() if value})


def configure() -> None:
    """Sets up logging. Libraries stay at `warning`, since at lower levels they log bodies and headers."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("codabench_operator").setLevel(os.environ.get("CODABENCH_LOG_LEVEL", "info").upper())
