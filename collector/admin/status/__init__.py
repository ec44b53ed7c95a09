"""Answers "why don't I see my failures?"."""
