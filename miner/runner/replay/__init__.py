"""Recorded tool results, and the protocols over which they are served."""
