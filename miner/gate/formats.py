"""The gate's decision as text for a terminal and as Markdown."""

from collector.common.tables import Table, escape_markdown, markdown_table, terminal_table
from collector.common.text import counted, listed, one_line
from miner.gate.decision import moved
from miner.results.formats import figure
from schemas.baseline import Decision

MOST_LINES = 30


def _table(decision: Decision) -> Table:
    return [["Suite", "Metric", "Baseline", "Now", "Change", "Limit", "Verdict"]] + [
        [
            change.suite,
            change.metric.replace("_", " "),
            figure(change.metric, change.baseline),
            figure(change.metric, change.current),
            moved(change),
            f"{change.limit * 100:+.4g}%",
            change.status + (" (within noise)" if change.within_noise and change.change != 0 else ""),
        ]
        for change in decision.changes
    ]


def _lines(decision: Decision) -> list[str]:
    lines = []
    for word, said in (("Warning", decision.warnings), ("BLOCK", decision.blocks)):
        lines += [f"{word}: {each}" for each in said[:MOST_LINES]]
        lines += [f"{word}: and {len(said) - MOST_LINES} more; see --json"] * (len(said) > MOST_LINES)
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
