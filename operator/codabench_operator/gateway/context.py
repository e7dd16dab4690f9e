"""The dependencies that the gateway's handlers share."""

from dataclasses import dataclass

from codabench_operator.api.settings import Settings
from codabench_operator.gateway.archive import Archive
from codabench_operator.gateway.audit.chain import AuditLog
from codabench_operator.gateway.egress import Egress
from codabench_operator.gateway.index.indexer import Indexer
from codabench_operator.gateway.receipts import Receipts
from codabench_operator.gateway.secrets import Secrets
from codabench_operator.gateway.status_writer import StatusWriter
from codabench_operator.kube.client import Kube
from codabench_operator.kube.store import SubmissionStore


@dataclass(frozen=True)
class Context:
    """The gateway's settings, clients and stores, built once at start-up."""

    settings: Settings
    kube: Kube
    store: SubmissionStore
    archive: Archive
    overflow: Archive  # holds logs that did not fit in the archive until they are uploaded
    audit: AuditLog
    index: Indexer
    receipts: Receipts
    status_writer: StatusWriter
    egress: Egress
    secrets: Secrets
