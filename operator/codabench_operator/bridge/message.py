"""Parses the Celery message that asks for a run, in either of Codabench's message formats."""

import ipaddress
import json
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import urlsplit

from codabench_operator.api.base import MAX_TIME_LIMIT, Json
from codabench_operator.api.spec import Dialect
from codabench_operator.protocol import STREAMS, SourceName, Stage, log_name

TASK = "compute_worker_run"
MAX_BYTES = 256 * 1024

Name = TypeVar("Name", bound=str)


@dataclass(frozen=True)
class Address:
    """The API URL, id and secret that identify a submission. The id alone repeats across sites."""

    api: str
    id: int
    secret: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.api).hostname or ""


@dataclass(frozen=True)
class RunMessage:
    """A validated request to run one stage of a submission."""

    address: Address
    stage: Stage
    dialect: Dialect
    task_id: str
    participant: int
    image: str
    time_limit: int | None
    during_scoring: bool
    needs_review: bool
    sources: dict[SourceName, str] = field(repr=False)
    destinations: dict[str, str] = field(repr=False)


class InvalidMessage(Exception):
    """An unusable message. The error quotes none of it, and can be reported if `address` is set."""

    address: Address | None = None


_SOURCES: dict[tuple[Dialect, Stage], dict[SourceName, str]] = {
    (Dialect.OLDER, Stage.INGESTION): {"submission": "program_data", "ingestionProgram": "ingestion_program"},
    (Dialect.OLDER, Stage.SCORING): {
        "scoringProgram": "program_data",
        "ingestionProgram": "ingestion_program",
    },
    (Dialect.NEWER, Stage.INGESTION): {
        "submission": "submission_data",
        "ingestionProgram": "ingestion_program_data",
    },
    (Dialect.NEWER, Stage.SCORING): {
        "submission": "submission_data",
        "scoringProgram": "scoring_program_data",
        "ingestionProgram": "ingestion_program_data",
    },
}
_DATA: dict[Stage, dict[SourceName, str]] = {
    Stage.INGESTION: {"inputData": "input_data"},
    Stage.SCORING: {
        "inputData": "input_data",
        "referenceData": "reference_data",
        "predictions": "prediction_result",
    },
}
_REQUIRED: dict[Stage, tuple[SourceName, ...]] = {
    Stage.INGESTION: ("submission",),
    Stage.SCORING: ("scoringProgram", "predictions"),
}
_DESTINATIONS = {
    Stage.INGESTION: {
        "predictions": "prediction_result",
        **{log_name("submission", stream): f"prediction_{stream}" for stream in STREAMS},
        **{log_name("ingestion", stream): f"prediction_ingestion_{stream}" for stream in STREAMS},
    },
    Stage.SCORING: {
        "scoringOutput": "scoring_result",
        "detailedResults": "detailed_results_url",
        **{log_name("scoring", stream): f"scoring_{stream}" for stream in STREAMS},
        **{log_name("ingestion", stream): f"scoring_ingestion_{stream}" for stream in STREAMS},
    },
}


def parse(headers: Mapping[str, object], body: bytes) -> RunMessage:
    """Parses a message, ignoring unknown keys. It raises only `InvalidMessage`."""
    if headers.get("task") != TASK:
        raise InvalidMessage(f"its task is not {TASK}")
    arguments = _arguments(body)
    address = Address(_api(arguments), _number(arguments, "id"), _secret(arguments))
    try:
        return _run(address, headers.get("id"), arguments)
    except InvalidMessage as error:
        error.address = address
        raise


def _arguments(body: bytes) -> Json:
    if len(body) > MAX_BYTES:
        raise InvalidMessage(f"it is larger than {MAX_BYTES} bytes")
    try:
        envelope = json.loads(body)
    except (ValueError, RecursionError):
        raise InvalidMessage("it is not JSON") from None
    match envelope:
        case [[dict() as arguments], *_] | [[], {"run_args": dict() as arguments}, *_]:
            return arguments
    raise InvalidMessage("it does not hold the arguments of a run")


def _run(address: Address, task_id: object, arguments: Json) -> RunMessage:
    if arguments.get("is_scoring") is None:
        raise InvalidMessage("is_scoring is missing")
    stage = Stage.SCORING if _flag(arguments, "is_scoring") else Stage.INGESTION
    # A fork of the older server sends `submission_data` as well as `program_data`.
    is_newer = "submission_data" in arguments and not arguments.get("program_data")
    dialect = Dialect.NEWER if is_newer else Dialect.OLDER
    sources = _SOURCES[dialect, stage] | _DATA[stage]
    for name in _REQUIRED[stage]:
        if not arguments.get(sources[name]):
            raise InvalidMessage(f"{sources[name]} is missing")
    limit = _number(arguments, "execution_time_limit") if arguments.get("execution_time_limit") else 0
    return RunMessage(
        address=address,
        stage=stage,
        dialect=dialect,
        task_id=task_id if isinstance(task_id, str) and re.fullmatch(r"[!-~]{1,128}", task_id) else "",
        participant=_number(arguments, "user_pk"),
        image=_image(arguments),
        time_limit=min(limit, MAX_TIME_LIMIT) or None,
        during_scoring=_flag(arguments, "ingestion_only_during_scoring"),
        needs_review=_flag(arguments, "human_in_the_loop"),
        sources=_urls(arguments, sources),
        destinations=_urls(arguments, _DESTINATIONS[stage]),
    )


def _number(arguments: Json, key: str) -> int:
    value = arguments.get(key)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, int | str) or not re.fullmatch(r"[0-9]{1,18}", str(value)):
        raise InvalidMessage(f"{key} is not a whole number")
    return int(value)


def _flag(arguments: Json, key: str) -> bool:
    value = arguments.get(key)
    if value is not None and not isinstance(value, bool):
        raise InvalidMessage(f"{key} is neither true nor false")
    return bool(value)


def _secret(arguments: Json) -> str:
    match arguments.get("secret"):
        case str(text) | {"__value__": {"hex": str(text)}}:
            with suppress(ValueError):
                return str(uuid.UUID(text))
    raise InvalidMessage("secret is not a UUID")


def _image(arguments: Json) -> str:
    value = arguments.get("docker_image")
    if not isinstance(value, str) or not re.fullmatch(r"[!-~]{1,512}", value.strip()):
        raise InvalidMessage("the competition's docker_image is not the name of an image")
    return value.strip()


def _urls(arguments: Json, keys: Mapping[Name, str]) -> dict[Name, str]:
    return {name: _url(arguments, key) for name, key in keys.items() if arguments.get(key)}


def _url(arguments: Json, key: str) -> str:
    value = arguments.get(key)
    if isinstance(value, str) and len(value) <= 8192 and value.isprintable():
        with suppress(ValueError):
            parts = urlsplit(value)
            host = (parts.hostname or "").encode("idna")
            if parts.scheme in ("http", "https") and 0 < len(host) <= 253 and parts.port != 0:
                return value
    raise InvalidMessage(f"{key} is not an http or https URL")


def _api(arguments: Json) -> str:
    url = _url(arguments, "submissions_api_url").strip().rstrip("/")
    with suppress(ValueError):
        if ipaddress.ip_address(urlsplit(url).hostname or "").is_link_local:
            raise InvalidMessage("submissions_api_url is a link-local address")
    return url
