"""How far each metric moved, and whether chance could explain it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from schemas.baseline import BaselineEntry, MetricChange, Sample, Status
from schemas.scenario import Suite
from schemas.settings.miner import GateSettings

SHUFFLES = 1000
SIGNIFICANCE = 0.05
_ROUNDING = 1e-9

Floats = NDArray[np.float64]
Statistic = Callable[[Floats, Floats, Floats], float]


def _mean(values: Floats, passed: Floats, weights: Floats) -> float:
    return float(values @ weights / weights.sum())


def _median(values: Floats, passed: Floats, weights: Floats) -> float:
    return float(np.median(values))


def _per_success(values: Floats, passed: Floats, weights: Floats) -> float:
    return float(values @ weights / (passed @ weights)) if passed.any() else np.inf


def _ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


@dataclass(frozen=True)
class _Metric:
    name: str
    field: str  # of a Sample
    statistic: Statistic
    limit: float  # negative where a fall is bad
    worse: int  # the sign of a change for the worse
    blocks_from: float | None = None  # where it only warns up to a second limit


def _metrics(settings: GateSettings) -> list[_Metric]:
    severe = settings.cost_per_success_severe_rise
    return [
        _Metric("goal_completion", "passed", _mean, -settings.goal_completion_drop, -1),
        _Metric("tool_accuracy", "tool_accuracy", _mean, -settings.tool_accuracy_drop, -1),
        _Metric("median_steps", "steps", _median, settings.median_steps_rise, 1),
        _Metric("cost_per_success", "cost_usd", _per_success, min(severe, settings.cost_per_success_rise), 1, severe),
    ]


class _Trials:
    """Both sides' trials in one array, by scenario. Each scenario weighs the same on each side."""

    def __init__(self, metric: _Metric, pairs: Sequence[tuple[BaselineEntry, BaselineEntry]]) -> None:
        def known(entry: BaselineEntry) -> list[Sample]:
            return [sample for sample in entry.trials if getattr(sample, metric.field) is not None]

        both = [sides for old, new in pairs if all(sides := (known(old), known(new)))]
        rows = [
            (scenario, side, getattr(sample, metric.field), sample.passed, 1 / len(samples))
            for scenario, sides in enumerate(both)
            for side, samples in enumerate(sides)
            for sample in samples
        ]
        self.metric, self.scenarios = metric, len(both)
        self.scenario, side, self.values, self.passed, self.weights = np.array(rows, dtype=float).reshape(-1, 5).T
        self.places = np.flatnonzero(side == 0), np.flatnonzero(side == 1)

    def _both_sides(self, statistic: Statistic, values: Floats, order: NDArray[np.intp]) -> tuple[float, float]:
        """The baseline's figure and the current one, with the trials assigned to the sides in this order."""
        old, new = (
            statistic(values[order[places]], self.passed[order[places]], self.weights[places]) for places in self.places
        )
        return old, new

    def observed(self) -> tuple[float, float]:
        return self._both_sides(self.metric.statistic, self.values, np.arange(len(self.values)))

    def chance_explains(self) -> bool:
        """A permutation test: if nothing changed, a scenario's trials could as well have fallen on either side."""
        statistic, values = self.metric.statistic, self.values
        if statistic is _median:  # among many ties a median jumps as far in nearly every shuffle, so ranks are compared
            statistic, values = _mean, _ranks(values)
        old, new = self._both_sides(statistic, values, np.arange(len(values)))
        random, gap, as_large = np.random.default_rng(0), abs(new - old), 0
        for _ in range(SHUFFLES):
            old, new = self._both_sides(statistic, values, np.argsort(self.scenario + random.random(len(values))))
            as_large += abs(new - old) >= gap * (1 - _ROUNDING)
            if as_large >= SIGNIFICANCE * SHUFFLES:
                return True
        return False


def compare_metrics(
    suite: Suite, pairs: Sequence[tuple[BaselineEntry, BaselineEntry]], settings: GateSettings
) -> Iterator[MetricChange]:
    """`pairs` has the baseline's entry and the current one for each shared scenario."""
    spare = 1.0  # the factor by which a few spare steps lengthen a trial
    for metric in _metrics(settings):
        trials = _Trials(metric, pairs)
        old, new = trials.observed() if trials.scenarios else (np.inf, np.inf)
        if np.inf in (old, new):
            continue
        share = round((new - old) / old, 9) + 0.0 if old else None if new else 0.0
        past = metric.worse > 0 if share is None else (share - metric.limit) * metric.worse > _ROUNDING
        noise = share == 0 or trials.chance_explains()
        # A cost that was nothing gives no measure of how severe a rise is.
        severe = metric.blocks_from is None or (
            share is not None and share > (1 + metric.blocks_from) * spare - 1 + _ROUNDING
        )
        if metric.field == "steps" and 0 < new - old <= settings.spare_steps:
            # In a short run, one more look-up is past any share.
            severe, spare = False, new / old if old else 1.0
        blocks = suite == "regression" and severe and (settings.block_within_noise or not noise)
        status: Status = "ok" if not past else "block" if blocks else "warn"
        yield MetricChange(
            suite=suite,
            metric=metric.name,
            scenarios=trials.scenarios,
            baseline=old,
            current=new,
            change=share,
            limit=metric.limit,
            past_limit=past,
            within_noise=noise,
            status=status,
        )
