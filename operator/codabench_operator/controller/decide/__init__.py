"""Pure functions that turn a Submission and its children into a new status and the actions to take."""
