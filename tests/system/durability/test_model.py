"""Random histories of a real store, compared with the model after every step. STORE_HISTORIES sets how many."""

import copy
import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from collector.admin.backups import back_up
from collector.admin.erase import ErasureTarget, erase, plan
from collector.admin.rebuild import rebuild
from collector.admin.restore import restore
from collector.maintenance import compaction, routine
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
NAMES = st.sampled_from(list(TRACES))
PARTS = st.tuples(NAMES, st.sets(st.integers(0, 3), min_size=1))


def spans(name, places):
    return [TRACES[name][place] for place in sorted(places)]


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.store, self.model, self.backed_up = self.opened(), Model(), None

    def opened(self, **retention):
        return Store(Settings(data=self.folder / "data", worker={"grace_minutes": 0}, retention=retention))

    def teardown(self):
        try:
            self.flush()
            for name in self.model.erased & TRACES.keys():
                assert files_with(self.store.folder, f"Said in {name}") == []
        finally:
            self.store.close()
            self.scratch.cleanup()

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

    @initialize(parts=st.lists(PARTS, min_size=2, max_size=5))
    def begin(self, parts):
        self.send(parts)
        self.back_up()

    @rule(parts=st.lists(PARTS, min_size=1, max_size=3))
    def send(self, parts):
        """New spans, late ones and resent ones."""
        Receiver(self.store).export("traces", request([span for part in parts for span in spans(*part)]))
        self.model.waiting_spans += parts

    @rule(name=NAMES, voter=st.sampled_from("xy"), rating=st.sampled_from(["negative", "positive", None]))
    def vote(self, name, voter, rating):
        stated = {"id": f"{voter} on {name}", "user_id": voter, "label": rating, "retracted": rating is None}
        given = Feedback(**stated, trace_id=trace_id(name), source="api", received_at=datetime.now(UTC))
        Receiver(self.store).accept_feedback([given])
        self.model.waiting_votes.append((given.id, name, rating))

    @rule()
    def flush(self):
        flush(self.store)
        self.model.flush()
        self.compare()

    @precondition(lambda self: self.model.shown)
    @rule(data=st.data())
    def queue(self, data):
        name = data.draw(st.sampled_from(sorted(self.model.shown)))
        case_queue.enqueue(self.store, [pick(self.store, name)])
        self.model.queue(name)
        self.compare()

    @rule()
    def compact(self):
        with patch.object(compaction, "FAN_IN", 2):
            routine.run(self.store)
        self.compare()

    @rule(raw=st.booleans())
    def expire(self, raw):
        flush(self.store)
        with self.opened(**{"raw_days": 1e-9} if raw else {"trajectory_days": 7}) as limited:
            routine.run(limited)
        self.model.flush()
        self.model.expire_raw() if raw else self.model.expire_trajectories()
        self.compare()

    @rule()
    def rebuild(self):
        list(rebuild(self.store))
        self.model.flush()
        self.compare()

    @rule(name=NAMES, whole_user=st.booleans())
    def erase(self, name, whole_user):
        subject = ErasureTarget(user=user_of(name)) if whole_user else ErasureTarget(trace=trace_id(name))
        erase(self.store, plan(self.store, subject))
        self.model.flush()
        self.model.erase(subject.user or name)
        self.compare()

    @rule()
    def back_up(self):
        back_up(self.store, self.folder / "backup.tar")
        self.model.flush()
        self.backed_up = copy.deepcopy(self.model)
        self.compare()

    @rule()
    def restore(self):
        self.store.close()
        restore(self.store.settings, self.folder / "backup.tar", replace=True)
        self.store, erased, self.model = self.opened(), self.model.erased, copy.deepcopy(self.backed_up)
        self.model.erase(*erased)
        self.compare()


TestHistories = Histories.TestCase
TestHistories.settings = settings(
    max_examples=int(os.environ.get("STORE_HISTORIES", 3)),
    stateful_step_count=20,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],  # shrinking would take minutes, and a history is short
    suppress_health_check=list(HealthCheck),
)
