"""One module for each command. Its `main` has the command's flags, and `cli/app.py` has its summary."""
