"""Recorded tool results and model replies, and the protocols over which they are served."""
