"""The bridge's metrics. `queue` is a name from the chart, so every label is bounded."""

from prometheus_client import Counter, Gauge

from codabench_operator.protocol import CLOSED_STAGES

CONNECTED = Gauge("codabench_queue_connected", "1 while the bridge consumes the queue.", ["queue"])
MESSAGES = Gauge("codabench_queue_messages", "Messages that wait in the broker.", ["queue"])
CONSUMERS = Gauge("codabench_queue_consumers", "Workers on the queue, this one included.", ["queue"])
RECEIVED = Counter("codabench_queue_messages_received", "Messages taken and stored.", ["queue", "stage"])
SET_ASIDE = Counter("codabench_queue_messages_set_aside", "Messages that could not be used.", ["queue"])
REPORT_ERRORS = Counter("codabench_report_errors", "Calls to Codabench's API that failed.", ["queue"])
CALL_RATE = Gauge("codabench_call_rate_limit", "Calls a second now allowed to the queue's server.", ["queue"])
UNREPORTED = Gauge("codabench_unreported_submissions", "Submissions whose end Codabench has yet to hear.")


def start(queue: str, *, call_rate: float) -> None:
    """Creates the queue's series. The counters begin at 0, so that `rate` sees their first increase."""
    CALL_RATE.labels(queue).set(call_rate)
    SET_ASIDE.labels(queue)
    REPORT_ERRORS.labels(queue)
    for stage in CLOSED_STAGES:
        RECEIVED.labels(queue, stage)
