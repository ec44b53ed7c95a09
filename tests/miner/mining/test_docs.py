import re
from typing import get_args

from collector.common.configuration import load_settings
from schemas.settings.miner import BuiltInSignal
from tests.miner.mining import shop
from tests.support.paths import DOCS
from tests.support.traffic import turn

PAGES = "".join((DOCS / name).read_text() for name in ("mining.md", "schedule.md"))


def test_every_signal_is_described():
    assert [name for name in get_args(BuiltInSignal) if f"`{name}`" not in PAGES] == []


def test_the_examples_of_settings_work(store, configure, tmp_path):
    signal, effects, schedule = re.findall(r"^```toml\n(.*?)^```", PAGES, re.MULTILINE | re.DOTALL)
    configure(effects + signal + schedule)
    assert load_settings(tmp_path / "failmine.toml").schedule.timezone == "Europe/Berlin"
    shop.send(store, *(turn(str(it), calls=[shop.refund(7, amount=it)]) for it in (20, 900, "all")))
    assert [case["reason"] for case in shop.lines("sample")] == ["unrated: large_refund: refunded 900"]
