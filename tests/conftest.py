import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share costly fixtures go to one worker. The longest group starts first."""
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group("queue" if _is_queue(item) else item.nodeid.partition("::")[0])
        )
    items.sort(key=lambda item: ("unit" in item.path.parts[-4:], not _is_queue(item)))


def _is_queue(item):
    return item.path.parent.name == "queue"
