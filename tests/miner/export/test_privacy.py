"""Under default settings, nothing that leaves the store names the customer."""

import re

import pytest

from miner.export import formats
from miner.queue import case_queue
from miner.scenarios.loader import load_scenarios
from tests.support.cases import label, pick
from tests.support.commands import miner
from tests.support.customer import MOVE, PRIVATE, moving_house
from tests.support.traffic import ingest


@pytest.fixture
def case(store):
    ingest(store, moving_house())
    return case_queue.enqueue(store, [pick(store, "move")])[0]


def test_no_format_names_the_customer_in_a_file_or_a_path(store, case, tmp_path):
    rule = {"name": "Tell Ingrid first", "tool": "set_address", "max_calls": 1}
    label(store, case, id="ingrid_moves", tags=["halvorsen"], expected_tools=[MOVE], invariants=[rule])
    for name in formats.NAMES:
        assert miner("export", tmp_path / name, "--format", name).exit_code == 0
        text = " ".join(f"{file.name} {file.read_text()}" for file in (tmp_path / name).rglob("*.*") if file.is_file())
        assert "Trail Boots" in text or name != formats.NATIVE
        assert re.findall(PRIVATE, text) == [], name


def test_the_expected_call_can_be_made_from_what_the_user_says(store, case, tmp_path):
    label(store, case, expected_tools=[MOVE], redact=["88 Tollgate Road, Apt 17, Tarrytown, NY 10591"])
    miner("export", tmp_path / "repo")
    [scenario] = load_scenarios(tmp_path / "repo")
    args = scenario.expected_calls[0].args
    assert scenario.proof == "fails_source"
    assert "{street}, {unit}, {city}, NY {zip}".format(**args) in scenario.input
    assert args["user_id"] == scenario.context["user_id"]
