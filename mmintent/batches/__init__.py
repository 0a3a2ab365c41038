"""Utterances with their context and frames, in the form that every classifier takes."""
