"""How far a run is from those with the most similar requests."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.mining.differences import write_differences
from miner.mining.ranking.features import Profile
from miner.mining.text import Bits, Floats

SHARPNESS = 3  # a peer half as similar as the closest counts an eighth


class Deviation(NamedTuple):
    """How far a run falls from one other, each part from 0 to 1."""

    other_writes: float = 0
    other_write_tools: float = 0
    lacks_writes: float = 0
    other_arguments: float = 0
    lacks_reads: float = 0
    other_reads: float = 0
    lacks_data: float = 0
    lacks_words: float = 0
    other_words: float = 0
    lacks_figures: float = 0
    other_figures: float = 0
    other_facts: float = 0


_UNLIKE = np.array(
    Deviation(other_writes=1.5, other_write_tools=1, other_reads=0.3, other_figures=0.3, other_facts=1.5)
)


def _lacks(mine: Bits, theirs: Bits) -> float:
    return 1 - (mine & theirs).bit_count() / theirs.bit_count() if theirs else 0.0


def _apart(mine: Bits, theirs: Bits) -> float:
    if not (mine and theirs):
        return float(mine != theirs)
    return 1 - (mine & theirs).bit_count() / sqrt(mine.bit_count() * theirs.bit_count())


def measure_deviation(run: Profile, other: Profile) -> Deviation:
    kinds = [difference.kind for difference in write_differences(run, other)] if run.writes or other.writes else []
    return Deviation(
        other_writes=bool(kinds),
        other_write_tools=len(kinds) > kinds.count("argument"),
        lacks_writes=(kinds.count("missing") + kinds.count("instead")) / (len(other.writes) or 1),
        other_arguments=kinds.count("argument") / (len(other.writes) or 1),
        lacks_reads=len(other.reads.keys() - run.reads.keys()) / (len(other.reads) or 1),
        other_reads=run.reads.keys() != other.reads.keys(),
        lacks_data=_lacks(run.seen, other.seen),
        lacks_words=_lacks(run.answer, other.answer),
        other_words=_apart(run.answer, other.answer),
        lacks_figures=_lacks(run.figures, other.figures),
        other_figures=_apart(run.figures, other.figures),
        other_facts=_apart(run.facts, other.facts),
    )


class Comparison(NamedTuple):
    peers: NDArray[np.intp]  # positions among the known runs, closest first
    similarity: Floats
    gaps: NDArray[np.float32]  # a row for each peer: the fields of a Deviation

    @classmethod
    def of(cls, run: Profile, known: Sequence[Profile], peers: NDArray[np.intp], similarity: Floats) -> "Comparison":
        gaps = np.array([measure_deviation(run, known[peer]) for peer in peers.tolist()], np.float32)
        return cls(peers, similarity, gaps.reshape(-1, len(Deviation._fields)))

    @property
    def closeness(self) -> Floats:
        closeness: Floats = (self.similarity / self.similarity.max(initial=1e-9)) ** SHARPNESS
        return closeness

    @property
    def alike(self) -> Floats:
        """How far each peer both was asked the same and did the same."""
        alike: Floats = self.closeness * np.exp(-self.gaps @ _UNLIKE)
        return alike
