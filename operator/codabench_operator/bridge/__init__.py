"""Everything Codabench: messages in; statuses, scores and the live log out. It knows nothing of pods."""
