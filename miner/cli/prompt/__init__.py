"""Showing and labelling cases in a terminal."""
