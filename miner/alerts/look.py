"""One look at every service: brings its counts up to date, and applies the rules."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from collector.store import Store
from collector.worker.flush import flush
from miner.alerts.failures import PAUSE, Mined, keep_topic, mine
from miner.alerts.journal import Journal
from miner.alerts.ledger import Ledger
from miner.alerts.rules.counts import hour_of
from miner.alerts.rules.decision import Decision, Told, decide
from miner.alerts.traffic import Traffic, count_traffic
from miner.mining.modes import group_failures, known_modes
from miner.mining.progress import Progress
from miner.mining.topics import anchors
from miner.queue import mode_states
from schemas.alerts import Alert
from schemas.errors import UnavailableError
from schemas.selection import Selection


def _start(hour: int) -> datetime:
    return datetime.fromtimestamp(hour * 3600, UTC)


@dataclass
class _ServiceLook:
    store: Store
    service: str
    traffic: Traffic
    now: datetime
    progress: Progress
    on_fault: Callable[[str], None]

    def _basis(self) -> str:
        settings = self.store.settings
        mining = settings.mining.model_dump_json(include={"signals", "muted_signals", "write_tools", "read_tools"})
        parts = [mining, settings.feedback.model_dump_json(), *sorted(anchors.load(self.store, self.service))]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]

    def _mine(self, ledger: Ledger, hours: range) -> Mined | None:
        """The window runs on to the present, since votes come after their runs."""
        last, mined = hour_of(self.now), None
        if self.traffic.visits[hours.start - last - 1 :].any() or self.traffic.votes[hours.start - last - 1 :].any():
            window = Selection(_start(hours.start), self.now, self.service)
            mined = mine(self.store, window, self.traffic.accounts, self.progress, self.on_fault)
        ledger.enter(hours, mined, self.traffic, last)
        return mined

    def _update(self, ledger: Ledger) -> list[Mined]:
        """The latest hours are mined by themselves, so that as many of them as possible are read. They come last."""
        last, basis, found = hour_of(self.now), self._basis(), []
        if basis != ledger.basis:
            ledger.basis, ledger.hours = basis, {}
        ledger.on_time.setdefault(last - 1, int(self.traffic.visits[-2]))
        if (first := ledger.first_to_mine(self.traffic, last, last - PAUSE)) is not None:
            found.append(self._mine(ledger, range(first, last - PAUSE)))
        found.append(self._mine(ledger, range(last - PAUSE, last + 1)))
        ledger.save(self.store, self.service, last)
        return [it for it in found if it]

    def _settle_mode(self, alert: Alert, mined: Mined, told: Told) -> None:
        """Say which topic is behind a cause's rise, and call no mode new that an earlier sample saw."""
        assert alert.mode_id and alert.hours is not None and alert.observed is not None
        if leading := mined.leading_topic(alert.mode_id, hour_of(self.now) - alert.hours):
            topic_id, share = leading
            keep_topic(self.store, self.service, topic_id, mined.topics[topic_id])
            told.spikes[topic_id] = told.spikes[alert.mode_id].model_copy()
            alert.kind, alert.mode_id, alert.expected = "new_mode", topic_id, None
            alert.observed = round(alert.observed * share)
        elif (known := known_modes(self.store).get(alert.mode_id)) and known.first_seen < self.now - timedelta(days=2):
            alert.kind = "spike"

    def run(self, told: Told) -> Decision:
        ledger, lives = Ledger.load(self.store, self.service), mode_states.lives(self.store)
        found = self._update(ledger)
        counts = ledger.counts(
            self.service, self.traffic, hour_of(self.now), {k: it.leads_to for k, it in lives.items()}
        )
        decision = decide(counts, told, self.now, {it.mode_id for it in lives.values() if it.state == "ignored"})
        for alert in decision.alerts:
            if alert.mode_id and found:
                self._settle_mode(alert, found[-1], told)
        # Grouping reopens the fixed modes that came back, and gives the reported ones a page.
        wanted = {it.mode_id for it in lives.values() if it.state == "fixed"} | {it.mode_id for it in decision.alerts}
        for mined in found:
            if failures := [it for it in mined.failures if it.mode_id in wanted]:
                group_failures(self.store, failures, mined.window)
        # One that is still fixed failed only in runs from before its fix.
        fixed = {it.mode_id for it in mode_states.lives(self.store).values() if it.state == "fixed"}
        return decision._replace(alerts=[it for it in decision.alerts if it.mode_id not in fixed])


def _returns(store: Store, journal: Journal, now: datetime) -> Iterator[Alert]:
    """Whether this look found them, or a sample or the page did."""
    for mode in known_modes(store).values():
        if mode.reopened_at and mode.state == "open" and journal.returns.get(mode.mode_id) != mode.reopened_at:
            journal.returns[mode.mode_id] = mode.reopened_at
            yield Alert(
                kind="reopened",
                service=mode.service,
                raised_at=now,
                mode_id=mode.mode_id,
                version=mode.reopened_version,
            )


def look(
    store: Store, journal: Journal, now: datetime, progress: Progress, on_fault: Callable[[str], None]
) -> Decision:
    """Notes in the journal what it tells. The caller adds the alerts, and saves it."""
    with suppress(UnavailableError):  # a worker that is stuck is one way for traffic to stop
        flush(store)
    alerts, in_doubt, told = [], False, {}
    for service, traffic in sorted(count_traffic(store, now).items()):
        told[service] = journal.told.get(service, Told()).model_copy(deep=True)
        decision = _ServiceLook(store, service, traffic, now, progress, on_fault).run(told[service])
        alerts += decision.alerts
        in_doubt |= decision.in_doubt
    returns = list(_returns(store, journal, now))
    journal.told = told
    back = {it.mode_id for it in returns}
    return Decision([*returns, *(it for it in alerts if it.mode_id not in back)], in_doubt)
