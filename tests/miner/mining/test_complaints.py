"""No complaint is lost between its arrival and the queue."""

from datetime import UTC, datetime, timedelta

import pytest

from miner.mining.modes import modes
from miner.mining.sample import sample
from miner.mining.window import count_waiting_conversations
from miner.queue import case_queue, decisions
from miner.reports.digest import digest
from schemas.selection import Selection
from tests.miner.mining import shop
from tests.support.cases import label
from tests.support.commands import miner
from tests.support.traffic import ingest, trace_id, turn, vote


def ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def this_week(service=None):
    return Selection.last(7, service)


def from_now(service=None):
    """A later window, which holds nothing so far."""
    return Selection(datetime.now(UTC), service=service)


def dismiss_all(store):
    for case in case_queue.cases(store, "open"):
        decisions.dismiss(store, case.case_id, "fine", by="ana", version=None)


def traces(cases):
    return [case.trace_id for case in cases]


@pytest.mark.parametrize(
    ("run", "stamped", "arrived", "counts"),
    [(400, 399, 0, 1), (-30, 20, 0, 1), (10, -300, 0, 1), (10, -300, 9, 0)],
    ids=["long ago", "run ahead", "stamp ahead", "stamp ahead, came before"],
)
def test_a_complaint_is_dated_by_its_arrival(store, run, stamped, arrived, counts):
    vote(store, trace_id=trace_id("a"), timestamp=ago(stamped), received_at=ago(arrived))
    shop.send(store, turn("a", hours_ago=run * shop.DAY))
    assert count_waiting_conversations(store, this_week()) == counts


@pytest.mark.slow
def test_old_votes_that_are_imported_are_queued_after_this_weeks(store):
    old = shop.traffic(store, hours_ago=200 * shop.DAY, tracks=8)["tracks"]
    shop.rate(store, "negative", old, timestamp=ago(199))
    shop.traffic(store, first=2000, disliked=["tracks"], tracks=1)
    picked = [it.conversation_id for it in sample(store, this_week(), dry_run=True).picks]
    assert picked[0] == "2000" and sorted(picked[1:]) == old
    assert len(sample(store, Selection(ago(201), ago(198)), dry_run=True).picks) == 8
    assert sample(store, Selection(ago(100), ago(90)), dry_run=True).picks == []


@pytest.mark.slow
def test_complaints_that_did_not_fit_wait_for_a_later_sample(store):
    shop.traffic(store, disliked=["tracks"], tracks=3)
    shop.traffic(store, first=2000, disliked=["tracks"], service="never sampled", tracks=1)
    result = miner("sample", "--limit", 1, "--service", "support", "--json")
    assert len(result.stdout.splitlines()) == 1 and "2 complaints wait for a later sample." in result.stderr
    label(store, case_queue.cases(store)[0])  # nothing stood out in it, so it covers no other
    later = sample(store, from_now(), limit=1)
    assert (len(later.cases), later.waiting, later.explanation) == (1, 1, "1 complaint waits for a later sample.")
    last = sample(store, from_now())
    assert (len(last.cases), last.waiting) == (1, 0)
    assert {case.service for case in case_queue.cases(store)} == {"support"}


@pytest.mark.slow
def test_a_labelled_case_covers_the_waiting_complaints_of_its_mode_while_it_has_its_label(store):
    names = shop.traffic(store, disliked=["cancels", "crashes"], good=3, cancels=4, crashes=2)
    by_kind = {it.conversation_id in names["cancels"]: it for it in sample(store, this_week(), limit=2).cases}
    label(store, by_kind[True])
    later = sample(store, from_now())
    assert [it.conversation_id in names["crashes"] for it in later.cases] == [True]
    assert later.waiting == 0 and "cover 3 earlier complaints" in later.explanation
    assert count_waiting_conversations(store, from_now()) == 0
    decisions.reopen(store, by_kind[True].case_id, by="ana", version=None)
    assert count_waiting_conversations(store, from_now()) == 3


@pytest.mark.slow
def test_a_complaint_whose_trace_comes_after_its_window_is_queued(store):
    vote(store, trace_id=trace_id("a"))
    assert sample(store, this_week()).cases == []
    shop.send(store, turn("a", hours_ago=30 * shop.DAY))
    assert traces(sample(store, from_now()).cases) == [trace_id("a")]


@pytest.mark.slow
@pytest.mark.parametrize("by_trace", [False, True])
@pytest.mark.parametrize("while_open", [False, True])
def test_a_second_complaint_in_a_conversation_gets_its_case_after_the_first(store, by_trace, while_open):
    shop.send(store, *(turn(name, conversation="c", hours_ago=it) for name, it in (("a", 50), ("b", 26))))
    for name, days in (("a", 2), ("b", 1)):
        vote(store, timestamp=ago(days), **{"trace_id": trace_id(name)} if by_trace else {"conversation_id": "c"})
        if while_open or name == "b":
            sampled = sample(store, this_week())
    assert traces(case_queue.cases(store)) == [trace_id("a")] and sampled.waiting == 1
    dismiss_all(store)
    assert traces(sample(store, from_now()).cases) == [trace_id("b")]
    assert count_waiting_conversations(store, this_week()) == 0


@pytest.mark.slow
def test_a_complaint_about_a_conversation_is_answered_by_its_case_on_an_earlier_turn(store):
    shop.send(store, turn("a", *shop.script("loops", 7), conversation="c", hours_ago=2), turn("b", conversation="c"))
    vote(store, conversation_id="c")
    assert traces(sample(store, this_week()).cases) == [trace_id("a")]
    assert count_waiting_conversations(store, this_week()) == 0


@pytest.mark.slow
@pytest.mark.parametrize("days_ago", [0, 20])
def test_beyond_the_read_limit_rare_signs_are_found_among_many_complaints(store, configure, days_ago):
    hours = 1 + days_ago * shop.DAY
    names = shop.traffic(store, hours_ago=hours, tracks=100, errs=100, crashes=1, loops=1, lies=1)
    rare = turn("rare", calls=[("send_label", {}, OSError("no printer"))], conversation="rare", hours_ago=hours)
    shop.send(store, rare)
    shop.rate(store, "negative", ["rare", *(name for kind in names.values() for name in kind)])
    configure("[mining]\nread_limit = 48")
    sizes = {it["name"]: it["size"] for it in shop.lines("modes")}
    assert sorted(sizes.values()) == [1, 1, 1, 1, 100, 100]
    queued = shop.named(shop.lines("sample", "--limit", 6))
    assert {"rare", *names["crashes"], *names["loops"], *names["lies"]} < set(queued)


@pytest.mark.slow
@pytest.mark.parametrize("days_ago", [0, 10, 30])
def test_a_complaint_about_one_turn_does_not_hide_a_crash_in_another(store, days_ago):
    first = turn("a", conversation="7", user="u7", hours_ago=2 + days_ago * shop.DAY)
    shop.send(store, first, shop.spans("crashes", 7))
    vote(store, trace_id=trace_id("a"), received_at=ago(days_ago))
    assert {it.name: (it.size, it.complaints) for it in modes(store, this_week())}["Crashes"] == (1, 0)
    if not days_ago:
        assert traces(sample(store, this_week()).cases) == [trace_id("a")]
        label(store, case_queue.cases(store)[0])
    assert traces(sample(store, this_week()).cases) == [trace_id("7")]


@pytest.mark.slow
def test_users_who_share_a_conversation_id_each_get_their_case(store):
    users = {"ana": 3, "ben": 2, "cy": 1}
    shop.send(store, *(turn(it, conversation="default", user=it, hours_ago=hours) for it, hours in users.items()))
    for user in ("ana", "ben", None):
        vote(store, conversation_id="default", user_id=user)
    sampled = sample(store, this_week(), limit=2)
    assert set(traces(sampled.cases)) == {trace_id("ana"), trace_id("ben")}
    assert sampled.explanation.startswith("1 negative vote matched no trace")
    (traffic,) = digest(store, this_week()).traffic
    assert (traffic.conversations, traffic.disliked) == (3, 2)


def test_a_complaint_after_a_dismissal_reopens_the_case_once(store):
    ingest(store, turn("a"))
    case_queue.enqueue_by_hand(store, trace_id("a"), by="ana")
    dismiss_all(store)
    vote(store, trace_id=trace_id("a"))
    assert traces(sample(store, this_week()).cases) == traces(case_queue.cases(store, "open")) == [trace_id("a")]
    dismiss_all(store)
    assert sample(store, this_week()).cases == []
