"""Learns from one service's ratings which words, actions and signals go with a thumbs-down."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from miner.mining.features import Profile
from miner.mining.text import Floats, terms

BUCKETS = 1 << 16
PENALTY = 100.0  # strong, since ratings are few and some are wrong
ROUNDS = 8


def _features(profile: Profile) -> list[NDArray[np.uint32]]:
    """Groups of hashed features. Each group weighs the same, however many it holds."""
    writes = [f"wrote {write.tool}" for write in profile.writes] or ["wrote nothing"]
    signals = [f"signal {signal.name}" for signal in profile.signals] or ["no signal"]
    return [profile.request, profile.answer_terms + np.uint32(1), terms(writes), terms(signals)]


def _dot(left: Floats, right: Floats) -> float:
    return float((left * right).sum())  # BLAS would start threads, which spin on a busy machine


class RidgeRegression:
    """Ridge regression, solved by conjugate gradients: a few passes over the features, whatever their number."""

    def __init__(self, profiles: Sequence[Profile], measures: Floats, targets: Floats) -> None:
        self._centre, self._spread = measures.mean(axis=0), measures.std(axis=0) + 0.05
        self._weights = np.zeros(BUCKETS + measures.shape[1])
        self._rarity = np.ones(BUCKETS)
        self._mean = 0.0
        self._fitted = bool(np.ptp(targets))
        if not self._fitted:
            return
        counts = np.zeros(BUCKETS)
        for profile in profiles:
            counts[np.concatenate(_features(profile)) % BUCKETS] += 1
        self._rarity = np.log((len(profiles) + 1) / (counts + 1)) + 0.1
        rows = [self._row(profile, own) for profile, own in zip(profiles, measures, strict=True)]
        residual = self._gather(rows, targets)
        direction = residual
        for _ in range(ROUNDS):
            if (size := _dot(residual, residual)) < 1e-12:
                break
            predicted = np.array([direction[columns] @ values for columns, values in rows])
            curved = self._gather(rows, predicted - predicted.mean()) + PENALTY * direction
            step = size / _dot(direction, curved)
            self._weights += step * direction
            residual = residual - step * curved
            direction = residual + direction * _dot(residual, residual) / size
        self._mean = float(np.mean([self._weights[columns] @ values for columns, values in rows]))

    def predict(self, profile: Profile, measures: Floats) -> float:
        if not self._fitted:
            return 0.0
        columns, values = self._row(profile, measures)
        return float(self._weights[columns] @ values) - self._mean

    def _row(self, profile: Profile, measures: Floats) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        columns = [group % BUCKETS for group in _features(profile)]
        values = [(rarity := self._rarity[group]) / (np.sqrt(rarity @ rarity) + 1e-9) for group in columns]
        scaled = (measures - self._centre) / self._spread / np.sqrt(len(measures))
        dense = BUCKETS + np.arange(len(measures))
        return np.concatenate([*columns, dense]).astype(np.int32), np.concatenate([*values, scaled], dtype=np.float32)

    def _gather(self, rows: list[tuple[NDArray[np.int32], NDArray[np.float32]]], amounts: Floats) -> Floats:
        total = np.zeros(len(self._weights))
        for (columns, values), amount in zip(rows, amounts, strict=True):
            np.add.at(total, columns, values * np.float64(amount))
        return total
