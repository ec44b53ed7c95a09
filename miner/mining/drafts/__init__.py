"""Draft labels, from what the user said, the signals, and good runs."""
