"""Runs a team's agent against scenarios."""
