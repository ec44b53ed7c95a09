"""Scores a conversation by its features, its neighbours and what ratings teach."""
