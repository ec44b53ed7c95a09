"""Seeded histories of a real store, compared with the model after every step. STORE_HISTORIES sets how many."""

import copy
import os
import random
from datetime import UTC, datetime
from unittest.mock import patch

import pytest

from collector.admin.backups import back_up
from collector.admin.erase import ErasureTarget, erase, plan
from collector.admin.rebuild import rebuild
from collector.admin.restore import restore
from collector.maintenance import compaction, upkeep
from collector.otlp.records import spans_of
from collector.receiver.receiver import Receiver
from collector.store import Store, queries
from collector.worker.flush import flush
from miner.queue import case_queue
from schemas.feedback import Feedback
from schemas.selection import Selection
from schemas.settings import Settings
from tests.support.cases import pick
from tests.support.spans import normalize
from tests.support.stored import files_with, sql
from tests.support.traffic import request, trace_id, turn
from tests.system.durability.model import Model, is_old, user_of

pytestmark = pytest.mark.slow

TRACES = {
    name: turn(
        name, f"Said in {name}", calls=[("look", {}, name)], user=user_of(name), hours_ago=1 + 999 * is_old(name)
    )
    for name in ("ana-new", "ana-old", "ben-new", "ben-old", "cai-new")
}
NAMES = list(TRACES)


def spans(name, places):
    return [TRACES[name][place] for place in sorted(places)]


class History:
    """Does each operation to a store and to the model, with arguments from `rng`."""

    def __init__(self, folder, rng):
        self.folder, self.rng = folder, rng
        self.store, self.model, self.backed_up = self.opened(), Model(), None

    def opened(self, **retention):
        return Store(Settings(data=self.folder / "data", worker={"grace_minutes": 0}, retention=retention))

    def compare(self):
        model, store = self.model, self.store
        expected = {
            run.id: run.model_copy(update={"user_feedback": model.feedback_on(name)})
            for name, places in model.shown.items()
            for run in normalize(spans_of(request(spans(name, places))))
        }
        assert {run.id: run for run in queries.trajectories(store, Selection())} == expected
        listed = "SELECT id FROM trajectories UNION ALL SELECT id FROM feedback UNION ALL SELECT trace_id FROM cases"
        assert sorted(id_ for (id_,) in sql(store, listed)) == sorted(
            [*expected, *model.votes, *map(trace_id, model.cases)]
        )

    def send(self, count=3):
        """New spans, late ones and resent ones."""
        parts = [(self.rng.choice(NAMES), set(self.rng.sample(range(4), self.rng.randint(1, 4)))) for _ in range(count)]
        Receiver(self.store).export("traces", request([span for part in parts for span in spans(*part)]))
        self.model.waiting_spans += parts

    def vote(self):
        name, voter, rating = map(self.rng.choice, (NAMES, "xy", ["negative", "positive", None]))
        stated = {"id": f"{voter} on {name}", "user_id": voter, "label": rating, "retracted": rating is None}
        given = Feedback(**stated, trace_id=trace_id(name), source="api", received_at=datetime.now(UTC))
        Receiver(self.store).accept_feedback([given])
        self.model.waiting_votes.append((given.id, name, rating))

    def flush(self):
        flush(self.store)
        self.model.flush()
        self.compare()

    def queue(self):
        if not self.model.shown:
            return
        name = self.rng.choice(sorted(self.model.shown))
        case_queue.enqueue(self.store, [pick(self.store, name)])
        self.model.queue(name)
        self.compare()

    def compact(self):
        with patch.object(compaction, "FAN_IN", 2):
            upkeep.run(self.store)
        self.compare()

    def expire(self):
        raw = self.rng.random() < 0.5
        flush(self.store)
        with self.opened(**{"raw_days": 1e-9} if raw else {"trajectory_days": 7}) as limited:
            upkeep.run(limited)
        self.model.flush()
        self.model.expire_raw() if raw else self.model.expire_trajectories()
        self.compare()

    def rebuild(self):
        list(rebuild(self.store))
        self.model.flush()
        self.compare()

    def erase(self):
        name, whole_user = self.rng.choice(NAMES), self.rng.random() < 0.5
        subject = ErasureTarget(user=user_of(name)) if whole_user else ErasureTarget(trace=trace_id(name))
        erase(self.store, plan(self.store, subject))
        self.model.flush()
        self.model.erase(subject.user or name)
        self.compare()

    def back_up(self):
        back_up(self.store, self.folder / "backup.tar")
        self.model.flush()
        self.backed_up = copy.deepcopy(self.model)
        self.compare()

    def restore(self):
        self.store.close()
        restore(self.store.settings, self.folder / "backup.tar", replace=True)
        self.store, erased, self.model = self.opened(), self.model.erased, copy.deepcopy(self.backed_up)
        self.model.erase(*erased)
        self.compare()


OPERATIONS = ["send", "vote", "flush", "queue", "compact", "expire", "rebuild", "erase", "back_up", "restore"]
ROUND = 5  # histories, which between them have every operation follow every other, and itself


def operations(number):
    """One history's share of a de Bruijn sequence. Each round has the operations in another order."""
    order = random.Random(number // ROUND).sample(OPERATIONS, len(OPERATIONS))
    sequence = []
    for place, first in enumerate(order):
        sequence.append(first)
        for second in order[place + 1 :]:
            sequence += [first, second]
    length = len(sequence) // ROUND
    start = number % ROUND * length
    return [*sequence, sequence[0]][start : start + length + 1]


@pytest.mark.parametrize("number", range(int(os.environ.get("STORE_HISTORIES", ROUND))))
def test_the_store_agrees_with_the_model_after_every_step(number, tmp_path):
    history = History(tmp_path, random.Random(number))
    try:
        history.send(count=8)
        history.back_up()
        for operation in operations(number):
            print(operation)  # a failure shows the steps that led to it
            getattr(history, operation)()
        history.flush()
        for name in history.model.erased & TRACES.keys():
            assert files_with(history.store.folder, f"Said in {name}") == []
    finally:
        history.store.close()
