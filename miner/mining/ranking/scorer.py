"""Scores a conversation by its signals, its distance from similar runs, and what its service's users disliked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from miner.mining.progress import Progress, counting, quiet
from miner.mining.ranking.deviation import Comparison, Deviation
from miner.mining.ranking.features import Profile
from miner.mining.ranking.neighbours import Index
from miner.mining.ranking.ridge import RidgeRegression
from miner.mining.text import Floats
from schemas.mining import Signal, Strength

PEERS = 24
EVIDENCE = {Strength.HINT: 0.1, Strength.LIKELY: 0.4, Strength.CLEAR: 1.5}
VOTES = {"negative": 1.0, None: 0.0, "positive": -0.7}
DISTANCE = np.full(len(Deviation._fields), 0.8)  # all alike: weights fitted to some domains did worse on the others
SPREAD = 0.3  # the share of its peers' own distance that a run is excused: some requests have many right answers
EFFORT = 0.3  # requests that take more steps go wrong more often
PEER_VOTES = 2.5  # the weight of ratings on runs that were asked the same and did the same
REGRESSION = 2.5
DISTRUST = 2.0  # how fast a peer that looks wrong itself stops counting as an example
HALF_SURE = 0.1  # the similarity at which deviation counts half


class Score(NamedTuple):
    """Parts that add up, and the peers they rest on. A conversation's own rating is none of them."""

    signals: float
    deviation: float
    learned: float
    comparison: Comparison

    @property
    def total(self) -> float:
        return self.signals + self.deviation + self.learned


def signal_score(signals: Sequence[Signal]) -> float:
    """Each kind of signal counts once, at its strongest."""
    strongest = {signal.name: signal.strength for signal in sorted(signals, key=lambda signal: signal.strength)}
    return sum(EVIDENCE[strength] for strength in strongest.values())


def _measures(run: Profile, gaps: Floats) -> Floats:
    return np.array([*gaps, signal_score(run.signals), *np.log1p([len(run.turn_ids), len(run.writes), run.steps])])


class Scorer:
    """Fitted to some of one service's conversations. It scores those and any others."""

    def __init__(self, known: Sequence[Profile], progress: Progress = quiet) -> None:
        self.known = known
        self._positions = {id(run): position for position, run in enumerate(known)}
        self.index = Index([run.request for run in known])
        self._comparisons = [self._compare(run) for run in counting(known, "Comparing", len(known), progress)]
        self._effort = np.log1p([run.steps for run in known])
        self._effort -= self._effort.mean()
        self.fit()

    def fit(self) -> None:
        """Learn from the verdicts that the known runs have now."""
        votes = np.array([VOTES[run.verdict] for run in self.known])
        self._votes = (votes - votes.mean()) / max(votes.std(), 0.2)
        peer_votes = np.array([self._peer_votes(*pair) for pair in zip(self._comparisons, self._votes, strict=True)])
        doubts = np.array([signal_score(run.signals) for run in self.known]) + peer_votes + votes / 4
        self.trust: Floats = np.exp(-DISTRUST * doubts)
        gaps = np.array([self._weights(comparison) @ comparison.gaps for comparison in self._comparisons])
        self._usual = float(np.median(gaps @ DISTANCE))
        self._distances = gaps @ DISTANCE - self._usual
        measures = np.array([_measures(*pair) for pair in zip(self.known, gaps, strict=True)])
        self._regression = RidgeRegression(self.known, measures, self._votes)

    def score(self, run: Profile) -> Score:
        position = self._positions.get(id(run))
        comparison = self._compare(run) if position is None else self._comparisons[position]
        weights, peers = self._weights(comparison), comparison.peers
        gaps = weights @ comparison.gaps
        deviation = (
            gaps @ DISTANCE - self._usual + weights @ (EFFORT * self._effort[peers] - SPREAD * self._distances[peers])
        )
        closest = comparison.similarity.max(initial=0)
        learned = PEER_VOTES * self._peer_votes(comparison) + REGRESSION * self._regression.predict(
            run, _measures(run, gaps)
        )
        return Score(signal_score(run.signals), float(deviation * closest / (closest + HALF_SURE)), learned, comparison)

    def _compare(self, run: Profile) -> Comparison:
        return Comparison.of(run, self.known, *self.index.nearest(run.request, PEERS, self._positions.get(id(run))))

    def _weights(self, comparison: Comparison) -> Floats:
        weights = comparison.closeness * self.trust[comparison.peers]
        return np.divide(weights, weights.sum() or 1.0)

    def _peer_votes(self, comparison: Comparison, own: float | None = None) -> float:
        """The mean vote on runs like this one, drawn toward the service's mean where they are few."""
        alike = comparison.alike
        return float((alike @ self._votes[comparison.peers] + (own or 0)) / (alike.sum() + 1 + (own is not None)))
