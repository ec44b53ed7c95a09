"""Draft labels, from the nearest good run and the failed run's own data."""

from miner.mining.drafts.suggest import suggest

__all__ = ["suggest"]
