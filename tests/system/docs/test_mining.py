"""The guide to mining is true of the code."""

from typing import get_args

from collector.common.configuration import load_settings
from schemas.settings.miner import BuiltInSignal
from tests.miner.mining import shop
from tests.support.paths import DOCS
from tests.support.traffic import turn
from tests.system.docs.pages import blocks

PAGE = DOCS / "guides/mine.md"


def test_every_signal_is_described():
    assert [name for name in get_args(BuiltInSignal) if f"`{name}`" not in PAGE.read_text()] == []


def test_the_examples_of_settings_work(store, tmp_path, monkeypatch):
    signal, effects, schedule = blocks(PAGE, "toml")
    (tmp_path / "failmine.toml").write_text(effects + signal + schedule)
    monkeypatch.setenv("FAILMINE_CONFIG", str(tmp_path / "failmine.toml"))
    assert load_settings(tmp_path / "failmine.toml").schedule.timezone == "Europe/Berlin"
    shop.send(store, *(turn(str(it), calls=[shop.refund(7, amount=it)]) for it in (20, 900, "all")))
    assert [case["reason"] for case in shop.lines("sample")] == ["unrated: large_refund: refunded 900"]
