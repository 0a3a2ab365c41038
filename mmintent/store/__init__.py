"""The stored formats: corpora, features, utterances and runs."""
