"""The running collector, its health and its metrics."""
