import random

import pytest

from miner.results.summary import rate_interval, summarize
from schemas.results import TrialResult


def results(name, verdicts, **fields):
    return [TrialResult(scenario_id=str(name), run_id=str(n), passed=each, **fields) for n, each in enumerate(verdicts)]


def test_the_published_pass_k_figures_are_reproduced():
    """tau-bench's GPT-4o airline runs: how many tasks had 0 to 4 successes in four trials."""
    successes = [count for count, tasks in enumerate([14, 12, 10, 4, 10]) for _ in range(tasks)]
    summary = summarize([r for task, c in enumerate(successes) for r in results(task, [n < c for n in range(4)])])
    assert summary.pass_hat_k == pytest.approx({1: 0.420, 2: 0.273, 3: 0.220, 4: 0.200}, abs=5e-4)
    assert summary.pass_at_k == pytest.approx({1: 0.420, 2: 0.5667, 3: 0.660, 4: 0.720}, abs=5e-5)
    assert summary.warnings == []


def test_wilsons_interval():
    assert rate_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert rate_interval(1, 10) == pytest.approx((0.7225, 1), abs=1e-4)


def test_intervals_cover_the_truth_when_scenarios_differ():
    chance, covered = random.Random(0), []
    for _ in range(100):
        rates = [chance.random() for _ in range(20)]  # so pass^2 is the mean of p squared: a third
        tried = [r for n, p in enumerate(rates) for r in results(n, [chance.random() < p for _ in range(4)])]
        low, high = summarize(tried).intervals["pass_hat_k.2"]
        covered.append(low <= 1 / 3 <= high)
    assert sum(covered) >= 95


def test_a_median_has_no_interval_until_there_are_enough_scenarios():
    tried = [r for n in range(6) for r in results(n, [True], steps=n)]
    assert "median_steps" not in summarize(tried[:5]).intervals
    assert summarize(tried).intervals["median_steps"] == (0, 5)


def test_unscored_trials_are_in_no_rate_and_scenarios_weigh_the_same():
    summary = summarize(results("a", [True] * 3) + results("b", [False, None]) + results("c", [None]), "abcd")
    assert (summary.goal_completion, summary.scenarios, summary.unscored, summary.not_run) == (0.5, 2, 2, ["d"])
    assert summary.scenarios_at_k == {1: 2, 2: 1, 3: 1}
    assert any("say little" in warning for warning in summary.warnings)
    nothing = summarize(results("a", [None]))
    assert (nothing.goal_completion, nothing.pass_hat_k, nothing.cost_usd) == (None, {}, None)


def test_breakdown_by_suite_and_tag():
    summary = summarize(
        results("a", [True, False], tags=["x", "y"], steps=4, cost_usd=0.25, suite="regression")
        + results("b", [False], tags=["y"], steps=10, cost_usd=0.5)
    )
    assert {tag: (each.goal_completion, each.median_steps) for tag, each in summary.by_tag.items()} == {
        "x": (0.5, 4),
        "y": (0.25, 4),
    }
    assert (summary.cost_per_success, summary.by_suite["capability"].cost_per_success) == (1, None)
