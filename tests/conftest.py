import pytest

# The tests of each of these folders share a release. The longest stands first.
SHARING = ("queue", "entries")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share costly fixtures go to one worker. The longest groups start first."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(
            pytest.mark.xdist_group(folder if folder in SHARING else item.nodeid.partition("::")[0])
        )
    items.sort(
        key=lambda item: ("unit" in item.path.parts[-4:], [item.path.parent.name != it for it in SHARING])
    )
