"""The gate from end to end: read the baseline, decide, and change the files that were asked for."""

from collections.abc import Sequence
from pathlib import Path

from collector.common.text import listed
from miner.gate.baseline import entries, read_baseline, write_baseline
from miner.gate.decision import decide, violations
from miner.gate.graduation import graduate
from miner.scenarios.loader import locate
from schemas.baseline import Decision
from schemas.errors import FailmineError
from schemas.results import TrialResult
from schemas.settings.miner import GateSettings


def gate(
    results: Sequence[TrialResult],
    baseline_file: Path,
    settings: GateSettings,
    *,
    update: bool = False,
    prune: bool = False,
    graduate_in: Path | None = None,
) -> Decision:
    """With `update`, all is accepted but a safety violation. A gate that blocks changes no file."""
    current = entries(results)
    if not current:
        cause = f" The first: {results[0].unscored}." if results else ""
        raise FailmineError(f"the results hold no scored trial, so there is nothing to compare.{cause}")
    baseline = {} if update and not baseline_file.exists() else read_baseline(baseline_file)
    decision = decide(baseline, results, settings)
    if update:
        unsafe = list(violations(results))
        decision.warnings = [f"accepted: {block}" for block in decision.blocks if block not in unsafe and not unsafe]
        decision.blocks, decision.blocked = unsafe, bool(unsafe)
    elif not decision.shared and not decision.blocked:
        raise FailmineError(f"the results and {baseline_file} share no scenario. Check --baseline, or use --update.")
    if decision.blocked:
        return decision
    if graduate_in:
        ready = {name: current[name].digest for name in decision.ready_to_graduate}
        decision.graduated = graduate(locate(graduate_in), ready)
        if left := [name for name in ready if name not in decision.graduated]:
            decision.warnings.append(f"not graduated, being absent or edited since the trials: {listed(left, 5)}")
        decision.ready_to_graduate = decision.graduated
        for name in decision.graduated:
            current[name].suite = "regression"
    if update:
        tried = {result.scenario_id for result in results}
        write_baseline(baseline_file, {n: e for n, e in baseline.items() if n in tried or not prune} | current)
    return decision
