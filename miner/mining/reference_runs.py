"""Finds the good runs that a failure can be held against."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from miner.mining.ranking.deviation import SHARPNESS
from miner.mining.ranking.features import Profile
from miner.mining.ranking.scorer import Scorer
from miner.tools.effects import hands_to_a_person
from schemas.mining import Strength

CLOSE = 0.12  # below this similarity, a run was asked something else
MOST_REFERENCES = 8
USUAL = 0.85
LIKED = 3.0  # a liked run counts as this many unrated ones


class ReferenceRun(NamedTuple):
    run: Profile
    similarity: float
    weight: float


def _looks_good(run: Profile) -> bool:
    return run.verdict != "negative" and all(signal.strength < Strength.CLEAR for signal in run.signals)


def usual_reads(examples: Sequence[ReferenceRun]) -> list[str]:
    """The look-ups that good runs nearly always make. Others are a matter of taste, or of what the user said."""
    weights: dict[str, float] = defaultdict(float)
    for example in examples:
        for tool in example.run.reads:
            weights[tool] += example.weight
    least = USUAL * sum(example.weight for example in examples)
    return [tool for tool, weight in weights.items() if weight >= least and not hands_to_a_person(tool)]


class ReferenceRuns:
    """Liked runs are searched by themselves too, so that a common bug cannot crowd the few of them out."""

    def __init__(self, scorer: Scorer) -> None:
        good = np.array([_looks_good(run) for run in scorer.known])
        liked = good & np.array([run.verdict == "positive" for run in scorer.known])
        self._scorer, self._pools = scorer, [pool for pool in (liked, good) if pool.any()]

    def near(self, run: Profile) -> list[ReferenceRun]:
        """The best examples first. There are none unless one is close."""
        close: dict[int, float] = {}
        for pool in self._pools:
            found, similarities = self._scorer.index.nearest(run.request, MOST_REFERENCES, among=pool)
            close.update(zip(found.tolist(), similarities.tolist(), strict=True))
        examples = []
        for position, similarity in close.items():
            other = self._scorer.known[position]
            if similarity >= CLOSE and other is not run:
                weight = similarity**SHARPNESS * (LIKED if other.verdict == "positive" else 1)
                examples.append(ReferenceRun(other, similarity, weight * min(1, self._scorer.trust[position])))
        return sorted(examples, key=lambda example: -example.weight)[:MOST_REFERENCES]
