"""Kept results of test runs: their trend, the trials that failed, and the verdicts on them."""

from collector.store import Store
from miner.judge import records
from miner.reports.filters import EvalFilter, TrialFilter
from miner.results import history
from schemas.results import KeptTrial, TrendPoint
from schemas.selection import Selection

PAGE_SIZE = 200


def eval_trend(store: Store, wanted: EvalFilter) -> list[TrendPoint]:
    read = history.trend_by_version if wanted.by == "version" else history.trend
    return read(store, Selection.last(wanted.days).since, wanted.suite, wanted.tag)


def failed_trials(store: Store, wanted: TrialFilter) -> tuple[list[KeptTrial], bool]:
    """A page of them, and whether there is another."""
    found = history.failures(store, wanted.evaluations.split(","), PAGE_SIZE + 1, (wanted.page - 1) * PAGE_SIZE)
    kept = [one for one in found[:PAGE_SIZE] if wanted.suite in (None, one.suite) and wanted.tag in (None, *one.tags)]
    return kept, len(found) > PAGE_SIZE


def all_verdicts(store: Store, subject_id: str) -> dict[str, object]:
    """What the judge and people have said about a trial or a run."""
    return {
        "subject": records.find_subject(store, subject_id),
        "judgements": records.judgements_on(store, subject_id),
        "verdicts": records.verdicts_on(store, subject_id),
    }
