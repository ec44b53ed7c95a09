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


class TriedProhibition(BaseModel):
    """How one prohibition fared on liked runs with a similar request."""

    prohibition: str
    failed: int
    tried: int

    @property
    def message(self) -> str:
        runs = "good run with a similar request" if self.tried == 1 else "good runs with similar requests"
        return f"{self.prohibition} would fail {self.failed} of {self.tried} {runs}."

    @property
    def fails_most(self) -> bool:
        """One or two runs may each be a case apart."""
        return self.failed >= 3 and 2 * self.failed > self.tried


class Proved(BaseModel):
    """How a source run fared against the scenario made from it, and whether a right run can pass."""

    proof: Proof
    message: str  # one sentence for the labeller
    reasons: list[str] = Field(default_factory=list)
    result: TrialResult
    doubts: list[Doubt] = Field(default_factory=list)
    good_runs: list[TriedProhibition] = Field(default_factory=list)

    @property
    def contradictions(self) -> list[str]:
        return [doubt.message for doubt in self.doubts if doubt.kind == "contradiction"]

    @property
    def cautions(self) -> list[str]:
        """Each doubt, and each prohibition that fails some good runs but too few to be one."""
        few = [each.message for each in self.good_runs if each.failed and not each.fails_most]
        return [*(doubt.message for doubt in self.doubts), *few]

    @property
    def right_run(self) -> RightRun:
        return "cannot_pass" if self.contradictions else "doubtful" if self.doubts else "can_pass"

    @property
    def holds(self) -> bool:
        """Whether the source run fails, and nothing is known that would fail a right run."""
        return self.proof == "fails_source" and not self.doubts
