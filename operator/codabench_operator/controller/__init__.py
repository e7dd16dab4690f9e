"""The controller, which reconciles each Submission into a workspace claim, Jobs and a status."""
