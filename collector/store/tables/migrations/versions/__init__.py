"""One module a catalog version, named `NNNN_what.py` with `revision = "NNNN"`."""
