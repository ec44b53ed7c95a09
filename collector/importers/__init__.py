"""Backfill from files. Traces become OTLP and take the path of live traffic."""
