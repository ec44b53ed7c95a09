import pytest


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The folder in which the user types the command."""
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
