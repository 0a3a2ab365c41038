"""Synthetic utterances: asking a model for them, and cleaning them."""
