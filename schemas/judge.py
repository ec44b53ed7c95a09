"""Verdicts on rubric items, by a judge and by people."""

from datetime import datetime
from typing import Literal, TypeAlias

from pydantic import BaseModel, Field, computed_field

Ruling: TypeAlias = Literal["pass", "partial", "fail", "unknown"]

CREDIT: dict[Ruling | None, float] = {"pass": 1.0, "partial": 0.5, "fail": 0.0}


class JudgeSubject(BaseModel):
    """A trial or a production trajectory, as text to be judged."""

    subject_id: str  # a trajectory's id, or a digest of a trial
    scenario_id: str | None = None
    run_id: str | None = None
    trace_id: str | None = None
    case_id: str | None = None
    transcript: str
    items: list[str] = Field(default_factory=list)


class Judgement(BaseModel):
    item: str
    verdict: Ruling | None  # None if the judge gave no usable answer
    reason: str
    judge_model: str
    cached: bool = False


class Judged(BaseModel):
    subject_id: str
    scenario_id: str | None = None
    run_id: str | None = None
    judgements: list[Judgement]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def score(self) -> float | None:
        """Mean credit over the items that the judge could tell."""
        credits = [CREDIT[each.verdict] for each in self.judgements if each.verdict in CREDIT]
        return sum(credits) / len(credits) if credits else None


class PersonVerdict(BaseModel):
    subject_id: str
    item: str
    verdict: Ruling
    author: str
    note: str | None = None
    recorded_at: datetime


class Disagreement(BaseModel):
    subject_id: str
    item: str
    judge: Ruling
    person: Ruling


class Calibration(BaseModel):
    judge_model: str | None
    pairs: int  # a person's verdict beside the judge's, on the same item of the same subject
    agreement: float | None = None
    agreement_interval: tuple[float, float] | None = None
    kappa: float | None = None  # Cohen's; None where both sides only ever gave one verdict
    calibrated_at: datetime | None = None
    disagreements: list[Disagreement] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
