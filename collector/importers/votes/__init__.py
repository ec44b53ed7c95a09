"""Feedback files, as a support desk or a spreadsheet saves them."""
