"""Real spans and votes, the schedule with a moved clock, and a webhook on loopback."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from apscheduler.triggers.interval import IntervalTrigger

from collector.store import state
from miner import schedule
from miner.alerts import look, watch
from miner.alerts.journal import Journal
from miner.alerts.wording import page_address
from miner.mining.modes import find_mode, modes
from miner.mining.sample import sample
from miner.queue import mode_states
from schemas.alerts import Alert
from schemas.selection import Selection
from schemas.settings import Settings
from tests.miner.mining import shop
from tests.support.commands import miner
from tests.support.stored import reopened
from tests.support.traffic import turn

PAGE = "https://failmine.example.com"
HOUR = timedelta(hours=1)


class Service:
    """Hour 0 began at a whole hour, two days ago."""

    def __init__(self, store, hook):
        self.store = reopened(store, schedule={"webhook_url": hook.url}, web={"public_url": PAGE})
        self.start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - 48 * HOUR
        self.hook, self.orders = hook, iter(range(1000, 100_000))

    def ago(self, hour):
        return (datetime.now(UTC) - self.start) / HOUR - hour

    def run(self, kind, count, hours, **resource):
        made = {next(self.orders): hour for hour in hours for _ in range(count)}
        shop.send(self.store, *(shop.spans(kind, it, self.ago(hour + 0.5)) for it, hour in made.items()), **resource)
        return list(made)

    def ask(self, hour, questions, user=None):
        """Each gets a thumbs-down."""
        names = [str(next(self.orders)) for _ in questions]
        turns = (
            turn(name, question, "I see.", conversation=name, user=user or f"u{name}", hours_ago=self.ago(hour + 0.5))
            for name, question in zip(names, questions, strict=True)
        )
        shop.send(self.store, *turns)
        shop.rate(self.store, "negative", names, self.ago(hour + 0.6))

    def look(self, hour):
        """What the webhook is sent when the schedule wakes."""
        before = len(self.hook.posts)
        schedule.look_due(self.store, self.start + hour * HOUR + timedelta(minutes=1))
        return "\n\n".join(it["text"] for it in self.hook.posts[before:])

    @property
    def alerts(self):
        return watch.list_alerts(self.store, 200).alerts


@pytest.fixture
def service(store, hook):
    made = Service(store, hook)
    with made.store:
        yield made


@pytest.fixture
def usual(service):
    """Three days of history, with a mode in it."""
    service.run("good", 3, range(-72, 0))
    service.run("loops", 1, range(-72, 0, 6))
    return service


@pytest.mark.slow
def test_a_spike_is_posted_once_and_the_mode_again_when_it_comes_back(usual, hook, monkeypatch):
    assert usual.look(0) == ""
    windows, mine = [], look.mine
    monkeypatch.setattr(look, "mine", lambda store, window, *rest: windows.append(window) or mine(store, window, *rest))
    usual.run("loops", 20, [0, 1])
    usual.run("good", 3, [0, 1])
    hook.statuses = [503]
    usual.look(1)
    assert "503" in watch.list_alerts(usual.store, 1).last_error
    text = usual.look(1.2)
    [alert] = usual.alerts
    assert text == (
        "*failmine* Spike in `support`: `Loops on lookup_order`. It hit 20 people in about 1 hour, "
        f"where about 3 were expected.\n{PAGE}/modes/{alert.mode_id}"
    )
    assert (alert.delivery, watch.list_alerts(usual.store, 1).last_error) == ("posted", None)
    assert usual.look(2) == ""
    assert [it.until - it.since < 4 * HOUR for it in windows] == [True, True]
    assert [it.mode_id for it in modes(usual.store, Selection.last(7))] == [alert.mode_id]

    mode_states.mark_fixed(usual.store, alert.mode_id, by="ana", at=usual.start + 2 * HOUR)
    mode_states.rename(usual.store, alert.mode_id, "<!channel> as jo@acme.org said", by="ana")
    assert usual.look(3) == ""
    usual.run("loops", 1, [3])
    text = usual.look(4)
    assert "A fixed mode came back in `support`: `&lt;!channel&gt; as " in text
    assert "jo@acme.org" not in text
    assert usual.look(5) == ""


@pytest.mark.slow
def test_a_new_topic_has_the_id_that_the_sample_gives_it_and_one_angry_user_has_none(usual):
    assert usual.look(0) == ""
    usual.ask(0, [f"Why does the zeppelin voucher {n} not work at checkout?" for n in range(15)], user="angry")
    usual.run("good", 3, [0])
    assert usual.look(1) == ""
    usual.ask(1, [f"How do I renew the warranty on my bicycle, number {n}?" for n in range(20)])
    text = usual.look(2)
    [alert] = usual.alerts
    assert text.startswith("*failmine* New failure mode in `support`: `Disliked answer")
    assert "How do I" not in text
    assert find_mode(usual.store, alert.mode_id).size == alert.observed == 20
    assert sample(usual.store, Selection.last(7)).modes[alert.mode_id].size == 20
    assert usual.look(3) == ""
    kept = " ".join(value for name, value in state.load_all(usual.store.catalog).items() if name.startswith("alerts"))
    assert not [word for word in ("warranty", "zeppelin", "angry") if word in kept]


@pytest.mark.slow
def test_looks_leave_the_sample_as_it_was_and_pass_over_an_ignored_mode(usual):
    usual.ask(-2, ["Where is my bicycle warranty?"] * 3)
    [loops] = [it for it in modes(usual.store, Selection.last(7)) if "Loops" in it.name]
    mode_states.ignore(usual.store, loops.mode_id, by="ana")
    usual.run("loops", 20, [0])
    before = sample(usual.store, Selection.last(7), dry_run=True)
    assert (usual.look(1), usual.alerts) == ("", [])
    assert sample(usual.store, Selection.last(7), dry_run=True) == before
    mode_states.reopen(usual.store, loops.mode_id, by="ana")
    assert "Spike" in usual.look(2)


@pytest.mark.slow
def test_imported_history_and_late_votes_are_no_news_but_teach_what_is_usual(service):
    service.run("good", 3, [-1])
    assert service.look(0) == ""
    service.run("good", 3, range(-60, 1))
    service.run("loops", 4, range(-60, 1))
    shop.rate(service.store, "negative", service.run("idles", 30, [-30]), service.ago(0.5))
    assert service.look(1) == ""
    service.run("crashes", 12, [1])
    assert "New failure mode in `support`: `Crashes`" in service.look(2)


@pytest.mark.slow
def test_a_worse_version_and_votes_and_traffic_that_stop(service):
    old, new = {"service.version": "1.0"}, {"service.version": "1.1"}
    for hour in range(-168, -163):
        orders = service.run("tracks", 25, [hour], **old)
        shop.rate(service.store, "positive", orders[:12], service.ago(hour + 0.6))
        shop.rate(service.store, "negative", orders[-1:], service.ago(hour + 0.6))
    for hour in (-3, -2, -1):
        shop.rate(service.store, "negative", service.run("tracks", 20, [hour], **new)[:10], service.ago(hour + 0.6))
    text = service.look(0)
    assert "Version `1.1` of `support` is disliked more than those before it: thumbs-downs from 30 people" in text
    assert f"{PAGE}/trends?service=support" in text
    service.run("tracks", 25, [0, 1, 2], **new)
    assert service.look(3).startswith("*failmine* Votes have stopped: `support` has runs, but no vote for 3 hours")
    assert service.look(4) == ""
    assert service.look(5).startswith("*failmine* Traffic has stopped: no run of `support` for 2 hours")
    assert service.look(6) == ""


def waiting(service, count):
    raised = {"kind": "traffic_stopped", "raised_at": service.start, "delivery": "waiting"}
    Journal(alerts=[Alert(service=f"s{it}", **raised) for it in range(count)]).save(service.store)


def test_several_miners_post_each_alert_once(service, hook):
    waiting(service, 7)
    together = threading.Barrier(3)

    def wake(_):
        with reopened(service.store, schedule={"webhook_url": hook.url}) as own:
            together.wait()
            schedule.look_due(own, service.start)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(wake, range(3)))
    service.look(0)
    assert [it["text"].count("*failmine*") for it in hook.posts] == [5, 2]


def test_an_alert_waits_three_days_for_the_webhook(service, hook):
    waiting(service, 1)
    hook.statuses = [404, 500]
    assert all([service.look(1), service.look(71)])
    assert (service.look(73), service.alerts[0].delivery) == ("", "dropped")


@pytest.mark.slow
def test_the_running_schedule_looks(service, monkeypatch):
    monkeypatch.setattr(schedule, "_LOOKS", IntervalTrigger(seconds=0.05))
    looked = threading.Event()
    monkeypatch.setattr(watch, "_post", lambda *_: looked.set())
    with schedule.weekly(service.store):
        looked.wait()
    assert watch.list_alerts(service.store, 1).last_looked


def test_a_look_that_fails_says_so_without_the_faults_text(service, monkeypatch):
    monkeypatch.setattr(look, "count_traffic", lambda *_: {}["a user's words"])
    service.look(0)
    error = watch.list_alerts(service.store, 1).last_error
    assert "KeyError" in error
    assert "words" not in error


@pytest.mark.slow
def test_the_command_checks_and_lists_with_no_webhook(usual, hook, monkeypatch, caplog):
    monkeypatch.setenv("FAILMINE_DATA", str(usual.store.folder))
    assert "Nothing has looked yet" in miner("alerts", status=0).stdout
    usual.run("crashes", 12, [47])
    assert "no webhook" in miner("alerts", "--check", status=0).stdout
    assert json.loads(miner("alerts", "--check", "--json", status=0).stdout)["kind"] == "new_mode"
    assert ("alert: new mode in 'support'" in caplog.text, hook.posts) == (True, [])
    monkeypatch.setenv("FAILMINE_SCHEDULE__ALERTS", "false")
    assert "schedule.alerts" in miner("alerts", "--check", status=2).stderr


@pytest.mark.parametrize(
    ("web", "address"),
    [
        ({}, "http://127.0.0.1:8432"),
        ({"host": "::1"}, "http://[::1]:8432"),
        ({"host": "0.0.0.0", "hostnames": ["mine.example"]}, "http://mine.example:8432"),
        ({"public_url": "https://mine.example/"}, "https://mine.example"),
    ],
)
def test_links_go_to_the_pages_address(web, address):
    assert page_address(Settings(web=web)) == address


def test_an_address_with_a_password_is_refused():
    with pytest.raises(ValueError, match="give only the address"):
        Settings(web={"public_url": "https://ana:secret@mine.example"})


@pytest.mark.slow
def test_a_version_from_before_the_fix_raises_no_spike(usual):
    [loops] = [it for it in modes(usual.store, Selection.last(7)) if "Loops" in it.name]
    mode_states.mark_fixed(usual.store, loops.mode_id, by="ana", version="2.0")
    usual.run("loops", 20, [0], **{"service.version": "1.0"})
    assert (usual.look(1), usual.alerts) == ("", [])
    usual.run("loops", 20, [1], **{"service.version": "2.1"})
    assert usual.look(2).startswith("*failmine* A fixed mode came back")
    assert usual.look(3) == ""
