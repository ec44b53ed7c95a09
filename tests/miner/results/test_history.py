from datetime import UTC, datetime, timedelta

import pytest

from miner.results import history
from schemas.errors import NotFoundError
from tests.support.commands import miner
from tests.support.trials import graded, record, write_lines

FIELDS = {"expected_tools": ["refund"], "tags": ["money"], "rubric": "Be kind", "trace_id": "ab" * 16}


def test_trends_over_time_and_versions(store):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    for day, (version, tools) in enumerate([("v1", "find"), ("v1", "refund"), ("v2", "refund")]):
        history.keep_evaluation(
            store, [graded(FIELDS, tools, prompt_version=version, model="m")], start + timedelta(day)
        )
    assert [point.metrics.goal_completion for point in history.trend(store)] == [0, 1, 1]
    assert len(history.trend(store, since=start + timedelta(1), suite="capability", tag="money")) == 2
    assert history.trend(store, suite="regression") == []
    first, second = history.trend_by_version(store)
    assert (first.prompt_version, first.metrics.goal_completion, second.metrics.goal_completion) == ("v1", 0.5, 1)
    assert first.metrics.intervals["goal_completion"][0] < 0.5


def test_only_failed_transcripts_are_kept(store):
    good, bad = graded(FIELDS, "refund"), graded(FIELDS, "find", reply="No\x00pe")
    [failure] = history.failures(store, [history.keep_evaluation(store, [good, bad]).evaluation_id])
    kept = history.kept_trial(store, failure.subject_id)
    assert (kept.trial, kept.reasons, kept.source.rubric_items) == (bad.trial, bad.reasons, ["Be kind"])
    with pytest.raises(NotFoundError):
        history.kept_trial(store, history.subject_id_of(good.trial))


def test_results_that_two_commands_keep_are_kept_once(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text("id: s\ninput: Help\nexpected_tools: [refund]")
    runs = write_lines(tmp_path / "runs.jsonl", [record("find", cost_usd=0.1), record("refund")])
    miner("grade", "s.yaml", "--runs", runs, "--results", "results.jsonl", "--keep", "--prompt-version", "v7")
    miner("gate", "results.jsonl", "--update", "--keep")
    assert [(each.prompt_version, each.summary.failed) for each in history.list_evaluations(store)] == [("v7", 1)]
