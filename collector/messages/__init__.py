"""Providers' forms of chat messages, read as `Message` and written back."""
