"""The programs that the chart runs as Helm hooks."""
