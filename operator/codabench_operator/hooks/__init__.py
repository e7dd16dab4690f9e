"""What the chart runs as Helm hooks."""
