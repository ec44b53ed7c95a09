"""Scores a conversation by its signals, its distance from similar runs and what ratings teach."""
