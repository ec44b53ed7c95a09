"""The labelling queue: cases, their frozen transcripts, and what people decide about them."""
