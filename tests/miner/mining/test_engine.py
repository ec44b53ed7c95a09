"""`--engine spark` without Spark: its tasks are pickled and run in another process, as an executor runs them."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest

from collector.store.cluster import spark
from collector.store.tables.queue import cases
from miner.mining import extract
from miner.mining.findings import findings_of
from miner.mining.sample import sample
from schemas.selection import Selection
from tests.miner.mining import shop


@pytest.fixture(scope="module")
def executor():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def tasks_run(executor, monkeypatch):
    """Every other task runs here, since a result must not depend on the process that made it."""
    seen = []

    def mapped(store, function, tasks):
        run = partial(spark._run, store.settings, function)
        for task in tasks:
            seen.append(task)
            yield executor.submit(run, task).result() if len(seen) % 2 else run(task)

    monkeypatch.setattr(spark, "spark_map", mapped)
    monkeypatch.setattr(extract, "TASK_SIZE", 11)
    return seen


@pytest.mark.parametrize("command", [["rank"], ["modes"], ["sample", "--dry-run"]])
@pytest.mark.slow
def test_both_engines_print_the_same(week, tasks_run, configure, command):
    configure("[mining.signals.parcel]\nsql = \"SELECT trajectory_id FROM tool_calls WHERE name = 'search'\"")
    local = shop.lines(*command)
    assert local and not tasks_run
    assert shop.lines(*command, "--engine", "spark") == local
    assert sum(len(task.conversations) for task in tasks_run) == 33


@pytest.mark.slow
def test_what_is_beyond_the_read_limit_is_ranked_in_tasks_too(week, store, tasks_run, configure):
    shop.traffic(store, first=5000, good=12, errs=3)
    configure("[mining]\nread_limit = 40")
    assert shop.lines("rank", "--engine", "spark") == shop.lines("rank")
    assert sum(len(task.conversations) for task in tasks_run) == 48


@pytest.mark.slow
def test_both_engines_keep_the_same_drafts(week, store, tasks_run):
    def kept(task_map):
        found = [findings_of(store, case) for case in sample(store, Selection.last(7), task_map=task_map).cases]
        with store.catalog.write() as db:
            db.execute(cases.delete())
        return found

    local = kept(None)
    assert any(found.draft for found in local)
    assert kept(spark.spark_map) == local


@pytest.mark.slow
def test_an_empty_window_starts_no_spark(store, monkeypatch):
    monkeypatch.setattr(spark, "spark_map", None)
    assert shop.lines("rank", "--engine", "spark") == []
