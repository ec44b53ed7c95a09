"""Draft labels, from the nearest good run and the failed run's own data."""
