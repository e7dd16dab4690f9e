"""Reading, checking and planning the runs of a competition bundle. Nothing here needs a cluster."""
