import pytest

from tests.miner.mining.conftest import configure, usual_week, week  # noqa: F401
from tests.miner.reports.hook import webhook


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with webhook() as server:
        yield server
