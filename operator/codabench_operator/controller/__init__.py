"""Turns a Submission into a workspace, Jobs and a status: observe, decide, write the status, act."""
