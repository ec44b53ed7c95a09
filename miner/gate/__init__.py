"""Compares results with the baseline kept in a scenario repo."""
