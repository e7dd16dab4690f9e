"""The gateway's Prometheus metrics."""

from prometheus_client import Counter, Gauge

from codabench_operator.api.policy import Output

CACHE_LOOKUPS = Counter("codabench_cache_lookups", "A `hit` or `miss` in a node's cache.", ["result"])
SENT_BYTES = Counter("codabench_sent_bytes", "Bytes that left the cluster.", ["output"])
DOWNLOADED_BYTES = Counter("codabench_downloaded_bytes", "Bytes of sources streamed to run pods.")
ARCHIVE_SIZE = Gauge("codabench_archive_size_bytes", "The archive's capacity.")
ARCHIVE_FREE = Gauge("codabench_archive_free_bytes", "Room left in the archive.")
ARCHIVE_WRITABLE = Gauge("codabench_archive_writable", "1 while the archive's volume takes writes.")
OUTPUT_BYTES = Gauge("codabench_archive_output_bytes", "Kept outputs and stored zips.")
OUTPUT_QUOTA = Gauge("codabench_archive_output_quota_bytes", "The quota for kept outputs and stored zips.")

# A series that starts at 0 lets `rate` see its first increase.
for _result in ("hit", "miss"):
    CACHE_LOOKUPS.labels(_result)
for _output in Output:
    SENT_BYTES.labels(_output)
