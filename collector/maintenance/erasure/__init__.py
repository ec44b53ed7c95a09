"""Finds and removes what tombstones cover."""
