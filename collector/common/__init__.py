"""What both commands use, and which knows nothing of spans or the store."""
