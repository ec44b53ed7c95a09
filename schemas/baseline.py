"""The baseline that a scenario repo keeps, and what the gate says of results beside it."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, Field

from schemas.rules import Amount, Count, Strict
from schemas.scenario import Suite

Status: TypeAlias = Literal["ok", "warn", "block"]


class Sample(Strict):
    """What the gate compares of one scored trial."""

    passed: bool
    tool_accuracy: float | None = Field(default=None, ge=0, le=1)
    steps: Count | None = None
    cost_usd: Amount | None = None


class BaselineEntry(Strict):
    suite: Suite
    digest: str | None = None
    prompt_version: str | None = None
    model: str | None = None
    trials: list[Sample] = Field(min_length=1)


class Baseline(Strict):
    baseline_format: Literal[1]
    scenarios: dict[str, BaselineEntry]


class MetricChange(BaseModel):
    """One metric of one suite, over the scenarios that have it on both sides."""

    suite: Suite
    metric: str
    scenarios: int
    baseline: float
    current: float
    change: float | None  # as a share of the baseline; None for a rise from zero
    limit: float  # signed as `change` is
    past_limit: bool
    within_noise: bool
    status: Status


class Decision(BaseModel):
    blocked: bool
    changes: list[MetricChange] = Field(default_factory=list)
    blocks: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    safety_violations: int = 0
    shared: int = 0
    trials: int = 0
    unscored: int = 0  # trials
    untested: list[str] = Field(default_factory=list)  # scenarios with no scored trial, except the judge's
    judge_only: list[str] = Field(default_factory=list)
    added: list[str] = Field(default_factory=list)
    missing: list[str] = Field(default_factory=list)
    edited: list[str] = Field(default_factory=list)
    broken: list[str] = Field(default_factory=list)
    ready_to_graduate: list[str] = Field(default_factory=list)
    graduated: list[str] = Field(default_factory=list)
