"""Finds runs with a similar request through an inverted index, so that no run is compared with every other."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from miner.mining.text import Bools, Floats, Terms, is_id

POSTINGS = 12_000  # the most index entries that one look-up reads, rarest terms first
CANDIDATES = 64  # of those it finds, how many are measured exactly
ONE_OFF = 0.1  # an id that no other request has says nothing of what is asked


def _spans(starts: NDArray[np.intp], lengths: NDArray[np.intp]) -> NDArray[np.intp]:
    """The ranges `start : start + length`, end to end."""
    offsets: NDArray[np.intp] = np.repeat(starts - lengths.cumsum() + lengths, lengths)
    return offsets + np.arange(len(offsets), dtype=np.intp)


class Index:
    """TF-IDF cosine similarity. Of equally similar documents, the earlier wins."""

    def __init__(self, documents: Sequence[Terms]) -> None:
        self._lengths = np.array([len(document) for document in documents], np.intp)
        self._starts = self._lengths.cumsum() - self._lengths
        every = np.concatenate([np.empty(0, np.uint32), *documents])
        self._vocabulary, self._terms, self._counts = np.unique(every, return_inverse=True, return_counts=True)
        owners = np.repeat(np.arange(len(documents), dtype=np.int32), self._lengths)
        self._postings = owners[np.argsort(self._terms, kind="stable")]
        self._offsets = self._counts.cumsum() - self._counts
        self._unseen = (np.log(len(documents) + 1) + 0.1) ** 2
        self._weights = (np.log((len(documents) + 1) / self._counts) + 0.1) ** 2
        self._weights[(self._counts == 1) & is_id(self._vocabulary)] *= ONE_OFF
        self._norms = np.sqrt(np.bincount(owners, self._weights[self._terms], len(documents))) + 1e-9
        self._query = np.zeros(len(self._vocabulary))

    def nearest(
        self, document: Terms, most: int, but: int | None = None, among: Bools | None = None
    ) -> tuple[NDArray[np.intp], Floats]:
        """The positions and similarities of the closest documents, closest first."""
        slots = np.searchsorted(self._vocabulary, document)
        inside = slots < len(self._vocabulary)
        known = slots[inside][self._vocabulary[slots[inside]] == document[inside]]
        candidates = self._candidates(known, but, among)
        if not len(candidates):
            return candidates, np.empty(0)
        self._query[known] = self._weights[known]
        lengths = self._lengths[candidates]
        products = self._query[self._terms[_spans(self._starts[candidates], lengths)]]
        self._query[known] = 0
        new_ids = is_id(document).sum() - is_id(self._vocabulary[known]).sum()
        norm = np.sqrt(
            self._weights[known].sum() + (len(document) - len(known) - (1 - ONE_OFF) * new_ids) * self._unseen
        )
        similarity = (np.add.reduceat(products, lengths.cumsum() - lengths) / self._norms[candidates] / norm).round(6)
        best = np.argsort(-similarity, kind="stable")[:most]
        return candidates[best], np.minimum(similarity[best], 1)

    def _candidates(self, known: NDArray[np.intp], but: int | None, among: Bools | None) -> NDArray[np.intp]:
        rarest = known[np.argsort(self._counts[known], kind="stable")]
        lengths = np.diff(np.minimum(self._counts[rarest].cumsum(), POSTINGS), prepend=0)
        owners = self._postings[_spans(self._offsets[rarest], lengths)]
        overlap = np.bincount(owners, np.repeat(self._weights[rarest], lengths), len(self._norms)) / self._norms
        if but is not None:
            overlap[but] = 0
        found = np.flatnonzero(overlap if among is None else overlap * among)
        if len(found) > CANDIDATES:
            found = np.sort(found[np.argpartition(found * 1e-12 - overlap[found], CANDIDATES)[:CANDIDATES]])
        return found
