"""The dependencies that the gateway's handlers share."""

import asyncio
from dataclasses import dataclass, field

from codabench_operator.config.settings import Settings
from codabench_operator.gateway.archive.volume import Archive
from codabench_operator.gateway.audit.journal import Journal
from codabench_operator.gateway.index.indexer import Indexer
from codabench_operator.gateway.remote.egress import Egress
from codabench_operator.gateway.remote.secrets import Secrets
from codabench_operator.gateway.remote.transfers import Transfers
from codabench_operator.gateway.status_writer import StatusWriter
from codabench_operator.kube.client import Kube
from codabench_operator.kube.control import ControlWatch
from codabench_operator.kube.store import SubmissionStore


@dataclass(frozen=True, kw_only=True)
class Context:
    """The gateway's settings, clients and stores, built once at start-up."""

    settings: Settings
    kube: Kube
    store: SubmissionStore
    control: ControlWatch
    archive: Archive
    journal: Journal
    index: Indexer
    status_writer: StatusWriter
    egress: Egress
    secrets: Secrets
    transfers: Transfers = field(default_factory=Transfers)
    # A run's scores, or a zip's list of files, can take hundreds of MiB. Only this lock's holder parses one.
    large_parse: asyncio.Lock = field(default_factory=asyncio.Lock)
