import json

import pytest
from click.testing import CliRunner

from collector.cli.group import Commands


@pytest.fixture
def write(tmp_path):
    """Saves bytes or text as they are, and a list as JSON Lines."""

    def save(content, name="file"):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def collector():
    def run(*args, status=0, **options):
        commands = Commands("collector", "")
        result = CliRunner().invoke(commands, list(map(str, args)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return run
