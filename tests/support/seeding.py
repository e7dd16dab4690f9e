"""Property-based tests that draw the same examples each time."""

from hypothesis import settings

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
