"""With `--cluster`, the `store` fixture and every command are on PostgreSQL and S3."""

import secrets
import tempfile
from pathlib import Path

import pytest

from tests.system.cluster.servers import Postgres, Seaweed, Spark


@pytest.fixture(scope="session")
def servers_folder():
    """Not pytest's own, which PostgreSQL's user could not enter."""
    with tempfile.TemporaryDirectory(prefix="failmine-") as folder:
        Path(folder).chmod(0o711)
        yield Path(folder)


def _running(server):
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def postgres(servers_folder):
    yield from _running(Postgres(servers_folder))


@pytest.fixture(scope="session")
def seaweed(servers_folder):
    yield from _running(Seaweed(servers_folder))


@pytest.fixture(scope="module")
def spark_cluster(servers_folder, seaweed):
    yield from _running(Spark(servers_folder, seaweed.variables))


@pytest.fixture
def new_storage(own_settings, postgres, seaweed, monkeypatch):
    """Makes the [storage] of an empty cluster."""
    for name, value in seaweed.variables.items():
        monkeypatch.setenv(name, value)
    names = []

    def make():
        names.append(name := f"test_{secrets.token_hex(6)}")
        postgres.execute(f"CREATE DATABASE {name}")
        return {"catalog": postgres.url(name), "files": f"s3://{seaweed.bucket}/{name}"}

    yield make
    for name in names:
        postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def shared_storage(new_storage, monkeypatch):
    storage = new_storage()
    for name, value in storage.items():
        monkeypatch.setenv(f"FAILMINE_STORAGE__{name.upper()}", value)
    return storage
