"""Edits a label, and turns a case and its label into a redacted, proven scenario. No I/O."""
