"""The types, settings and errors that all other code shares. Nothing here does I/O."""
