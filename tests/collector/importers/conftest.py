import json
from functools import partial

import pytest

from tests.support import commands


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
    return partial(commands.collector, status=0)
