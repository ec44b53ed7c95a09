"""Finds personal data and secrets in text, and replaces each value with one stand-in of the same shape."""
