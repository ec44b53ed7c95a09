"""Reads, writes, names, lints and varies scenario files."""
