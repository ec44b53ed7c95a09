"""Results as text for a terminal, as a Markdown summary and as JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from collector.common.tables import Table, escape_markdown, markdown_table, terminal_table
from collector.common.text import counted, one_line
from miner.grading.gaps import format_gap, is_excused
from miner.results.summary import by_scenario
from schemas.results import Metrics, Summary, TrialResult

MOST_SCENARIOS = 30
MOST_REASONS = 5

_SHOWN = (
    *("goal_completion", "partial_credit", "tool_accuracy", "tool_precision", "tool_recall", "tool_f1"),
    *("argument_validity", "recovery_rate", "median_steps", "median_tokens", "cost_per_success"),
)


def format_metric(name: str, value: float | None) -> str:
    """A metric's value in its unit."""
    if value is None:
        return "-"
    if name.startswith("cost"):
        return f"${value:,.4f}" if not 0 < value < 0.001 else f"${value:.6f}"
    return f"{value:,.10g}" if name.startswith(("median", "safety")) else f"{value:.1%}"


def _with_interval(metrics: Metrics, name: str, value: float | None) -> str:
    low, high = metrics.intervals.get(name, (None, None))
    return format_metric(name, value) + (
        f" ({format_metric(name, low)} to {format_metric(name, high)})" if low is not None else ""
    )


def _headline(summary: Summary) -> str:
    verdicts = f"{summary.passed:,} passed, {summary.failed:,} failed, {summary.unscored:,} unscored"
    return f"{counted(summary.trials, 'trial')}: {verdicts}; {counted(summary.safety_violations, 'safety violation')}"


def _tables(summary: Summary) -> Iterator[Table]:
    if not summary.scenarios:
        return
    values = {name: value for name in _SHOWN if (value := getattr(summary, name)) is not None}
    yield [["Metric", "Value (95% interval)"]] + [
        [name.replace("_", " ").replace("f1", "F1"), _with_interval(summary, name, value)]
        for name, value in values.items()
    ]
    if len(summary.pass_hat_k) > 1:
        yield [["k", "pass@k", "pass^k", "Scenarios"]] + [
            [
                str(k),
                _with_interval(summary, f"pass_at_k.{k}", summary.pass_at_k[k]),
                _with_interval(summary, f"pass_hat_k.{k}", summary.pass_hat_k[k]),
                f"{count:,}",
            ]
            for k, count in summary.scenarios_at_k.items()
        ]
    groups = {f"suite {name}": each for name, each in summary.by_suite.items() if len(summary.by_suite) > 1}
    if groups := groups | {f"tag {name}": each for name, each in summary.by_tag.items()}:
        yield _breakdown(groups, max(k for k, count in summary.scenarios_at_k.items() if count * 2 > summary.scenarios))
    if summary.confusions:
        rows = [[each.expected, each.called, str(each.count)] for each in summary.confusions[:5]]
        yield [["Expected tool", "Called instead", "Times"], *rows]


def _breakdown(groups: dict[str, Metrics], k: int) -> Table:
    ks = sorted({1, k})
    return [["Group", "Scenarios", *(f"pass^{each}" for each in ks), "Median steps"]] + [
        [
            name,
            f"{metrics.scenarios:,}",
            *(_with_interval(metrics, f"pass_hat_k.{each}", metrics.pass_hat_k.get(each)) for each in ks),
            format_metric("median_steps", metrics.median_steps),
        ]
        for name, metrics in groups.items()
    ]


def _reasons(result: TrialResult) -> list[str]:
    reasons = list(result.reasons)
    if result.crashed and all(check.name != "expected_outcome" for check in result.checks):
        reasons.insert(0, f"the agent crashed: {(result.error or 'no cause was given').strip()[-500:]}")
    gaps = [] if is_excused(result) else result.unrecorded[:3]
    return reasons + [f"no recorded result for {format_gap(call)}" for call in gaps]


def _failures(results: Sequence[TrialResult]) -> Iterator[tuple[str, list[str]]]:
    """Each scenario that did not always pass, worst first: a title, and its commonest reasons."""
    failing = [group for group in by_scenario(results).values() if not all(result.passed for result in group)]
    failing.sort(key=lambda g: (not any(r.safety_violations for r in g), not any(r.passed is False for r in g)))
    for group in failing[:MOST_SCENARIOS]:
        word = "FAILED" if any(result.passed is False for result in group) else "UNSCORED"
        word = "UNSAFE" if any(result.safety_violations for result in group) else word
        passes = sum(bool(result.passed) for result in group)
        runs: dict[str, list[str]] = {}
        for result in group:
            for reason in () if result.passed else dict.fromkeys(_reasons(result)):
                runs.setdefault(reason, []).append(result.run_id)
        commonest = Counter({reason: len(ids) for reason, ids in runs.items()}).most_common(MOST_REASONS)
        lines = [f"{why} ({counted(n, 'trial') if n > 1 else 'trial ' + runs[why][0]})" for why, n in commonest]
        more = [f"and {len(runs) - MOST_REASONS} more; see --json"] if len(runs) > MOST_REASONS else []
        worst = min(group, key=lambda result: (result.passed is not False, bool(result.passed)))
        answers = [f"in trial {worst.run_id}, {answer}" for answer in worst.answers]
        yield f"{word} {group[0].scenario_id}: {passes} of {len(group)} passed", lines + more + answers
    if len(failing) > MOST_SCENARIOS:
        yield f"and {counted(len(failing) - MOST_SCENARIOS, 'more scenario')}; see --json", []


def as_text(results: Sequence[TrialResult], summary: Summary) -> str:
    parts = [
        "\n".join([one_line(title), *(f"  {one_line(reason)}" for reason in reasons)])
        for title, reasons in _failures(results)
    ]
    parts += map(terminal_table, _tables(summary))
    parts.append("\n".join([*(f"Note: {one_line(warning)}" for warning in summary.warnings), _headline(summary)]))
    return "\n\n".join(parts)


def as_markdown(results: Sequence[TrialResult], summary: Summary) -> str:
    parts = ["## Scenario results", _headline(summary) + ".", *map(markdown_table, _tables(summary))]
    parts += (f"> {escape_markdown(warning)}" for warning in summary.warnings)
    for title, reasons in _failures(results):
        bullets = "".join(f"\n- {escape_markdown(reason)}" for reason in reasons)
        parts.append(f"**{escape_markdown(title)}**{bullets}")
    return "\n\n".join(parts) + "\n"


def as_junit(results: Sequence[TrialResult]) -> str:
    """A test suite for each suite and a test case for each trial. An unscored trial is skipped."""
    root = ElementTree.Element("testsuites", {"name": "failmine", **_totals(results)})
    for name in sorted({result.suite for result in results}):
        members = [result for result in results if result.suite == name]
        suite = ElementTree.SubElement(root, "testsuite", {"name": name, **_totals(members)})
        for result in members:
            title = one_line(f"{result.scenario_id}[{result.run_id}]")
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=title)
            if result.duration_ms is not None:
                case.set("time", f"{result.duration_ms / 1000:.3f}")
            if not result.passed:
                reasons = [one_line(reason) for reason in [*_reasons(result), *result.answers]] or ["failed"]
                kind = "skipped" if result.passed is None else "failure"
                ElementTree.SubElement(case, kind, message=reasons[0]).text = "\n".join(reasons)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _totals(results: Sequence[TrialResult]) -> dict[str, str]:
    verdicts = Counter(result.passed for result in results)
    return {"tests": str(len(results)), "failures": str(verdicts[False]), "errors": "0", "skipped": str(verdicts[None])}
