"""Chooses failures so that they cover as many modes as they can."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from math import log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.mining.ranking.neighbours import Index
from miner.mining.text import Terms
from schemas.mining import Mode

BASE = 0.3  # what a case is worth that shows no new harm, beside 1 more for one that surely does
LATENESS = 0.5  # what a run from before the window is worth, so that old votes do not crowd out this week's
SAMENESS = 0.8  # how much a request like one already picked loses


class Candidate(NamedTuple):
    mode_id: str
    harms: dict[tuple[str, ...], float]  # the chance of each
    request: Terms
    sample_key: float
    late: bool = False  # its run is from before the window


def mode_priority(mode: Mode) -> float:
    """Large, new and uncovered modes come first, and so does one that is back."""
    coverage = 1.5 if mode.returned else 0.5 if mode.covered else 1
    return (1 + log1p(mode.size) / 4) * (1.3 if mode.trend == "new" else 1) * coverage


def _numbered(keys: Iterable[Hashable]) -> NDArray[np.intp]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def choose(candidates: Sequence[Candidate], modes: dict[str, Mode], taken: Sequence[str], most: int) -> list[int]:
    """Positions in `candidates`, best first. `taken` has the mode of each case that is already waiting.

    Every mode gets a case before any gets another. Within that, each pick is the one most likely to show a harm that
    no earlier pick shows, since two modes may be two symptoms of one bug.
    """
    if most <= 0 or not candidates:
        return []
    owners = np.repeat(np.arange(len(candidates)), [len(it.harms) for it in candidates])
    harms = _numbered(harm for it in candidates for harm in it.harms)
    chances = np.array([chance for it in candidates for chance in it.harms.values()])
    named, waiting = _numbered(it.mode_id for it in candidates), Counter(taken)
    picks = np.array([waiting[it.mode_id] for it in candidates])  # of each candidate's mode
    worths = np.array(
        [(mode_priority(modes[it.mode_id]) if modes else 1) * (1 + it.sample_key / 10) for it in candidates]
    )
    worths *= [LATENESS if it.late else 1 for it in candidates]
    unseen, likeness = np.ones(len(harms)), np.zeros(len(candidates))
    left, index = np.ones(len(candidates), np.bool_), Index([it.request for it in candidates])
    chosen = []
    for _ in range(min(most, len(candidates))):
        novelty = np.bincount(owners, chances * unseen[harms], len(candidates))
        gains = worths * (BASE + novelty) * (1 - SAMENESS * likeness) / (1 + picks)
        first = left & (picks == 0)
        best = int(np.argmax(np.where(first if first.any() else left, gains, -1)))
        chosen.append(best)
        left[best] = False
        picks[named == named[best]] += 1
        unseen[harms[owners == best]] *= 1 - chances[owners == best]
        near, similarity = index.nearest(candidates[best].request, 64)
        likeness[near] = np.maximum(likeness[near], similarity)
    return chosen
