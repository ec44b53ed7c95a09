import shutil

import pytest

from collector.store import Store
from schemas.settings import Settings
from tests.miner.mining import shop


def fill(store):
    good, bad = {"good": 12, "tracks": 8}, {"cancels": 6, "idles": 2, "searches": 1}
    return shop.traffic(store, disliked=bad, **good, **bad, loops=2, crashes=1, lies=1)


@pytest.fixture(scope="session")
def usual_week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    with Store(Settings(data=folder)) as store:
        return folder, fill(store)


@pytest.fixture
def week(request, tmp_path):
    """Fills the test's store, so name it before `store`. Nine complaints in three modes, and four silent failures."""
    if request.config.getoption("cluster"):
        return fill(request.getfixturevalue("store"))
    folder, names = request.getfixturevalue("usual_week")
    shutil.copytree(folder, tmp_path / "data")
    return names


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Write the settings file that commands read."""

    def write(text):
        (tmp_path / "failmine.toml").write_text(text)
        monkeypatch.setenv("FAILMINE_CONFIG", str(tmp_path / "failmine.toml"))

    return write
