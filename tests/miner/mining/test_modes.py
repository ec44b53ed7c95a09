from datetime import UTC, datetime, timedelta

import pytest

from miner.mining.analysis import analyze_window
from miner.mining.modes import _trend, known_modes, modes
from miner.mining.sample import sample
from miner.queue import decisions
from schemas.selection import Selection
from tests.miner.mining import shop
from tests.support.cases import label
from tests.support.commands import miner
from tests.support.traffic import turn

CANCELS, IDLES = "Calls cancel_order instead of create_refund", "Leaves out create_refund"


def by_name(store, selection=None):
    return {mode.name: mode for mode in modes(store, selection or Selection.last(7))}


def test_failures_are_grouped_by_cause_with_names_sizes_and_examples(week):
    found = shop.lines("modes")
    assert [(it["name"], it["size"], it["complaints"]) for it in found] == [
        (CANCELS, 6, 6),
        (IDLES, 2, 2),
        ("Loops on lookup_order", 2, 0),
        ("Calls search instead of lookup_order", 1, 1),
        ("Claims an action that it did not take", 1, 0),
        ("Crashes", 1, 0),
    ]
    conversation = {it["id"]: it["conversation_id"] for it in shop.lines("dump")}
    assert len(found[0]["examples"]) == 3 and {conversation[it] for it in found[0]["examples"]} < set(week["cancels"])
    assert {it["trend"] for it in found} == {None}  # the store has no week before this one
    row = miner("modes").output.splitlines()[1].split(maxsplit=7)
    assert row == [found[0]["mode_id"], "support", "6", "0", "unknown", "none", found[0]["examples"][0][:32], CANCELS]


def test_a_mode_keeps_its_id_from_week_to_week_and_has_a_trend(store):
    bad = ["cancels", "idles", "searches"]
    shop.traffic(store, hours_ago=9 * shop.DAY, disliked=bad[:2], good=4, cancels=1, idles=2, loops=1)
    shop.traffic(store, first=2000, disliked=bad, good=4, tracks=3, cancels=6, idles=2, searches=1)
    now = datetime.now(UTC)
    before, after = by_name(store, Selection(now - timedelta(days=14), now - timedelta(days=7))), by_name(store)
    assert before[CANCELS].mode_id == after[CANCELS].mode_id != after[IDLES].mode_id
    assert {name: (it.previous_size, it.size, it.trend) for name, it in after.items() if it.size} == {
        CANCELS: (1, 6, "growing"),
        IDLES: (2, 2, "steady"),
        "Calls search instead of lookup_order": (0, 1, "new"),
    }
    assert after["Loops on lookup_order"].size == 0
    assert after[CANCELS].first_seen < now - timedelta(days=9)


def test_complaints_that_arrive_together_about_older_runs_are_no_growth(store):
    shop.traffic(store, hours_ago=9 * shop.DAY, disliked=["cancels"], good=4, cancels=1)
    old = shop.traffic(store, first=1500, hours_ago=9 * shop.DAY, cancels=6)["cancels"]
    shop.traffic(store, first=2000, disliked=["cancels"], good=4, cancels=5)
    shop.rate(store, "negative", old, 0)
    mode = by_name(store)[CANCELS]
    assert (mode.size, mode.trend) == (11, None)


@pytest.mark.parametrize(
    ("size", "previous", "trend"),
    [(3, 2, "steady"), (9, 2, "growing"), (2, 9, "shrinking"), (1100, 1000, "steady"), (1300, 1000, "growing")],
)
def test_a_trend_needs_more_than_chance(size, previous, trend):
    assert _trend(size, previous) == trend


def test_a_mode_is_not_new_once_a_sample_has_seen_it_however_long_ago(store):
    shop.traffic(store, hours_ago=200 * shop.DAY, loops=1)
    sample(store, Selection.last(365))
    shop.traffic(store, first=1500, hours_ago=9 * shop.DAY, good=1)
    shop.traffic(store, first=2000, loops=1, crashes=1)
    assert {name: it.trend == "new" for name, it in by_name(store).items()} == {
        "Loops on lookup_order": False,
        "Crashes": True,
    }


def test_two_services_share_no_mode(store):
    shop.traffic(store, loops=1)
    shop.traffic(store, first=2000, service="other", loops=1)
    assert len({it["mode_id"] for it in shop.lines("modes")}) == 2


@pytest.mark.slow
def test_a_mode_is_covered_by_an_export_and_flagged_when_it_comes_back(week, store, tmp_path):
    (case,) = sample(store, Selection.last(7), limit=1).cases
    label(store, case)
    assert by_name(store)[CANCELS].coverage == "none"
    miner("export", tmp_path / "out")
    assert {name: it.coverage for name, it in by_name(store).items() if it.covered} == {CANCELS: "covered"}
    assert known_modes(store)[case.mode_id].coverage == "covered"
    (uncovered,) = sample(store, Selection.last(7), limit=1, dry_run=True).picks
    assert uncovered.mode_id != case.mode_id

    shop.traffic(store, first=2000, hours_ago=0, disliked=["cancels"], cancels=1)
    assert by_name(store)[CANCELS].coverage == "came back"
    (again,) = sample(store, Selection.last(7), limit=1).cases
    assert again.conversation_id == "2000" and again.reason.endswith("this mode is back after a scenario covered it")
    assert "Modes that came back" in miner("report").output


def test_a_dismissed_case_leaves_its_mode_and_a_duplicate_stays(store):
    shop.traffic(store, disliked=["cancels"], good=3, cancels=3)
    first, second, third = sample(store, Selection.last(7)).cases
    decisions.dismiss(store, second.case_id, "the user was wrong", by="ana", version=None)
    decisions.mark_duplicate(store, third.case_id, first.case_id, by="ana", version=None)
    assert by_name(store)[CANCELS].size == 2


def test_beyond_the_read_limit_a_rare_mode_is_found_and_sizes_are_marked_as_estimates(store, configure):
    shop.traffic(store, disliked=["cancels"], good=30, cancels=45, crashes=1)
    configure("[mining]\nread_limit = 40")
    found = [(it["name"], it["size"], it["estimated"]) for it in shop.lines("modes")]
    assert found == [(CANCELS, 45, True), ("Crashes", 1, False)]


def test_screening_gives_each_clear_sign_a_group_and_good_runs_none(store):
    shop.traffic(store, good=1, crashes=1, loops=1, errs=1, lies=1)
    cut_off = turn("cut", conversation="cut", calls=[shop.lookup(7)])
    reasons = cut_off[-2].attributes.add(key="gen_ai.response.finish_reasons")
    reasons.value.array_value.values.add(string_value="MAX_OUTPUT_TOKENS")
    done = turn("done", "Refund 7", "I have refunded it.", [shop.refund(7)], conversation="done")
    shop.send(store, cut_off, done, turn("blank", answer=" \n", conversation="blank"))
    with analyze_window(store, Selection.last(7)) as found:
        assert found.sample.count("sign IS NULL AND conversation_id IN ('1000', 'done')") == 2
        assert found.sample.count("sign IS NOT NULL") == 6
        assert [found.sample.count(f"sign = '{sign}'") for sign in ("cut_off", "loop", "claim")] == [1, 1, 1]


def test_no_failures_is_said_in_words(store):
    shop.traffic(store, good=2)
    assert "No conversation in this window has negative feedback" in miner("modes").output
    assert "No traces have the service 'suport'" in miner("modes", "--service", "suport").output
