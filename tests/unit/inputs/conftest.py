import pytest

from tests.unit.inputs.podless import Podless


@pytest.fixture
def podless(tmp_path, monkeypatch):
    return Podless(tmp_path, monkeypatch)
