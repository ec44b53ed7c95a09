"""Turns results into figures with 95% intervals. An unscored trial is counted, and left out of every rate.

Trials of one scenario are not independent, so an interval counts scenarios, not trials.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import ceil, comb, floor, sqrt
from statistics import fmean, median

from collector.common.text import counted, listed
from schemas.results import Confusion, Metrics, Summary, TrialResult

MAX_K = 20
FEW_SCENARIOS = 30
MOST_CONFUSIONS = 20

_RATES: dict[str, Callable[[TrialResult], float | None]] = {
    "goal_completion": lambda result: result.passed,
    "partial_credit": lambda result: result.score,
    "violation_rate": lambda result: result.safety_violations > 0,
    "tool_accuracy": lambda result: result.tools.accuracy if result.tools else None,
    "tool_precision": lambda result: result.tools.precision if result.tools else None,
    "tool_recall": lambda result: result.tools.recall if result.tools else None,
    "tool_f1": lambda result: result.tools.f1 if result.tools else None,
    "argument_validity": lambda result: result.argument_validity,
    "recovery_rate": lambda result: (
        fmean([each in ("retried", "escalated") for each in result.recoveries]) if result.recoveries else None
    ),
}

Z = 1.959964

Interval = tuple[float, float]


def by_scenario(results: Iterable[TrialResult]) -> dict[str, list[TrialResult]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.scenario_id].append(result)
    return dict(groups)


def summarize(results: Sequence[TrialResult], scenario_ids: Iterable[str] = ()) -> Summary:
    """`scenario_ids` are the scenarios that should have been tried."""
    suites, tags = defaultdict(list), defaultdict(list)
    for result in results:
        suites[result.suite].append(result)
        for tag in set(result.tags):
            tags[tag].append(result)
    overall = measure(results)
    confused = Counter(pair for r in results if r.passed is False and r.tools for pair in r.tools.confusions)
    summary = Summary(
        **dict(overall),
        by_suite={name: overall if len(suites) == 1 else measure(suites[name]) for name in sorted(suites)},
        by_tag={name: measure(tags[name]) for name in sorted(tags)},
        confusions=[Confusion(expected=a, called=b, count=n) for (a, b), n in confused.most_common(MOST_CONFUSIONS)],
        not_run=sorted(set(scenario_ids).difference(result.scenario_id for result in results)),
    )
    summary.warnings = list(_warnings(summary, results))
    return summary


def measure(results: Sequence[TrialResult]) -> Metrics:
    """The metrics of one group of results. Each scenario weighs the same in a rate."""
    scored = [result for result in results if result.passed is not None]
    groups = list(by_scenario(scored).values())
    passed = sum(bool(result.passed) for result in scored)
    metrics = Metrics(
        scenarios=len(groups),
        trials=len(results),
        passed=passed,
        failed=len(scored) - passed,
        unscored=len(results) - len(scored),
        safety_violations=sum(result.safety_violations for result in results),
        recoveries=Counter(each for result in scored for each in result.recoveries),
    )
    for name, figure in _RATES.items():
        known = ([value for value in map(figure, group) if value is not None] for group in groups)
        if means := [sum(values) / len(values) for values in known if values]:
            setattr(metrics, name, fmean(means))
            metrics.intervals[name] = rate_interval(fmean(means), len(means))
    _add_reliability(metrics, groups)
    _add_usage(metrics, scored)
    return metrics


def _add_reliability(metrics: Metrics, groups: list[list[TrialResult]]) -> None:
    tallies = Counter((len(group), sum(bool(result.passed) for result in group)) for group in groups)
    for k in range(1, min(MAX_K, max(map(len, groups), default=0)) + 1):
        enough = {tally: count for tally, count in tallies.items() if tally[0] >= k}
        scenarios = metrics.scenarios_at_k[k] = sum(enough.values())
        for name, estimate in (("pass_at_k", pass_at_k), ("pass_hat_k", pass_hat_k)):
            rate = sum(estimate(*tally, k) * count for tally, count in enough.items()) / scenarios
            getattr(metrics, name)[k] = rate
            metrics.intervals[f"{name}.{k}"] = rate_interval(rate, scenarios)


def _add_usage(metrics: Metrics, scored: list[TrialResult]) -> None:
    for field in ("steps", "tokens"):
        known = [result for result in scored if getattr(result, field) is not None]
        if values := [getattr(result, field) for result in known]:
            setattr(metrics, f"median_{field}", float(median(values)))
            if interval := median_interval(values, len(by_scenario(known))):
                metrics.intervals[f"median_{field}"] = interval
    priced = by_scenario(result for result in scored if result.cost_usd is not None).values()
    pairs = [(sum(r.cost_usd or 0.0 for r in group), float(sum(bool(r.passed) for r in group))) for group in priced]
    if pairs:
        metrics.cost_usd, successes = sum(cost for cost, _ in pairs), sum(count for _, count in pairs)
        metrics.cost_per_success = metrics.cost_usd / successes if successes else None
    if interval := ratio_interval(pairs):
        metrics.intervals["cost_per_success"] = interval


def _warnings(summary: Summary, results: Sequence[TrialResult]) -> Iterable[str]:
    if summary.unscored == summary.trials:
        yield "No trial was scored."
    elif summary.unscored:
        yield f"The rates leave out {counted(summary.unscored, 'unscored trial')}."
    if summary.not_run:
        yield f"No trial for {counted(len(summary.not_run), 'scenario')}: {listed(summary.not_run, 5)}."
    for suite, metrics in summary.by_suite.items():
        if 0 < metrics.scenarios < FEW_SCENARIOS:
            size = counted(metrics.scenarios, "scored scenario")
            yield f"The {suite} suite has {size}. With under {FEW_SCENARIOS}, its rates say little."
    if len(set(summary.scenarios_at_k.values())) > 1:
        yield "Scenarios have different numbers of scored trials, so each k covers only those with enough."
    capability = summary.by_suite.get("capability")
    if capability and capability.scenarios >= FEW_SCENARIOS and (capability.goal_completion or 0) >= 0.95:
        yield "The capability suite nearly always passes. Graduate its scenarios, and add harder ones."
    if crashed := sum(bool(result.crashed and result.passed) for result in results):
        yield f"{counted(crashed, 'trial')} crashed and still passed. Set expected_outcome to fail a crash."
    if unrecorded := sum(bool(result.unrecorded) for result in results):
        yield f"{counted(unrecorded, 'trial')} made a call that has no recorded result. Add it to tool_results."
    if simulated := sorted({call.name for result in results for call in result.simulated}):
        trials = counted(sum(bool(result.simulated) for result in results), "trial")
        yield f"In {trials}, a call with no recording got a simulated success: {listed(simulated, 5)}."


def pass_hat_k(trials: int, passes: int, k: int) -> float:
    """The chance that all of k trials pass."""
    return comb(passes, k) / comb(trials, k)


def pass_at_k(trials: int, passes: int, k: int) -> float:
    """The chance that at least one of k trials passes."""
    return 1 - comb(trials - passes, k) / comb(trials, k)


def rate_interval(rate: float, count: int) -> Interval:
    """Wilson's interval. It errs wide for a mean of fractions, which vary less than passes and failures do."""
    middle = rate + Z**2 / (2 * count)
    half = Z * sqrt(max(0.0, rate * (1 - rate)) / count + Z**2 / (4 * count**2))
    scale = 1 + Z**2 / count
    return max(0.0, round((middle - half) / scale, 6)), min(1.0, round((middle + half) / scale, 6))


def median_interval(values: Sequence[float], scenarios: int) -> Interval | None:
    if scenarios < 6:  # the least and the greatest of five enclose the median only 94% of the time
        return None
    ordered, half = sorted(values), min(0.5, Z / (2 * sqrt(scenarios)))
    last = len(ordered) - 1
    return ordered[floor((0.5 - half) * last)], ordered[ceil((0.5 + half) * last)]


def ratio_interval(pairs: Sequence[tuple[float, float]]) -> Interval | None:
    """For a ratio of sums, such as cost over successes, from one pair a scenario, by the delta method."""
    count, below = len(pairs), sum(part for _, part in pairs)
    if count < 2 or not below:
        return None
    ratio = sum(part for part, _ in pairs) / below
    residuals = (top - ratio * bottom for top, bottom in pairs)
    half = Z * sqrt(sum(residual * residual for residual in residuals) * count / (count - 1)) / below
    return max(0.0, ratio - half), ratio + half
