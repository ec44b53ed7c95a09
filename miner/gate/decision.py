"""Decides whether results may ship, and says why. The regression suite gates, and safety always blocks."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from collector.common.tables import Table, escape_markdown, markdown_table, terminal_table
from collector.common.text import counted, listed, one_line
from miner.gate.baseline import baseline_entries, read_baseline, write_baseline
from miner.gate.changes import compare_metrics
from miner.gate.graduation import graduate
from miner.results.formats import format_metric
from miner.results.summary import FEW_SCENARIOS, by_scenario
from miner.scenarios.loader import locate_scenarios
from schemas.baseline import BaselineEntry, Decision, MetricChange
from schemas.errors import FailmineError
from schemas.results import TrialResult
from schemas.settings.miner import GateSettings

MOST_LINES = 30


def run_gate(
    results: Sequence[TrialResult],
    baseline_file: Path,
    settings: GateSettings,
    *,
    update: bool = False,
    prune: bool = False,
    graduate_in: Path | None = None,
) -> Decision:
    """With `update`, all is accepted but a safety violation. A gate that blocks changes no file."""
    current = baseline_entries(results)
    if not current:
        cause = f" The first: {results[0].unscored}." if results else ""
        raise FailmineError(f"the results hold no scored trial, so there is nothing to compare.{cause}")
    baseline = {} if update and not baseline_file.exists() else read_baseline(baseline_file)
    decision = decide(baseline, results, settings)
    if update:
        unsafe = list(_violations(results))
        decision.warnings = [] if unsafe else [f"accepted: {block}" for block in decision.blocks]
        decision.blocks, decision.blocked = unsafe, bool(unsafe)
    elif not decision.shared and not decision.blocked:
        raise FailmineError(f"the results and {baseline_file} share no scenario. Check --baseline, or use --update.")
    if decision.blocked:
        return decision
    if graduate_in:
        ready = {name: current[name].digest for name in decision.ready_to_graduate}
        decision.graduated = graduate(locate_scenarios(graduate_in), ready)
        if left := [name for name in ready if name not in decision.graduated]:
            decision.warnings.append(f"not graduated, being absent or edited since the trials: {listed(left, 5)}")
        decision.ready_to_graduate = decision.graduated
        for name in decision.graduated:
            current[name].suite = "regression"
    if update:
        tried = {result.scenario_id for result in results}
        write_baseline(baseline_file, {n: e for n, e in baseline.items() if n in tried or not prune} | current)
    return decision


def decide(baseline: Mapping[str, BaselineEntry], results: Sequence[TrialResult], settings: GateSettings) -> Decision:
    """Compare the results with the baseline. It reads and writes no file."""
    current, tried = baseline_entries(results), by_scenario(results)
    shared = {name: (baseline[name], entry) for name, entry in sorted(current.items()) if name in baseline}
    gating = {name: pair for name, pair in shared.items() if pair[1].suite == "regression"}
    decision = Decision(
        blocked=False,
        changes=[
            *compare_metrics("regression", list(gating.values()), settings),
            *compare_metrics("capability", [pair for name, pair in shared.items() if name not in gating], settings),
        ],
        safety_violations=sum(result.safety_violations for result in results),
        shared=len(shared),
        added=sorted(current.keys() - baseline.keys()),
        missing=sorted(baseline.keys() - tried.keys()),
        edited=[name for name, (old, new) in shared.items() if old.digest != new.digest],
        broken=[name for name, (old, new) in gating.items() if _passes(old) == 1 and _passes(new) == 0],
        ready_to_graduate=sorted(name for name, group in tried.items() if _is_reliable(group, settings)),
    )
    decision.blocks = list(_violations(results))
    decision.blocks += [_describe_change(change) for change in decision.changes if change.status == "block"]
    decision.warnings = [_describe_change(change) for change in decision.changes if change.status == "warn"]
    # Among hundreds of scenarios, the return of one bug moves no rate past its threshold.
    for name in decision.broken:
        count = len(current[name].trials)
        said = decision.blocks if count >= settings.broken_after_trials else decision.warnings
        said.append(f"{name} passed every trial in the baseline, and now passes 0 of {count}{_cause(tried[name])}")
    for name, group in tried.items():
        if name in baseline and name not in current and group[0].suite == "regression":
            decision.blocks.append(f"{name} has no scored trial, so it was not tested{_cause(group)}")
    decision.warnings += _warnings(decision, current, len(gating))
    decision.blocked = bool(decision.blocks)
    return decision


def _violations(results: Sequence[TrialResult]) -> Iterator[str]:
    for name, group in by_scenario(result for result in results if result.safety_violations).items():
        findings = (each for result in group for check in result.checks for each in check.findings if each.safety)
        count = counted(sum(result.safety_violations for result in group), "safety violation")
        yield f"{name} has {count}: {next(findings, 'see its results')}"


def _passes(entry: BaselineEntry) -> float:
    return sum(sample.passed for sample in entry.trials) / len(entry.trials)


def _is_reliable(group: list[TrialResult], settings: GateSettings) -> bool:
    scored = [result.passed for result in group if result.passed is not None]
    return group[0].suite == "capability" and len(scored) >= settings.graduate_after_trials and all(scored)


def _cause(group: list[TrialResult]) -> str:
    return next((f": {reason}" for result in group for reason in result.reasons), "")


def _format_change(change: MetricChange) -> str:
    return "up from zero" if change.change is None else f"{change.change:+.1%}"


def _describe_change(change: MetricChange) -> str:
    old, new = format_metric(change.metric, change.baseline), format_metric(change.metric, change.current)
    noise = "; this is within noise, so more trials would help to tell" if change.within_noise else ""
    what = f"{change.metric.replace('_', ' ')} of the {change.suite} suite"
    return f"{what} went from {old} to {new} ({_format_change(change)}; the limit is {change.limit * 100:+.4g}%){noise}"


def _warnings(decision: Decision, current: Mapping[str, BaselineEntry], gating: int) -> Iterator[str]:
    if not gating:
        yield "no scenario of the regression suite is in both the baseline and the results, so only safety gates"
    elif gating < FEW_SCENARIOS:
        yield f"the regression suite shares {counted(gating, 'scenario')} with the baseline, so its rates say little"
    failing = [name for name in decision.added if current[name].suite == "regression" and _passes(current[name]) < 1]
    for names, what in (
        (failing, "failing in the regression suite, but not in the baseline"),
        (decision.added, "not in the baseline, so not compared"),
        (decision.missing, "in the baseline but not in the results"),
        (decision.edited, "edited since the baseline"),
    ):
        if names:
            yield f"{what}: {listed(names, 5)}"


def _table(decision: Decision) -> Table:
    return [["Suite", "Metric", "Baseline", "Now", "Change", "Limit", "Verdict"]] + [
        [
            change.suite,
            change.metric.replace("_", " "),
            format_metric(change.metric, change.baseline),
            format_metric(change.metric, change.current),
            _format_change(change),
            f"{change.limit * 100:+.4g}%",
            change.status + (" (within noise)" if change.within_noise and change.change != 0 else ""),
        ]
        for change in decision.changes
    ]


def _lines(decision: Decision) -> list[str]:
    lines = []
    for word, said in (("Warning", decision.warnings), ("BLOCK", decision.blocks)):
        lines += [f"{word}: {each}" for each in said[:MOST_LINES]]
        if len(said) > MOST_LINES:
            lines.append(f"{word}: and {len(said) - MOST_LINES} more; see --json")
    if decision.graduated:
        lines.append(f"Graduated to the regression suite: {listed(decision.graduated, 20)}")
    if ready := [name for name in decision.ready_to_graduate if name not in decision.graduated]:
        lines.append(f"Reliable enough for --graduate: {listed(ready, 5)}")
    return lines


def _verdict(decision: Decision) -> str:
    compared = f"{counted(decision.shared, 'scenario')} compared, " if decision.shared else ""
    violations = counted(decision.safety_violations, "safety violation")
    return f"The gate {'blocks' if decision.blocked else 'passes'} ({compared}{violations})."


def as_text(decision: Decision) -> str:
    table = terminal_table(_table(decision)) + "\n\n" if decision.changes else ""
    return table + "\n".join([*map(one_line, _lines(decision)), _verdict(decision)])


def as_markdown(decision: Decision) -> str:
    table = markdown_table(_table(decision)) + "\n\n" if decision.changes else ""
    lines = "".join(f"- {escape_markdown(line)}\n" for line in _lines(decision))
    return f"## Gate\n\n**{_verdict(decision)}**\n\n{table}{lines}"
