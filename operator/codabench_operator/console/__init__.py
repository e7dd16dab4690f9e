"""The console that `kubectl codabench ui` serves to the user's own browser."""
