"""Intake: consumes messages from Codabench's broker and stores them as Submissions."""
