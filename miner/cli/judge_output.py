"""Prints what the judge said, and how far it can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

import click
from tqdm import tqdm

from collector.cli.streams import print_json_lines
from collector.common.tables import terminal_table
from collector.common.text import counted, listed, one_line
from collector.store import Store
from miner.judge.calibration import calibrate
from miner.judge.client import JudgeClient
from miner.judge.judge import judge
from miner.results.formats import format_metric
from schemas.judge import Calibration, Judged, JudgeSubject


def judge_and_report(
    store: Store, subjects: Sequence[JudgeSubject], fresh: bool, as_json: bool, fail_under: float | None = None
) -> int:
    """Returns the exit code: 1 for a missing answer, or for a score that does not reach `fail_under`."""
    with JudgeClient(store.settings.judge) as client:
        results = list(tqdm(judge(store, client, subjects, fresh), total=len(subjects), disable=None, leave=False))
    judgements = [judgement for result in results for judgement in result.judgements]
    tally = Counter(judgement.verdict or "unanswered" for judgement in judgements)
    counts = {verdict: tally[verdict] for verdict in ("pass", "partial", "fail", "unknown", "unanswered")}
    scores = [result.score for result in results if result.score is not None]
    score, cached = fmean(scores) if scores else None, sum(judgement.cached for judgement in judgements)
    calibration = calibrate(store, client.model)
    if as_json:
        summary = {"subjects": len(results), "score": score, "verdicts": counts, "cached": cached}
        print_json_lines([*results, {"summary": {**summary, "calibration": calibration}}])
    else:
        for result in results:
            _print_non_passes(result)
        said = ", ".join(f"{count} {verdict}" for verdict, count in counts.items() if count)
        click.echo(f"{counted(len(judgements), 'item')} in {counted(len(results), 'transcript')}: {said}.")
        click.echo(f"Mean score {format_metric('score', score)}; {cached} answered from the cache.")
        click.echo(calibration_text(calibration, disagreements=False))
    shortfall = None if fail_under is None else _shortfall(results, fail_under)
    if shortfall:
        click.echo(one_line(shortfall), err=as_json)
    return int(bool(counts["unanswered"] or shortfall))


def _shortfall(results: Sequence[Judged], least: float) -> str | None:
    """Each scenario must reach the score by itself: among hundreds, the return of one bug would move no mean."""
    scores = defaultdict(list)
    for result in results:
        if result.score is not None:
            scores[result.scenario_id or "the sample"].append(result.score)
    if not scores:
        return "Failed: the judge could tell nothing, so there is no score for --fail-under."
    low = [f"{name} ({mean:.1%})" for name, each in scores.items() if (mean := round(fmean(each), 9)) < least]
    return f"Failed, with a score under {least:.1%}: {listed(low, 20)}." if low else None


def _print_non_passes(result: Judged) -> None:
    doubts = [judgement for judgement in result.judgements if judgement.verdict != "pass"]
    if doubts:
        title = f" ({result.scenario_id}, trial {result.run_id})" if result.scenario_id else ""
        click.echo(one_line(result.subject_id + title))
        for judgement in doubts:
            click.echo(f"  {(judgement.verdict or 'unanswered').upper()} {one_line(judgement.item)}")
            click.echo(f"    {one_line(judgement.reason)}")
        click.echo()


def calibration_text(calibration: Calibration, disagreements: bool = True) -> str:
    lines = []
    if disagreements and calibration.disagreements:
        rows = [[each.subject_id, each.item[:60], each.judge, each.person] for each in calibration.disagreements]
        lines += [terminal_table([["Subject", "Item", "Judge", "Person"], *rows]), ""]
    if calibration.agreement is not None and calibration.agreement_interval:
        low, high = calibration.agreement_interval
        kappa = "undefined" if calibration.kappa is None else f"{calibration.kappa:.2f}"
        share = f"{calibration.agreement:.1%} ({low:.1%} to {high:.1%}) of {counted(calibration.pairs, 'verdict')}"
        lines.append(one_line(f"{calibration.judge_model} agrees with people on {share}; kappa {kappa}."))
    return "\n".join([*lines, *(f"Warning: {one_line(warning)}" for warning in calibration.warnings)])
