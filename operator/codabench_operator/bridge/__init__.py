"""The bridge: turns Codabench's queue messages into Submissions, and reports status, scores and logs back."""
