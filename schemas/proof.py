"""What is proved about a scenario before it is exported."""

from pydantic import BaseModel, Field

from schemas.results import TrialResult
from schemas.scenario import Proof


class Proved(BaseModel):
    """How a source run fared against the scenario made from it."""

    proof: Proof
    message: str  # one sentence for the labeller
    reasons: list[str] = Field(default_factory=list)
    result: TrialResult
