"""What was erased does not come back through a case, a kept trial or the judge."""

from collector.admin.erase import ErasureTarget, erase, plan
from miner.judge import records
from miner.judge.subjects import subject_of_trial
from miner.queue import case_queue, transcripts
from miner.results import history
from schemas.judge import Judgement
from tests.support.cases import pick
from tests.support.stored import holders
from tests.support.traffic import ingest, trace_id, turn
from tests.support.trials import graded

SECRET = "the violet walrus"


def test_an_erasure_between_reading_and_queueing_a_conversation_stands(store, monkeypatch):
    ingest(store, turn("a", SECRET, user="u1"), turn("b", user="u2"))
    freeze = transcripts.freeze

    def freeze_then_erase(*arguments):
        frozen = freeze(*arguments)
        erase(store, plan(store, ErasureTarget(user="u1")))
        return frozen

    monkeypatch.setattr(transcripts, "freeze", freeze_then_erase)
    assert [case.trace_id for case in case_queue.enqueue(store, [pick(store, "a"), pick(store, "b")])] == [
        trace_id("b")
    ]
    assert holders(store, SECRET) == []


def test_trials_of_a_scenario_whose_source_was_erased_are_not_stored(store):
    ingest(store, turn("a", SECRET, user="u1"))
    erase(store, plan(store, ErasureTarget(user="u1")))
    gone = graded({"must_mention": ["R-1"], "trace_id": trace_id("a")}, reply=SECRET)
    evaluation = history.keep_evaluation(store, [gone, graded({"must_mention": ["R-1"]})])
    judgement = Judgement(item="Is kind", verdict="fail", reason=SECRET, judge_model="m")
    records.save_judgement(store, subject_of_trial(gone.trial, gone.source, 2000), judgement, "request")
    assert len(history.failures(store, [evaluation.evaluation_id])) == 1
    assert holders(store, SECRET) == []
