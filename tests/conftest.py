import os
import shutil

import pytest

from collector.store import Store
from collector.store.catalog import FolderCatalog
from schemas.settings import Settings

OPT_IN = {
    "install": "failmine is installed as users install it",
    "formats": "another tool's real library is used",
    "agents": "agents on real frameworks are run",
}


def pytest_addoption(parser):
    for name, meaning in OPT_IN.items():
        parser.addoption(f"--{name}", action="store_true", help=f"run only the tests in which {meaning}")
    parser.addoption("--cluster", action="store_true", help="test on PostgreSQL and S3; see deploy/cluster-test")


def pytest_configure(config):
    config.addinivalue_line("markers", "embedded: it has no meaning in a cluster")
    config.addinivalue_line("markers", "slow: it kills, starts servers or drives a browser")
    for name, meaning in OPT_IN.items():
        config.addinivalue_line("markers", f"{name}: {meaning}. It runs only with --{name}")
    if config.getoption("cluster"):
        config.pluginmanager.import_plugin("tests.system.cluster.fixtures")


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "cluster" and not config.getoption("cluster")) or None


def pytest_collection_modifyitems(config, items):
    for name in OPT_IN:
        items[:] = [item for item in items if bool(item.get_closest_marker(name)) == config.getoption(name)]
    if config.getoption("cluster"):
        items[:] = [
            item
            for item in items
            if {"store", "new_storage"} & set(item.fixturenames) and not item.get_closest_marker("embedded")
        ]


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    """No test sees the developer's own settings, data, exporter or cloud."""
    for name in list(os.environ):
        if name.startswith(("FAILMINE_", "OTEL_", "AWS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("FAILMINE_DATA", str(tmp_path / "data"))


@pytest.fixture(scope="session")
def migrated_catalog(tmp_path_factory):
    folder = tmp_path_factory.mktemp("migrated")
    catalog = FolderCatalog(folder)
    catalog.migrate()
    catalog.close()
    return folder / "catalog.sqlite"


@pytest.fixture
def store(tmp_path, request, migrated_catalog):
    """The store that commands in the same test open too."""
    storage = request.getfixturevalue("shared_storage") if request.config.getoption("cluster") else {}
    if not storage and not (tmp_path / "data").exists():
        (tmp_path / "data").mkdir(0o700)
        shutil.copy2(migrated_catalog, tmp_path / "data")
    with Store(Settings(data=tmp_path / "data", storage=storage)) as opened:
        yield opened
