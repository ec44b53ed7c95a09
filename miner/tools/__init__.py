"""Tool calls: which change things, whether arguments match, and whether they fit a schema."""
