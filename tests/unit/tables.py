"""Tables of cases with readable ids."""

import pytest


def table(names, rows):
    """Parametrizes a test with a dictionary, whose keys are the ids of the cases."""
    return pytest.mark.parametrize(names, rows.values(), ids=rows.keys())
