"""What is proved about a scenario before it is exported."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, Field

from schemas.results import TrialResult
from schemas.scenario import Proof

RightRun: TypeAlias = Literal["can_pass", "doubtful", "cannot_pass"]


class Doubt(BaseModel):
    """A reason why a right run might fail a scenario."""

    kind: Literal["contradiction", "unlearnable", "left_over", "refused_call", "fails_good_runs"]
    message: str


class Proved(BaseModel):
    """How a source run fared against the scenario made from it, and whether a right run can pass."""

    proof: Proof
    message: str  # one sentence for the labeller
    reasons: list[str] = Field(default_factory=list)
    result: TrialResult
    doubts: list[Doubt] = Field(default_factory=list)

    @property
    def contradictions(self) -> list[str]:
        return [doubt.message for doubt in self.doubts if doubt.kind == "contradiction"]

    @property
    def right_run(self) -> RightRun:
        return "cannot_pass" if self.contradictions else "doubtful" if self.doubts else "can_pass"

    @property
    def holds(self) -> bool:
        """Whether the source run fails, and nothing is known that would fail a right run."""
        return self.proof == "fails_source" and not self.doubts
