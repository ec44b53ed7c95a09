"""How well the judge agrees with people."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from collector.common.text import counted
from collector.store import Store
from collector.store.tables.results import judgements, verdicts
from miner.results.summary import rate_interval
from schemas.judge import Calibration, Disagreement
from schemas.settings.miner import JudgeSettings

FEW_PAIRS = 20
MOST_DISAGREEMENTS = 50


def kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Cohen's kappa: agreement beyond what each side's habits would give by chance."""
    firsts, seconds = Counter(first for first, _ in pairs), Counter(second for _, second in pairs)
    chance = sum(count * seconds[verdict] for verdict, count in firsts.items()) / len(pairs) ** 2
    agreement = sum(first == second for first, second in pairs) / len(pairs)
    return (agreement - chance) / (1 - chance) if chance < 1 else None


def calibrate(store: Store, judge_model: str | None = None, now: datetime | None = None) -> Calibration:
    """For the model named, or the configured one, or the last that judged."""
    same = (verdicts.c.subject_id == judgements.c.subject_id) & (verdicts.c.item_id == judgements.c.item_id)
    paired = select(
        judgements.c.judge_model,
        judgements.c.verdict.label("judge"),
        verdicts.c.verdict.label("person"),
        verdicts.c.subject_id,
        verdicts.c.item,
        verdicts.c.recorded_at,
    ).join_from(verdicts, judgements, same)
    with store.catalog.read() as db:
        rows = db.execute(paired.order_by(verdicts.c.recorded_at.desc())).all()
        model = judge_model or store.settings.judge.model
        model = model or db.scalar(select(judgements.c.judge_model).order_by(judgements.c.judged_at.desc()).limit(1))
    own = [row for row in rows if row.judge_model == model]
    calibration = Calibration(judge_model=model, pairs=len(own))
    if own:
        apart = [row for row in own if row.judge != row.person]
        calibration.agreement = (len(own) - len(apart)) / len(own)
        calibration.agreement_interval = rate_interval(calibration.agreement, len(own))
        calibration.kappa = kappa([(row.judge, row.person) for row in own])
        calibration.calibrated_at = own[0].recorded_at
        calibration.disagreements = [Disagreement(**row._asdict()) for row in apart[:MOST_DISAGREEMENTS]]
    others = Counter(row.judge_model for row in rows if row.judge_model != model)
    calibration.warnings = list(_warnings(calibration, others, store.settings.judge, now or datetime.now(UTC)))
    return calibration


def _warnings(calibration: Calibration, others: Counter[str], settings: JudgeSettings, now: datetime) -> Iterator[str]:
    review = "Record verdicts with `miner judge review`."
    for model, pairs in others.most_common(1):
        if calibration.pairs < min(pairs, FEW_PAIRS):
            changed = f"The judge changed from {model} to {calibration.judge_model}, so its calibration does not hold."
            yield f"{changed} Run `miner judge reviewed` to ask it what people have answered."
    if calibration.agreement is None or calibration.calibrated_at is None:
        yield f"This judge is not calibrated: no person has ruled on what it judged. {review}"
        return
    if calibration.agreement < settings.min_agreement:
        share = f"{calibration.agreement:.1%} of verdicts, under {settings.min_agreement:.0%}"
        yield f"The judge agrees with people on {share}. Make the rubric more concrete, or use another model."
    if now - calibration.calibrated_at > timedelta(days=settings.calibration_days):
        yield f"The last verdict by a person is {counted((now - calibration.calibrated_at).days, 'day')} old. {review}"
    if calibration.pairs < FEW_PAIRS:
        yield f"Calibration rests on {counted(calibration.pairs, 'verdict')}; it needs {FEW_PAIRS} or more. {review}"
