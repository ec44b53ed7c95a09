"""Modes by meaning: failures that no cause explains, grouped by what their users said."""
